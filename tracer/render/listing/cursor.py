"""The state of the run at the event that is being listed."""

from dataclasses import replace
from functools import cache

from tracer.analysis.addresses import CallStack
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import spell
from tracer.analysis.objects.history import objects_of
from tracer.analysis.selection import Pick, Selection
from tracer.record.events import Batch, Detail, Kind
from tracer.record.executions import Execution
from tracer.record.recording import Function
from tracer.render.listing.reasons import Reasons
from tracer.render.values import Values
from tracer.trace.state import OpenFrame, State
from tracer.trace.trace import Trace


class Cursor:
    """`frames` leads down to the frame that the event is listed under."""

    def __init__(self, run: Trace, selection: Selection, execution: Execution) -> None:
        trace = run.of_program(execution)
        self.program, self.arch, self.selection = trace.program, trace.arch, selection
        self.has_values = selection.detail >= Detail.WRITES
        self.layouts = Layouts.of(trace) if self.has_values else Layouts(trace.program)
        self.reasons = Reasons(self.layouts)
        self.state = State(trace.arch, trace.program.functions, self.has_values)
        self.frames: list[OpenFrame] = []
        self.heirs: dict[int, Function] = {}
        """Library frames that took over by a tail call, with the function that they go by."""
        objects = None
        if selection.detail is Detail.STEPS:
            objects = objects_of(run.part(run.executions.index(execution)), self.layouts)
        self.values = Values(self.layouts, self.state, self.stack, objects=objects)
        self.instruction = cache(lambda pc: self.program.instruction_text(pc, selection.syntax))
        self.line_at = cache(self.program.line_at)
        self.sp_before = 0
        self._row = 0

    @property
    def frame(self) -> OpenFrame:
        return self.frames[-1]

    def stack(self) -> CallStack:
        return CallStack(self.frames, self.state.sp, self.state.pc, self.state.thread)

    def move_to(self, batch: Batch, pick: Pick) -> None:
        """Apply the events up to and with this one. A frame that it leaves is still in `frames`."""
        row, kind = pick.row, batch.kind[pick.row]
        self.state.advance(batch, self._row, row)
        self.sp_before, self._row = self.state.sp, row + 1
        if kind == Kind.LEAVE:
            self._find(pick.anchor)
        self.state.advance(batch, row, row + 1)
        if kind == Kind.ENTER and self.frames and self.frame.id == batch.value[row]:
            self.frames.append(self.state.innermost())
        self._find(pick.anchor)

    def finish(self, batch: Batch) -> None:
        self.state.advance(batch, self._row, len(batch))
        self._row = 0

    def place(self, address: int) -> str:
        """An address as the listed frame's code would spell it now."""
        frame = self.frame
        if not frame.function.user:
            return spell("cfa", address - frame.cfa)
        return self.values.addresses.activation(frame, self.state.sp, self.state.pc).place(address)

    def _find(self, anchor: int) -> None:
        if not self.frames or self.frame.id != anchor:
            self.frames = self.state.frames() if anchor else []
            while self.frames and self.frame.id != anchor:
                self.frames.pop()
        if anchor in self.heirs:
            self.frames[-1] = replace(self.frame, function=self.heirs[anchor])
