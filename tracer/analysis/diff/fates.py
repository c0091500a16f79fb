"""Where each variable lives, by its DWARF locations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracer.analysis.diff.model import FATES, Fate, Home, Place
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Layout, spell
from tracer.binary.dwarf.functions import Inlined, Subprogram, Variable
from tracer.binary.dwarf.locations import CFA, EVERYWHERE, Location, Piece
from tracer.record.recording import Function
from tracer.trace.program import Program

_CONSTANT_OPERATIONS = {"addr", "const", "const_type", "plus", "plus_uconst", "convert"}


@dataclass(frozen=True)
class Copy:
    """Code that was compiled from a function: its own, a clone's, or a call inlined in another."""

    function: Function
    """The one that holds the code."""
    subprogram: Subprogram
    variables: Sequence[Variable]
    layout: Layout | None = None
    """None if it never ran."""
    call: Inlined | None = None


class Placed(NamedTuple):
    """A variable of the source, with its home over all the copies of its function."""

    name: str
    home: Home


class Fates:
    """The homes of one run's variables."""

    def __init__(self, program: Program, layouts: Layouts) -> None:
        self._program = program
        self._arch = program.arch
        self._layouts = layouts
        self._offsets: dict[Function, dict[Variable | None, list[int]]] = {}

    def of(self, copies: Iterable[Copy]) -> list[Placed]:
        found: dict[tuple[str, int, int], tuple[Variable, list[Place]]] = {}
        for copy in copies:
            # A macro may declare one name twice on a line.
            seen = Counter[tuple[str, int]]()
            for variable in filter(_is_in_source, copy.variables):
                key = variable.name, variable.line
                seen[key] += 1
                _, places = found.setdefault((*key, seen[key]), (variable, []))
                places += self._places(variable, copy)
        return [Placed(v.name, _home(v, places)) for v, places in found.values()]

    def _places(self, variable: Variable, copy: Copy) -> Iterator[Place]:
        host = copy.function.name
        for location in variable.locations:
            for piece in location.pieces:
                fate = self._fate(variable, copy, location, piece)
                whole = piece.size is None or piece.size >= variable.type.size
                place = Place(fate, whole, host, type=variable.type)
                if fate == "stack":
                    offset, name = self._stack_place(variable, copy, piece)
                    yield place._replace(name=name, offset=offset)
                elif fate == "register":
                    size = piece.size or variable.type.size
                    yield place._replace(
                        name=self._program.target.register_part(piece.register, size)
                    )
                else:
                    value = _constant(variable, piece) if whole else None
                    yield place._replace(value=value, throughout=_spans(location, variable))

    def _fate(self, variable: Variable, copy: Copy, location: Location, piece: Piece) -> Fate:
        if piece.kind in ("register", "constant"):
            return piece.kind
        if piece.kind == "computed":
            # An address, or a floating-point literal, takes an expression to write.
            fixed = {name for name, _ in piece.expression} <= _CONSTANT_OPERATIONS
            return "constant" if fixed else "computed"
        if piece.kind == "static":
            return "computed"
        # After `x = *p` the compiler may say that x is at p's target, which is no home of x.
        is_object = variable.type.aggregate and piece.size is None
        if location.end == EVERYWHERE or (is_object and not 0 < variable.type.size <= 8):
            return "stack"
        if piece.kind == "memory" and self._is_frame_base(copy, piece.register, location.start):
            return "stack"
        # gcc may describe a variable's own slot only by a register that points at it.
        slots = copy.layout.slots if copy.layout and piece.kind == "memory" else ()
        return "stack" if any(slot.variable is variable for slot in slots) else "computed"

    def _is_frame_base(self, copy: Copy, register: str, pc: int) -> bool:
        """The unwinder finds the frame through the frame pointer, or whatever stands in for it."""
        if register in (CFA, self._arch.sp):
            return True
        if register == self._arch.fp and copy.layout:
            return copy.layout.frame_pointer
        rows = (r for r in self._program.unwind_rows(copy.function) if r.start <= pc < r.end)
        rules = (rule for row in rows for rule in (row.cfa, *row.saved.values()) if rule)
        return any(base == register for base, _ in rules)

    def _stack_place(self, variable: Variable, copy: Copy, piece: Piece) -> tuple[int | None, str]:
        if not variable.type.size:
            slots = copy.layout.slots if copy.layout else ()
            offset = next((slot.offset for slot in slots if slot.variable is variable), None)
            return offset, ""
        offsets = self._offsets_of(copy).get(variable, [])
        if piece.kind == "memory" and piece.register == CFA:
            offset = piece.offset
        elif offsets:
            offset = offsets[0]
        else:
            return None, spell(piece.register, piece.offset) if piece.register else ""
        return offset, copy.layout.place(offset) if copy.layout else spell("CFA", offset)

    def _offsets_of(self, copy: Copy) -> dict[Variable | None, list[int]]:
        """Where the run found each variable, which settles those that the CFA does not fix."""
        if copy.function not in self._offsets:
            offsets = self._offsets[copy.function] = {}
            for claim in self._layouts.extents(copy.function) if copy.layout else ():
                offsets.setdefault(claim.variable, []).append(claim.offset)
        return self._offsets[copy.function]


def _constant(variable: Variable, piece: Piece) -> bytes | None:
    if piece.kind != "constant":
        return None
    value, size = piece.value, variable.type.size
    if isinstance(value, int):
        value = (value % (1 << 8 * size)).to_bytes(size, "little")
    return value[:size].ljust(size, b"\0")


def _is_in_source(variable: Variable) -> bool:
    return bool(variable.name) and (not variable.artificial or variable.name == "this")


def _spans(location: Location, variable: Variable) -> bool:
    return all(location.start <= start and end <= location.end for start, end in variable.scope)


def _home(variable: Variable, places: list[Place]) -> Home:
    if not places:
        return Home("gone", (), variable.declaration, variable.line)
    fate = FATES[min(FATES.index(place.fate) for place in places)]
    own = [place for place in places if place.fate == fate]
    registers = tuple(dict.fromkeys(place.name for place in places if place.fate == "register"))
    offset, host = own[0].offset, own[0].host
    return Home(fate, tuple(places), variable.declaration, variable.line, offset, registers, host)
