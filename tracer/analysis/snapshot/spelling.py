"""How a snapshot spells a write's target and its value."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracer.analysis.layout.claims import Claim
from tracer.analysis.literals import is_address, scalar_text
from tracer.analysis.snapshot.names import steady_name
from tracer.analysis.snapshot.targets import Holds, Leaf
from tracer.text import field
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.analysis.snapshot._tracks import Kept

# The flags that shape code. The others may hold paths.
_CODE_FLAG = re.compile(r"-[mOf](?!.*(/|-map=|-path=|-dir=))")

# These words are part of the file format, and so are not those that other commands show.
_ROLES = {
    "return_address": "return address",
    "outgoing": "argument",
    "canary": "stack canary",
    "va_save": "register save area",
    "dynamic": "allocated at run time",
}
_USES = {
    "argument": "argument {name}",
    "result_address": "address for the result",
    "address": "address of {name}",
    "home": "home for arguments",
    "from_register": "parameter from {name}",
    "caller_saved": "saved {name}, by the caller",
    "cfa": "saved {name}, the CFA",
    "return_address": "copy of the return address",
    "argc": "argc, since nothing called it",
    "alignment": "padding, to align to {size}",
    "unused": "register save area, unused",
}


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
        else:
            callee = claim.use and claim.use.callee
            name = _unnamed(claim) + path + (f" of {steady_name(callee)}" if callee else "")
        return name + self.where + " (copied)" * self.leaf.copied


def _unnamed(claim: Claim) -> str:
    """The word for bytes that are no variable of the debug information."""
    name, use = claim.name, claim.use
    if name and claim.type:
        slot = claim.slot(claim.offset, claim.end)
        type = slot.declared or claim.type
        return "part of " * (slot.size < type.size) + type.declare(slot.name or name)
    if use and use.purpose == "home" and not use.callee:
        return "unused home space"
    if use and use.purpose in _USES:
        return _USES[use.purpose].format(**use._asdict()).rstrip()
    if name and claim.role in ("saved_register", "va_save"):
        return f"saved {name}"
    return name or _ROLES.get(claim.role, claim.role)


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
        if not is_address(leaf.type):
            text = scalar_text(leaf.type, data)
        else:
            address = int.from_bytes(data, "big") if leaf.type.plain.big_endian else value
            text = _raw(address, size) if address else "NULL"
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
