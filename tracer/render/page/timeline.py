"""Cuts a run into moments: one after each user instruction, and one after whatever runs between.

That may be a whole library call, the delivery of a signal, or a switch of threads.
"""

from array import array
from bisect import bisect_left
from enum import IntFlag

import numpy as np

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.writes import merged
from tracer.record.events import Batch, Kind, Store, Via
from tracer.render.page.calls import Call, Calls
from tracer.render.page.captions import Act, Captions
from tracer.render.page.history import History
from tracer.render.page.packing import NONE, Pools, Table, exact
from tracer.render.page.window import Scope
from tracer.trace.context import Context, Contexts
from tracer.trace.metadata import DamagedTrace
from tracer.trace.state import State
from tracer.trace.trace import Trace


class Stop(IntFlag):
    """The units of stepping that stop at a moment. web/cursor.js has the same numbers."""

    INSTRUCTION = 1
    WRITE = 2
    LINE = 4
    CALL = 8


_INSTRUCTION, _WRITE, _CALL = Stop.INSTRUCTION.value, Stop.WRITE.value, Stop.CALL.value
# An enum's members are slow to look up, and these are compared with every event.
_ENTER, _STORE, _SP, _LEAVE, _STACK, _OUTPUT, _SWITCH, _STEP, _READ = map(int, Kind)
_EXIT, _SIGNAL, _KERNEL = int(Via.EXIT), int(Via.SIGNAL), int(Store.KERNEL)


