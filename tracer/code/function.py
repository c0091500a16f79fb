"""What one function does to its frame. Offsets are steady ones from the CFA: see dataflow.py."""

from functools import cached_property
from typing import TYPE_CHECKING

from tracer.binary.dwarf.locations import CFA
from tracer.code.accesses import SaveArea, find_save_area
from tracer.code.allocations import (
    Overshoot,
    Start,
    find_arrays,
    find_parts,
    find_sites,
    find_starts,
)
from tracer.code.body import Body
from tracer.code.dataflow import Value
from tracer.code.prologue import Duty, Prologue, Step, epilogue_steps
from tracer.code.variables import Placement, address_slots, is_variable_length, placements_of

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Variable
    from tracer.targets.conventions import Signature


class FunctionModel(Body):
    """All that the code and any debug information tell of a function. It needs no run."""

    @cached_property
    def prologue(self) -> dict[int, Step]:
        return self._prologue.steps

    @cached_property
    def epilogue(self) -> dict[int, Step]:
        return dict(epilogue_steps(self, self._prologue))

    @cached_property
    def resting_sp(self) -> int:
        """The stack pointer after the prologue: under the saves and the room that it reserves."""
        return min(self._prologue.depths)

    def resting_sp_within(self, size: int) -> int:
        """As far as a call gets whose frame stays this small, such as one that returns early."""
        depths = (depth for depth in self._prologue.depths if depth >= -size)
        return min(depths, default=self.target.entry_sp)

    @cached_property
    def body(self) -> int:
        """Where the prologue ends for a debugger, which is after the parameters are stored."""
        info, start = self.code.debug_info(), self.start - self.bias
        rows = info.line_rows(start, self.span.stop - self.bias) if info and self.subprogram else []
        stated = next((row.address + self.bias for row in rows if row.address > start), None)
        ends = (self.flow.instructions[pc].end for pc in self.prologue)
        return stated or max(ends, default=self.start)

    @cached_property
    def saves(self) -> dict[str, int]:
        """Where it keeps the registers that it must restore.

        The optimiser also pushes such registers just to make room, and does not describe those.
        """
        bases, places = {CFA: 0, self.arch.fp: self.fp_offset}, dict[str, int]()
        is_stated = self.described and self.target.has_exact_unwind_tables
        for row in self.unwind_rows if is_stated else ():
            for name, (register, offset) in row.saved.items():
                if (base := bases.get(register)) is not None:
                    places.setdefault(name, base + offset)
        for access in () if places else self.accesses:
            is_own = access.kind != "pop" and access.value == Value("entry", access.register)
            if is_own and access.register in self.callee_saved:
                places.setdefault(access.register, access.offset)
        return places

    @cached_property
    def locals_end(self) -> int:
        """Where the saved registers begin. A frame that realigns its stack saves its CFA there."""
        saves_cfa = {pc for pc, step in self.prologue.items() if step.duty is Duty.SAVE_CFA}
        cfa = [access.offset for access in self.accesses if access.pc in saves_cfa]
        return min([self.target.entry_sp, *self.saves.values(), *cfa])

    @cached_property
    def save_area(self) -> SaveArea | None:
        return find_save_area(self.accesses, self.target, self.signature, bool(self.described))

    @cached_property
    def allocations(self) -> dict[int, int]:
        """Each instruction that allocates at run time, with the one that completes its block.

        They differ where a loop takes a page at a time, to probe it.
        """
        return find_parts(self, self.allocation_sites, self.prologue)

    @cached_property
    def allocation_sites(self) -> dict[int, Overshoot | None]:
        return find_sites(self)

    @cached_property
    def block_starts(self) -> dict[int, Start]:
        """By the site that allocates it, where each block begins."""
        return find_starts(self, self.allocation_sites, self.prologue)

    @cached_property
    def block_arrays(self) -> "dict[int, Variable]":
        return find_arrays(self, self.allocation_sites)

    @cached_property
    def placements(self) -> list[Placement]:
        """Every place in the frame that a variable has at some time. They may overlap."""
        return [p for each in self.variables for p in placements_of(self, self.resting_sp, each)]

    def address_slots(self, variable: "Variable") -> list[int]:
        """A variable that lies elsewhere may have its address in the frame."""
        return list(address_slots(self, self.resting_sp, variable))

    @cached_property
    def dynamic_arrays(self) -> "list[Variable]":
        return list(filter(is_variable_length, self.variables))

    @cached_property
    def signature(self) -> "Signature":
        from tracer.code.signatures import signature_of

        return signature_of(self)

    @property
    def callee_saved(self) -> tuple[str, ...]:
        """Too little is kept of a library's code to tell its convention."""
        is_known = self.code.symbols and self.signature.convention != "unknown"
        return self.signature.rules.callee_saved if is_known else self.arch.callee_saved

    @property
    def argument_registers(self) -> set[str]:
        return self.signature.registers if self.code.symbols else set()

    @cached_property
    def _prologue(self) -> Prologue:
        return Prologue(self, self.callee_saved, self.argument_registers, self.allocation_sites)
