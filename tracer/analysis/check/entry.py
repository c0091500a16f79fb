"""Finds the instruction by which the function of `--entry` returns."""

import numpy as np

from tracer.analysis.check.model import Access, Bug, Reason
from tracer.record.events import Batch, Kind, Via
from tracer.trace.program import Program


class EntryReturn:
    """A fold. The call is the first that comes from code in no file, which is tracer's own."""

    def __init__(self, program: Program) -> None:
        self._program, self._cfa = program, 0
        self.place: Bug | None = None

    def feed(self, batch: Batch) -> None:
        if self.place or batch.execution:
            return
        kinds, ways = np.asarray(batch.kind), np.asarray(batch.flag)
        is_return = (kinds == Kind.LEAVE) & (ways == Via.RET)
        if not self._cfa:
            calls = np.flatnonzero((kinds == Kind.ENTER) & (ways == Via.CALL)).tolist()
            row = next((n for n in calls if not self._program.module_at(batch.pc[n])), None)
            if row is None:
                return
            self._cfa, is_return[:row] = batch.addr[row], False
        for row in np.flatnonzero(is_return & (np.asarray(batch.addr) == self._cfa))[:1].tolist():
            pc, step, thread = batch.pc[row], batch.step[row], batch.thread[row]
            nothing = Access(0, 0, 0, 0, False)
            self.place = Bug(Reason.END, pc, step, thread, [], None, nothing, None, None, 0)
