"""One user function: its model, and what the run saw it do."""

from bisect import bisect_left
from functools import cached_property

from tracer.analysis.layout.sites import Act, Evidence, Shape, Site
from tracer.record.recording import Function, is_thunk
from tracer.trace.program import Program


class Facts:
    """Offsets are steady: see code/dataflow.py. With no call on record, the model alone speaks."""

    def __init__(self, program: Program, evidence: Evidence, index: int) -> None:
        self.program, self.arch = program, program.arch
        self._functions, self.predicted = evidence.functions, evidence.predicted
        self.function = evidence.functions[index]
        self.model = model = program.model(self.function)
        self.bias, self.signature, self.subprogram = model.bias, model.signature, model.described
        self.tally = evidence.tally(index)
        if not self.tally.calls and not self.predicted:
            self.tally = self.tally._replace(largest=Shape(-model.lowest_sp))
        # A PLT stub, a signal's restorer or the `longjmp` that lands here is not its own code.
        self.sites = [site for site in evidence.sites(index) if model.owns(site.pc)]

    def acts(self, *acts: Act) -> list[Site]:
        return [site for site in self.sites if site.act in acts]

    def callee(self, call: Site) -> Function:
        return self._functions[call.other]

    @cached_property
    def calls(self) -> list[Site]:
        """In address order, without those to PIC thunks."""
        return [site for site in self.acts(Act.CALL) if not is_thunk(self.callee(site))]

    @cached_property
    def fp_offset(self) -> int | None:
        """Where the frame pointer points, if the code that sets it ran."""
        offset = self.model.fp_offset
        return offset if offset is not None and offset >= -self.tally.largest.size else None

    @cached_property
    def resting_sp(self) -> int:
        return self.model.resting_sp_within(self.tally.largest.size)

    def has_written(self, offset: int) -> bool:
        """A prologue that was moved past an early return may not have run."""
        writes = self.acts(Act.PUSH, Act.STORE)
        return not self.tally.calls or any(site.low <= offset < site.high for site in writes)

    def sp_at(self, pc: int) -> int:
        """The stack pointer before an instruction. The run tells what the code leaves open."""
        sp = self.model.value_in(pc, self.arch.sp)
        if sp and (sp.is_steady or not self.sites):
            return sp.offset
        position = bisect_left(self.sites, pc, key=lambda site: site.pc)
        here = self.sites[position] if position < len(self.sites) else None
        if here and here.pc == pc:
            before = {Act.MOVE: here.high, Act.PUSH: here.sp + self.arch.word}
            return before.get(here.act, here.sp)
        return self.sites[position - 1].sp if position else self.model.target.entry_sp
