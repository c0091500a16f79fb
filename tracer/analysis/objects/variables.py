"""The pointer variables of a running function, wherever they are kept."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.literals import is_address
from tracer.binary.dwarf.types import Type
from tracer.record.recording import Function
from tracer.trace.state import OpenFrame, State


class PointerVariable(NamedTuple):
    name: str
    type: Type
    register: str
    """Empty if it lies in the frame."""
    offset: int
    """From the CFA."""


class PointerVariables:
    def __init__(self, layouts: Layouts) -> None:
        self._layouts, self._arch = layouts, layouts.program.arch
        self.in_registers = cache(self._in_registers)
        self._in_frame = cache(self._claimed)

    def values(self, state: State, frame: OpenFrame) -> Iterator[tuple[PointerVariable, int]]:
        """Of the running frame, before the instruction at the state's pc; the innermost first."""
        function, pc = frame.function, state.pc
        for variable in self.in_registers(function, pc):
            yield variable, state.register(variable.register)
        realigns = self._layouts.fitted(function, frame.cfa).facts.model.realignment
        for variable in self._in_frame(function, pc, frame.cfa if realigns else None):
            data = state.read(frame.cfa + variable.offset, self._arch.word)
            yield variable, int.from_bytes(data, "little")

    def _in_registers(self, function: Function, pc: int) -> list[PointerVariable]:
        program, found = self._layouts.program, []
        subprogram, linked = program.subprogram(function), pc - program.bias(function)
        for variable in reversed(subprogram.variables) if subprogram else ():
            pieces = variable.pieces_at(linked) if is_address(variable.type) else ()
            is_held = pieces and pieces[0].kind == "register" and variable.in_scope(linked)
            if is_held and pieces[0].register in self._arch.registers:
                found.append(PointerVariable(variable.name, variable.type, pieces[0].register, 0))
        return found

    def _claimed(self, function: Function, pc: int, cfa: int | None) -> list[PointerVariable]:
        linked = pc - self._layouts.program.bias(function)
        return [
            PointerVariable(claim.name, claim.type, "", claim.offset)
            for claim in reversed(self._layouts.extents(function, cfa))
            if claim.name and claim.type and is_address(claim.type) and claim.holds(linked)
        ]
