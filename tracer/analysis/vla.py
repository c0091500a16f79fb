"""Finds a variable-length array, whose address and bounds exist only while its frame does."""

from collections.abc import Callable
from dataclasses import replace

from tracer.analysis.layout.layouts import Layouts
from tracer.binary.dwarf.functions import Variable
from tracer.binary.dwarf.locations import CFA, Piece, evaluate, pieces_at
from tracer.binary.dwarf.types import Bound, Type
from tracer.trace.state import OpenFrame, State


def locate_array(
    layouts: Layouts, state: State, frame: OpenFrame, array: Variable, pc: int
) -> tuple[int, Type] | None:
    """Its address, and its type with the bounds filled in; None unless the stack tells both."""
    arch, fp_offset = state.arch, layouts.layout(frame.function, frame.cfa).fp_offset
    registers = {CFA: frame.cfa} | ({} if fp_offset is None else {arch.fp: frame.cfa + fp_offset})
    linked = pc - layouts.program.bias(frame.function)

    def value_of(piece: Piece, size: int) -> int | None:
        if piece.kind == "memory" and piece.register in registers:
            data = state.read(registers[piece.register] + piece.offset, size)
            return int.from_bytes(data, "little")
        if piece.kind == "constant" and isinstance(piece.value, int):
            return piece.value
        return evaluate(piece.expression, arch, registers.get, state.read)

    def count_of(bound: Bound) -> int | None:
        pieces = pieces_at(bound.locations, linked)
        value = value_of(pieces[0], bound.size) if pieces else None
        return None if value is None else value + bound.bias & arch.mask

    pieces = array.pieces_at(linked) if array.in_scope(linked) else ()
    indirect = pieces and pieces[0].kind == "indirect"
    address, type = (
        value_of(pieces[0], arch.word) if indirect else None,
        _sized(array.type, count_of),
    )
    if address is None or type is None or not state.sp <= address <= frame.cfa - type.size:
        return None
    return address, type


def _sized(type: Type, count_of: Callable[[Bound], int | None]) -> Type | None:
    plain = type.plain
    if plain.kind != "array":
        return type
    element = _sized(plain.inner, count_of)
    count = count_of(plain.bound) if plain.bound else plain.count
    if element is None or count is None:
        return None
    return replace(plain, target=element, count=count, bound=None, size=count * element.size)
