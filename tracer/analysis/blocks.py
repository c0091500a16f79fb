"""The variable-length arrays and `alloca` blocks that an open frame has at one moment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tracer.analysis.layout.labels import FittedFrame
from tracer.arch import Arch
from tracer.binary.dwarf.functions import Variable
from tracer.binary.dwarf.locations import Piece, evaluate, pieces_at
from tracer.binary.dwarf.types import Type
from tracer.trace.state import Reservation

Read = Callable[[int, int], bytes]


class Block(NamedTuple):
    """An object that was allocated at run time."""

    address: int
    size: int
    """An array's own, where the stack holds its bounds; otherwise all that was reserved."""
    reserved: int
    """How far the stack pointer went down for it."""
    variable: Variable | None = None
    type: Type | None = None
    """The variable's, with its size filled in."""


class Allocations:
    """The places at which one function allocates."""

    def __init__(self, fitted: FittedFrame) -> None:
        self._facts = facts = fitted.facts
        self.sites = facts.model.allocations
        """For each instruction that takes part in an allocation, the one that completes it."""
        self._arrays = facts.model.dynamic_arrays
        self._declared = self._by_line() if self._arrays else {}

    def blocks(
        self,
        reservations: Sequence[Reservation],
        pc: int,
        registers: Mapping[str, int],
        read: Read,
    ) -> list[Block]:
        """From the top down. `registers` has the CFA, and the frame's pointers into the stack."""
        located = _Locator(self._facts.program.arch, pc - self._facts.bias, registers, read)
        places = {array: located.address(array) for array in self._arrays}
        blocks = []
        for site, start, end in self._grouped(reservations):
            # An array's address is the best evidence, but optimised code keeps it in a register.
            inside = [array for array, at in places.items() if at and start <= at < end]
            array = self._declared.get(site)
            array = inside[0] if inside and array not in inside else array
            if array is None:
                blocks.append(Block(start, end - start, end - start))
                continue
            address = (places[array] or start) if array in inside else start
            type = _sized(array.type, located.counts(array.type), end - start)
            blocks.append(Block(address, type.size or end - start, end - start, array, type))
        return blocks

    def _grouped(self, reservations: Sequence[Reservation]) -> list[tuple[int, int, int]]:
        """Each allocation's site, start and end. With probes it goes a page at a time."""
        groups: list[tuple[int, int, int]] = []
        unfinished = None
        for pc, _, start, end in reservations:
            if site := self.sites.get(pc):
                groups.append((site, start, groups.pop()[2] if site == unfinished else end))
            unfinished = site if site != pc else None
        return groups

    def _by_line(self) -> dict[int, Variable]:
        """The array that each site allocates, where the line that declares it leaves no doubt."""
        program, declared = self._facts.program, dict[int, Variable]()
        sites = sorted(set(self.sites.values()))
        calls = {site: program.source_calls(self._facts.function, site)[0] for site in sites}
        for call in set(calls.values()):
            line = call.line and call.line.line
            arrays = [a for a in self._arrays if (a.line, a.inlined) == (line, call.inlined)]
            here = [site for site in sites if calls[site] == call]
            if len(arrays) == len(here):
                declared |= dict(zip(here, arrays, strict=True))
        return declared


class _Locator(NamedTuple):
    """Evaluates debug information at a link-time `pc`, as far as the stack alone allows."""

    arch: Arch
    pc: int
    registers: Mapping[str, int]
    read: Read

    def address(self, array: Variable) -> int | None:
        pieces = array.pieces_at(self.pc) if array.in_scope(self.pc) else ()
        if pieces and pieces[0].kind == "memory":
            return self._in_memory(pieces[0])
        return self._evaluated(pieces[0]) if pieces and pieces[0].kind == "indirect" else None

    def counts(self, type: Type) -> tuple[int | None, ...]:
        """The length of each dimension, the outermost first."""
        plain, count = type.plain, type.plain.count
        if plain.kind != "array":
            return ()
        if plain.bound:
            pieces = pieces_at(plain.bound.locations, self.pc)
            value = self._value(pieces[0], plain.bound.size) if pieces else None
            count = None if value is None else value + plain.bound.bias & self.arch.mask
        return count, *self.counts(plain.inner)

    def _value(self, piece: Piece, size: int) -> int | None:
        if piece.kind == "constant":
            return piece.value if isinstance(piece.value, int) else None
        if piece.kind != "memory":
            return self._evaluated(piece)
        address = self._in_memory(piece)
        return address and int.from_bytes(self.read(address, size), "little")

    def _in_memory(self, piece: Piece) -> int | None:
        base = self.registers.get(piece.register)
        return base and base + piece.offset

    def _evaluated(self, piece: Piece) -> int | None:
        return evaluate(piece.expression, self.arch, self.registers.get, self.read)


@lru_cache(1024)
def _sized(type: Type, counts: tuple[int | None, ...], room: int) -> Type:
    """An array whose length is not known, or cannot be right, fills its room and stays `[*]`."""
    if not counts:
        return type
    element = _sized(type.plain.inner, counts[1:], 0)
    if counts[0] is None or not element.size or 0 < room < counts[0] * element.size:
        size = room - room % element.size if element.size else 0
        return replace(type.plain, target=element, size=size)
    size = counts[0] * element.size
    return replace(type.plain, target=element, count=counts[0], bound=None, size=size)
