"""Where in its frame the debug information puts each of a function's variables."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tracer.binary.dwarf.locations import CFA, EVERYWHERE, Location
from tracer.code.body import Body

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Variable


class Placement(NamedTuple):
    """Some bytes of a variable, at a steady offset."""

    variable: "Variable"
    offset: int
    size: int
    start: int
    """Which of the variable's bytes lies at `offset`."""
    ranges: tuple[tuple[int, int], ...]
    """The link-time code during which it is here."""

    @property
    def is_fixed(self) -> bool:
        """Whether it is here for the whole of its scope."""
        return self.ranges[0][1] == EVERYWHERE


def placements_of(body: Body, resting_sp: int, variable: "Variable") -> Iterator[Placement]:
    places: dict[tuple[int, int, int], list[tuple[int, int]]] = defaultdict(list)
    for location in variable.locations:
        for piece in location.pieces:
            base = (
                _base(body, resting_sp, piece.register, location)
                if piece.kind == "memory"
                else None
            )
            if base is not None:
                size = variable.type.size if piece.size is None else piece.size
                places[base + piece.offset, size, piece.start].append(
                    (location.start, location.end)
                )
    return (Placement(variable, *place, tuple(ranges)) for place, ranges in places.items())


def address_slots(body: Body, resting_sp: int, variable: "Variable") -> Iterator[int]:
    for location in variable.locations:
        match location.pieces[0].kind, location.pieces[0].expression:
            case "indirect", (("base", (register, displacement)), ("deref", ())):
                base = _base(body, resting_sp, register, location)
                if base is not None and base + displacement < 0:
                    yield base + displacement


def is_variable_length(variable: "Variable") -> bool:
    type = variable.type.plain
    while type.kind == "array" and not type.bound:
        type = type.inner.plain
    return bool(variable.locations) and not variable.type.size and type.bound is not None


def _base(body: Body, resting_sp: int, register: str, location: Location) -> int | None:
    """The steady offset that a register holds during a location; None if it is any pointer."""
    if register == CFA:
        return 0
    if register == body.arch.fp and body.fp_offset is not None:
        return body.fp_offset
    if location.end != EVERYWHERE:
        # gcc describes a slot by whichever register happens to point at it.
        return body.address_in(location.start + body.bias, register)
    if register == body.arch.sp:
        # clang gives one offset for the whole function, although pushing arguments moves sp.
        return resting_sp
    # A frame that both realigns and allocates keeps a third pointer.
    held = (body.address_in(each.address, register) for each in body.instructions)
    return next((at for at in held if at is not None), None) if body.realignment else None
