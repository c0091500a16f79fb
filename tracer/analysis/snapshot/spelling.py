"""How a snapshot spells a write's target and its value."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracer.analysis.layout.claims import Claim
from tracer.analysis.snapshot.names import steady_name
from tracer.analysis.snapshot.targets import Holds, Leaf
from tracer.analysis.snapshot.text import field
from tracer.analysis.spelling import format_value
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.analysis.snapshot._tracks import Kept

# The flags that shape code. The others may hold paths.
_CODE_FLAG = re.compile(r"-[mOf](?!.*(/|-map=|-path=|-dir=))")


@dataclass(frozen=True)
class Target:
    claim: Claim
    leaf: Leaf
    where: str
    """` in main`, if the frame is not the writer's own."""

    @property
    def name(self) -> str:
        """`cells[].x in main`, `saved ebx`, `argument y of add`."""
        claim, path = self.claim, self.leaf.path
        if claim.variable:
            inlined = claim.variable.inlined
            name = f"{claim.name or 'unnamed'}{path}" + (f" of {inlined.name}" if inlined else "")
        elif claim.role == "outgoing":
            what, of, callee = (claim.note or "argument").partition(" of ")
            name = re.sub(r"[.\[].*", "", what) + path + of + steady_name(callee)
        else:
            name = claim.slot(claim.offset, claim.end).description + path
        return name + self.where + " (copied)" * self.leaf.copied


def spell_value(leaf: Leaf, kept: "Kept") -> str:
    """`8`, `[3]=7`, `&x in main`. Bytes that are not a whole leaf are `+4:2=…`."""
    _, _, position, size, value, place = kept
    if leaf.holds == Holds.NOTHING:
        return ""
    prefix, within = _indices(leaf, position)
    is_whole = within == 0 and size == leaf.size
    if within or not (is_whole or place):
        prefix += f"+{within}:{size}"
    if place:
        name, inside, frame = str(place.name).partition(" in ")
        text = f"{name}+{value}{inside}{frame}" if value else str(place.name)
    elif is_whole and leaf.type and not leaf.type.aggregate:
        data = value.to_bytes(size, "little")
        text = format_value(leaf.type, data, lambda at, _: _raw(at, size) if at else "NULL")
    else:
        text = _raw(value, size)
    return field(f"{prefix}={text}" if prefix else text)


def build_of(program: Program) -> tuple[str, str]:
    """The compiler and its flags: as tracer ran it, or else as the debug information says."""
    compiler, flags = program.header.compiler, list(program.header.flags)
    if not compiler:
        described = (program.subprogram(f) for f in program.functions if f.user)
        producer = next((subprogram.producer for subprogram in described if subprogram), "")
        compiler, *words = producer.split(" -")
        flags = [f"-{word}" for word in words]
    shown = sorted(filter(_CODE_FLAG.match, flags), key=lambda flag: "mOf".index(flag[1]))
    return compiler, " ".join(shown)


def _indices(leaf: Leaf, position: int) -> tuple[str, int]:
    """The subscripts that lead to a position in a variable, and how far into the leaf it is."""
    within, subscripts = position - leaf.position, ""
    for stride in leaf.strides:
        index, within = divmod(within, stride)
        subscripts += f"[{index}]"
    return subscripts, within


def _raw(value: int, size: int) -> str:
    """Bytes of no known type, as a signed number."""
    return str(value - (value >> 8 * size - 1 << 8 * size))
