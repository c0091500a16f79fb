"""The variable-length arrays and `alloca` blocks that an open frame has at one moment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tracer.arch import Arch
from tracer.binary.dwarf.functions import Variable
from tracer.binary.dwarf.locations import CFA, Piece, evaluate, pieces_at
from tracer.binary.dwarf.types import Type
from tracer.code.function import FunctionModel
from tracer.trace.state import Reservation

Read = Callable[[int, int], bytes]


class Block(NamedTuple):
    """An object that was allocated at run time."""

    address: int
    size: int
    """An array's own, where the stack holds its bounds; otherwise all that was reserved."""
    reserved: int
    """How far the stack pointer went down for it, if the code alone does not tell."""
    arguments: range
    """The room for outgoing arguments, which has moved down to lie under it."""
    variable: Variable | None = None
    type: Type | None = None
    """The variable's, with its size filled in."""


def blocks_of(
    model: FunctionModel,
    reservations: Sequence[Reservation],
    pc: int,
    registers: Mapping[str, int],
    read: Read,
) -> list[Block]:
    """From the top down. `registers` has the CFA, and the frame's pointers into the stack."""
    locator = _Locator(model.arch, pc - model.bias, registers, read)
    places = {array: at for array in model.dynamic_arrays if (at := locator.address(array))}
    blocks, taken = [], set[Variable | None]()
    # An `alloca` in an array's scope keeps the array's earlier blocks, which are no longer it.
    for site, low, high in reversed(_grouped(model, reservations, registers[CFA])):
        start = model.block_starts[site]
        address, end = low + start.offset & -start.alignment, high + start.kept
        # An array's address is the best evidence, but optimised code keeps it in a register.
        here = [array for array, at in places.items() if low + start.kept <= at < end]
        declared = model.block_arrays.get(site)
        array = declared if declared in here or not here else here[0]
        arguments = range(low, low + start.kept)
        reserved = high - low if site in model.allocation_sites else 0
        block = Block(address, end - address, reserved, arguments)
        if array and array not in taken:
            address = places[array] if array in here else address
            type = _sized(array.type, locator.counts(array.type), end - address)
            block = Block(address, type.size or end - address, reserved, arguments, array, type)
        blocks.append(block)
        taken.add(array)
    return blocks[::-1]


def _grouped(
    model: FunctionModel, reservations: Sequence[Reservation], cfa: int
) -> list[tuple[int, int, int]]:
    """Each allocation's site, and its sp after and before. With probes it takes several moves."""
    groups: list[tuple[int, int, int]] = []
    unfinished = None
    for pc, _, start, end in reservations:
        site = model.allocations.get(pc, pc)
        if pc in model.prologue and start < (bottom := model.actual(model.resting_sp, cfa)):
            # With -fstack-check, the prologue may take the first allocation's extra page.
            site, end = min(model.allocation_sites, default=pc), min(end, bottom)
        if site in model.block_starts:
            groups.append((site, start, groups.pop()[2] if site == unfinished else end))
        unfinished = site if site != pc else None
    return groups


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