class Timeline:
    """`ran` and `next` are addresses here. A moment with `between` set follows no instruction."""

    def __init__(self, trace: Trace, scope: Scope, pools: Pools) -> None:
        self.moments = Table(
            "step", "thread", "call", "ran", "next", "between", "depth", "floor", "stops",
            "sentence", "effect",
        )  # fmt: skip
        self.sps = array("Q")
        self.reports = array("q")
        """For each moment, the number of the event that gives its registers."""
        self.ends = False
        """Whether the last moment is the run's end."""
        self._trace, self._scope, self._texts = trace, scope, pools.texts
        layouts, program = Layouts.of(trace), trace.program
        self._state = state = State(trace.arch, program.functions, writers=True)
        self.calls = Calls(layouts, state, pools.texts)
        self.history = History(layouts, state, pools)
        self._captions = Captions(layouts, state, self.calls)
        self._is_user = np.array([function.user for function in program.functions] + [False])
        self._unreported: dict[int, int] = {}
        self._act: Act | None = None
        self._top: Call | None = None
        self._eventful, self._floor = True, 0
        self._row = self._rows_before = 0
        self._walk()

    def _walk(self) -> None:
        contexts = Contexts(self._trace.program)
        for batch in self._trace.batches():
            self._batch, self._row = batch, 0
            rows = self._relevant(batch, contexts.of(batch))
            if self._act is None:
                rows = self._begin(rows)
            if not self._take(rows):
                return
            self._advance(len(batch))
            self._rows_before += len(batch)
        self._finish(len(self._batch))

    def _relevant(self, batch: Batch, context: Context) -> np.ndarray:
        """All rows but a library function's loads, and what it does within its own frame."""
        kinds, addresses = np.asarray(batch.kind), np.asarray(batch.addr)
        lowest = context.sp - np.uint64(self._trace.arch.red_zone)
        own = (kinds == _STORE) & (lowest <= addresses) & (addresses < context.cfa)
        quiet = (own | (kinds == _SP) | (kinds == _READ)) & ~self._is_user[context.function]
        # The first of them stays, to end the user's instruction before it.
        quiet[1:] &= quiet[:-1].copy()
        quiet[:1] = False
        return np.flatnonzero(~quiet)

    def _begin(self, rows: np.ndarray) -> np.ndarray:
        """Skip to the first user instruction, or just before the call that leads to it."""
        batch, kinds = self._batch, np.asarray(self._batch.kind)
        rows = rows[rows >= bisect_left(batch.step, self._scope.first)]
        callees = np.where(kinds[rows] == _ENTER, np.asarray(batch.old)[rows].view(np.int64), NONE)
        starts = np.flatnonzero((kinds[rows] == _STEP) | self._is_user[callees])
        if not len(starts):
            return rows[:0]
        row = int(rows[starts[0]])
        self._advance(row)
        self.calls.adopt()
        for call in self.calls.by_frame.values():
            self._wait(call)
        self._top = self.calls.by_frame.get(batch.frame[row])
        self._act = Act(batch.step[row], None, self._top, self._state.sp, is_first=True)
        return rows[starts[0] :]

    def _take(self, rows: np.ndarray) -> bool:
        """Returns whether there is more to show."""
        batch, last, by_frame = self._batch, self._scope.last, self.calls.by_frame
        columns = batch.kind, batch.flag, batch.step, batch.frame, batch.pc
        cells = (np.asarray(column)[rows].tolist() for column in columns)
        for row, kind, flag, step, frame, pc in zip(rows.tolist(), *cells, strict=True):
            act = self._act
            assert act is not None
            if kind == _STEP:
                if frame not in by_frame:
                    raise DamagedTrace(f"step {step} is in a frame that is not running")
                self._top = by_frame[frame]
                self._close(act, row, pc)
                if frame in self._unreported:
                    self.reports[self._unreported.pop(frame)] = self._rows_before + row
                if step > last:
                    return False
                self._act = Act(step, pc, self._top, self._state.sp)
                continue
            if kind == _LEAVE and flag == _EXIT and step >= self._trace.steps:
                self._finish(row)
                return False
            if step > last and not act.in_thunk:
                self._close(act, row, None)
                return False
            if act.pc is not None and _interrupts(act, kind, flag, step):
                self._close(act, row, None)
                act = self._act = Act(act.step + 1, None, self._top, self._state.sp)
            if kind == _READ:
                act.loaded = batch.addr[row], batch.size[row]
            else:
                self._apply(act, row, kind, flag, frame)
        return True

    def _apply(self, act: Act, row: int, kind: int, flag: int, frame: int) -> None:
        batch, calls = self._batch, self.calls
        self._eventful = True
        if kind == _STORE:
            act.add_write(batch.addr[row], batch.addr[row] + batch.size[row])
        elif kind == _ENTER:
            self._advance(row + 1)
            if call := calls.enter(calls.by_frame.get(batch.value[row]), len(self.sps)):
                self._wait(call)
                act.entered.append(call)
            act.in_thunk = act.pc is not None and call is None
            self._top = calls.by_frame[frame]
        elif kind == _LEAVE:
            self._advance(row + 1)
            self._top = calls.by_frame[frame]
            if call := calls.leave(frame, flag, len(self.sps)):
                self.history.close(call)
                act.left.append((call, flag))
                self._top = call.parent
        elif kind == _SWITCH:
            self._top = calls.by_frame.get(frame)

    def _wait(self, callee: Call) -> None:
        """A caller's rows change as the callee takes over its arguments."""
        if caller := callee.parent:
            caller.pc = callee.frame.caller_pc
            self.history.reshape(caller, self.history.shapes.waiting(caller, callee))

    def _finish(self, row: int) -> None:
        assert self._act is not None
        self.ends = self._eventful = True
        self._close(self._act, row, None)

    def _close(self, act: Act, row: int, next_pc: int | None) -> None:
        """Add the moment that lies before a row."""
        state, history, top, moment = self._state, self.history, self._top, len(self.sps)
        if self._eventful or act.pc is None:
            self._advance(row)
        sp = floor = state.sp
        if top:
            top.pc = next_pc or self._pc_at(row)
            history.reshape(top, shape := history.shapes.innermost(top, sp, top.pc))
            floor = min(sp, top.frame.cfa + shape.bottom)
        depth = _depth(act, top, floor)
        floor &= -state.arch.word
        if self._eventful:
            self._note_changes(act)
        if history.is_due:
            self._advance(row)
            history.record(moment)
        if floor != self._floor or act.pc is None or (act.spans and act.spans[0][0] < floor):
            history.record_free(floor, moment)

        stops = _INSTRUCTION
        if act.pc is None:
            step, ran, sentence, effect = self._describe_between(act, row, next_pc)
        else:
            step, ran = state.step if act.in_thunk else act.step, act.pc
            sentence, effect = self._describe(act, next_pc)
        if act.spans and (act.pc is not None or self._captions.victims(act)):
            stops |= _WRITE
        if act.entered or act.left:
            stops |= _CALL
        where = top.number if top else NONE, ran, next_pc or NONE, act.pc is None
        self.moments.add((step, state.thread, *where, depth, exact(floor), stops, sentence, effect))
        self.sps.append(sp)
        self.reports.append(self._rows_before + row - (next_pc is None))
        if next_pc is None and top and not act.entered and not act.left:
            # No event has given the registers since before this instruction.
            self._unreported[top.frame.id] = moment
        self._eventful, self._floor = False, floor

    def _note_changes(self, act: Act) -> None:
        top, sp = self._top, self._state.sp
        if top and top is act.call and sp < act.sp:
            self.history.touch([top], sp, act.sp)
        if len(act.spans) > 1:
            act.spans = merged(act.spans)
        for low, high in act.spans:
            self.history.touch(self.calls.near(low, high), low, high)

    def _describe(self, act: Act, next_pc: int | None) -> tuple[int, int]:
        assert act.call is not None
        assert act.pc is not None
        recording = self._trace.recording
        if self.ends and recording.pc == act.pc and recording.outcome.reason != "exited":
            return self._texts["The run ends here: this instruction does not complete."], 0
        if act.spans or act.entered or act.left or act.sp != self._state.sp:
            sentence, effect = self._captions.instruction(act, act.call, act.pc)
            return self._texts[sentence], self._texts[effect]
        return self._texts[self._captions.plain(act, act.call, act.pc, next_pc)], 0

    def _describe_between(
        self, act: Act, row: int, next_pc: int | None
    ) -> tuple[int, int, int, int]:
        """Its step, the user's call that it completes, its sentence and no effect."""
        step = self._trace.steps if self.ends else self._batch.step[row] - 1
        count = len(self.sps)
        act.switched = count > 0 and self.moments.get(count - 1, "thread") != self._state.thread
        sentence = self._captions.between(act, self._top, step - act.step + 1, self.ends)
        return step, _site(act, self._top), self._texts[sentence], 0

    def _pc_at(self, row: int) -> int:
        return self._batch.pc[row] if row < len(self._batch) else self._state.pc

    def _advance(self, row: int) -> None:
        if row > self._row:
            self._state.advance(self._batch, self._row, row)
            self._row = row


def _depth(act: Act, top: Call | None, floor: int) -> int:
    if top is None or top.above is None:
        return 0
    if act.left and (handler := act.left[-1][0]).frame.via == _SIGNAL and act.pc is not None:
        # The stack pointer is still at the signal frame, which may lie on another stack.
        return handler.above or 0
    return exact(max(top.above + top.frame.cfa - floor, 0))


def _site(act: Act, top: Call | None) -> int:
    """The user's `call` that a library has just returned to, or is still serving."""
    returned = [call for call, _ in act.left if call.parent is top]
    call = top if top and not top.frame.function.user else returned[-1] if returned else None
    by_user = call and call.parent and call.parent.frame.function.user
    return exact(call.frame.caller_pc) if call and by_user else NONE


def _interrupts(act: Act, kind: int, flag: int, step: int) -> bool:
    """Whether an event is not the doing of the user instruction before it."""
    if kind == _STORE:
        foreign = flag == _KERNEL
    else:
        foreign = kind in (_SWITCH, _STACK, _OUTPUT) or (kind != _SP and flag in (_SIGNAL, _EXIT))
    return foreign or (step != act.step and not act.in_thunk)
