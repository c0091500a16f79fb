"""Runs a line program (DWARF 5, 6.2.5). pyelftools reads its header, but is slow at the rest."""

from collections.abc import Iterator
from typing import Any

from tracer.binary.dwarf import forms

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STMT = range(7)
_CONST_ADD_PC, _FIXED_ADVANCE_PC, _SET_PROLOGUE_END = 8, 9, 10
_END_SEQUENCE, _SET_ADDRESS = 1, 2

State = tuple[int, int, int, int, bool, bool]
"""A row: address, file, line, column, and whether it begins a statement or ends a prologue."""


def sequences(program: Any) -> Iterator[tuple[list[State], int]]:
    """The rows of each run of code, and the address at which that ends."""
    code = program.stream.getvalue()[program.program_start_offset : program.program_end_offset]
    at = 0
    while at < len(code):
        rows, end, at = _sequence(program.header, code, at)
        if end is not None:
            yield rows, end


def _sequence(header: Any, code: bytes, at: int) -> tuple[list[State], int | None, int]:
    special, step = header["opcode_base"], header["minimum_instruction_length"]
    line_base, line_range = header["line_base"], header["line_range"]
    address, file, line, column = 0, 1, 1, 0
    statement, prologue_end = bool(header["default_is_stmt"]), False
    rows: list[State] = []
    while at < len(code):
        opcode, at = code[at], at + 1
        if opcode >= special or opcode == _COPY:
            if opcode >= special:
                address += (opcode - special) // line_range * step
                line += (opcode - special) % line_range + line_base
            rows.append((address, file, line, column, statement, prologue_end))
            prologue_end = False
        elif opcode == _SET_COLUMN:
            column, at = forms.unsigned(code, at)
        elif opcode == _EXTENDED:
            size, start = forms.unsigned(code, at)
            at = start + size
            if code[start] == _END_SEQUENCE:
                return rows, address, at
            if code[start] == _SET_ADDRESS:
                address = int.from_bytes(code[start + 1 : at], "little")
        elif opcode == _NEGATE_STMT:
            statement = not statement
        elif opcode == _ADVANCE_LINE:
            change, at = forms.signed(code, at)
            line += change
        elif opcode == _CONST_ADD_PC:
            address += (255 - special) // line_range * step
        elif opcode == _ADVANCE_PC:
            change, at = forms.unsigned(code, at)
            address += change * step
        elif opcode == _FIXED_ADVANCE_PC:
            change, at = forms.fixed(2)(code, at)
            address += change
        elif opcode == _SET_FILE:
            file, at = forms.unsigned(code, at)
        else:
            prologue_end |= opcode == _SET_PROLOGUE_END
            for _ in range(header["standard_opcode_lengths"][opcode - 1]):
                at = forms.unsigned(code, at)[1]
    return rows, None, at
