"""Takes a frame's variables apart into the leaves that a snapshot follows."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from tracer.analysis.layout.claims import Claim
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.sites import Act
from tracer.analysis.snapshot._tracks import Track
from tracer.analysis.snapshot._writes import Part
from tracer.binary.dwarf.types import VOID, Member, Type
from tracer.targets.effects import Constant, Effect, Op

# These hold what callers or libc happened to leave in registers.
_NOT_OWN = ("return_address", "saved_register", "canary", "va_save", "padding")
_X87_BYTES = 10
_LINE = re.compile(r"line|^ln$", re.IGNORECASE)
_LONGEST_SETUP = 96
"""How many bytes ahead of a call its arguments are looked for."""


class Holds(IntEnum):
    """What a leaf's values are. _parts.pxd mirrors this."""

    NOTHING = 0
    NUMBERS = 1
    ANYTHING = 2
    POINTERS = 3


class Leaf(NamedTuple):
    """A scalar, or the same scalar in every element of an array."""

    type: Type | None
    size: int
    position: int = 0
    """Of the first, in its variable."""
    path: str = ""
    """What follows the variable's name: `.cells[].x`."""
    strides: tuple[int, ...] = ()
    """One for each `[]` of the path."""
    holds: Holds = Holds.NUMBERS
    copied: bool = False


class Dissection:
    """The parts of one claim on a frame. `track_of` supplies each leaf's track."""

    def __init__(
        self, claim: Claim, track_of: Callable[[Leaf], Track], lines: Callable[[], frozenset[int]]
    ) -> None:
        self._claim, self._track_of, self._lines = claim, track_of, lines

    @cached_property
    def whole(self) -> Part:
        type = sized_type(self._claim)
        return self._part(Leaf(type, type.size if type else self._claim.size), 0)

    @cached_property
    def copied(self) -> Part:
        """For a block copy, whose stores are only counted."""
        return self._leaf(Leaf(None, 0, holds=Holds.NOTHING, copied=True), 0)

    def _part(self, at: Leaf, start: int) -> Part:
        """`at` is a leaf unless its type has members or elements."""
        plain = (at.type or VOID).plain
        if plain.kind == "array" and (stride := plain.inner.size):
            element = Leaf(plain.inner, stride, at.position, f"{at.path}[]", (*at.strides, stride))
            return Part(start, at.size, [self._part(element, 0)], stride)
        if plain.kind == "struct":
            members = (self._member(at, group) for group in _sharing_bytes(plain.members))
            return Part(start, at.size, members)
        size = _X87_BYTES if plain.name == "long double" else at.size
        return self._leaf(at._replace(size=size, holds=_holds(plain)), start)

    def _member(self, struct: Leaf, group: list[Member]) -> Part:
        first, names = group[0], ",".join(member.name for member in group)
        path = f"{struct.path}.{{{names}}}" if len(group) > 1 else f"{struct.path}.{names}"
        size = group[-1].offset + group[-1].size - first.offset
        at = Leaf(None, size, struct.position + first.offset, path.rstrip("."), struct.strides)
        if first.bit_size:
            return self._leaf(at, first.offset)
        return self._part(at._replace(type=first.type), first.offset)

    def _leaf(self, leaf: Leaf, start: int) -> Part:
        claim = self._claim
        if claim.role in _NOT_OWN:
            leaf = leaf._replace(holds=Holds.NOTHING)
        is_line = leaf.type and leaf.holds == Holds.ANYTHING and _is_named_line(claim)
        lines = self._lines() if is_line else None
        return Part(start, leaf.size, track=self._track_of(leaf), holds=leaf.holds, lines=lines)


def sized_type(claim: Claim) -> Type | None:
    """None for bytes of no known type, and for a variable-length array."""
    return claim.type if claim.type and claim.type.size else None


def origin_of(claim: Claim) -> int:
    """The offset at which a claim's variable would begin, were all of it in the frame."""
    return claim.offset - claim.start if sized_type(claim) else claim.offset


def lines_passed(frame: FittedLayout) -> Iterator[int]:
    """The lines at which a function passes that line's own number, as `__LINE__` does."""
    program, model = frame.facts.program, frame.facts.model
    calls = {site.pc for site in frame.facts.acts(Act.CALL)}
    constants: dict[int, int] = {}
    for instruction in model.instructions:
        match instruction.effects[:1]:
            case (Effect(Op.COPY, _, (Constant(value),)),):
                constants[value] = instruction.address
        if instruction.address in calls and (line := program.line_at(instruction.address)):
            distance = instruction.address - constants.get(line.line, 0)
            yield from [line.line] if distance < _LONGEST_SETUP else []


def _is_named_line(claim: Claim) -> bool:
    """Whether it is an argument whose name suggests that `__LINE__` is passed in it."""
    if claim.role == "outgoing" and claim.use:
        return "line" in (claim.use.name + claim.use.path).lower()
    return claim.role in ("parameter", "argument") and bool(_LINE.search(claim.name or ""))


def _holds(type: Type) -> Holds:
    if type.kind == "pointer":
        return Holds.POINTERS
    if type.encoding in ("float", "complex", "decimal"):
        return Holds.NUMBERS
    return Holds.ANYTHING


def _sharing_bytes(members: tuple[Member, ...]) -> list[list[Member]]:
    """Each member alone, but bit-fields that share a byte together."""
    groups: list[list[Member]] = []
    for member in members:
        last = groups[-1][-1] if groups else None
        if last and last.bit_size and member.bit_size and member.offset < last.offset + last.size:
            groups[-1].append(member)
        else:
            groups.append([member])
    return groups
