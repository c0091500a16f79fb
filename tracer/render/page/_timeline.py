# cython: boundscheck=False, wraparound=False
"""Cuts a run into moments: one after each user instruction, and one after whatever runs between.

That may be a whole library call, the delivery of a signal, or a switch of threads.
"""

from array import array
from bisect import bisect_left

import cython
import numpy as np
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.writes import merged
from tracer.render.page._history import History
from tracer.render.page.calls import Calls
from tracer.render.page.captions import Captions
from tracer.render.page.packing import NONE, Stop, Table, exact
from tracer.trace.context import Contexts
from tracer.trace.metadata import DamagedTrace
from tracer.trace.state import State

_INSTRUCTION = cython.declare(cython.int, Stop.INSTRUCTION)
_WRITE = cython.declare(cython.int, Stop.WRITE)
_CALL = cython.declare(cython.int, Stop.CALL)


@cython.final
@cython.cclass
class Act:
    step = cython.declare(uint64_t, visibility="readonly")
    pc = cython.declare(object, visibility="readonly")
    call = cython.declare(object, visibility="readonly")
    sp = cython.declare(uint64_t, visibility="readonly")
    spans = cython.declare(list, visibility="readonly")
    old = cython.declare(uint64_t, visibility="readonly")
    loaded = cython.declare(tuple, visibility="readonly")
    entered = cython.declare(list, visibility="readonly")
    left = cython.declare(list, visibility="readonly")
    in_thunk = cython.declare(cython.bint, visibility="readonly")
    switched = cython.declare(cython.bint, visibility="readonly")
    is_first = cython.declare(cython.bint, visibility="readonly")
    merged_spans: cython.Py_ssize_t

    def __cinit__(self, step, pc, call, sp):
        self.step, self.pc, self.call, self.sp = step, pc, call, sp
        self.spans, self.entered, self.left = [], [], []

    @cython.cfunc
    def add_write(self, low, high):
        if self.spans and self.spans[len(self.spans) - 1][1] == low:
            low = self.spans.pop()[0]
        self.spans.append((low, high))
        # One library call may write the same buffer millions of times.
        if len(self.spans) > 4096 + 2 * self.merged_spans:
            self.spans = merged(self.spans)
            self.merged_spans = len(self.spans)

    @cython.cfunc
    def is_interrupted_by(self, kind: uint8_t, flag: uint8_t, step: uint64_t) -> cython.bint:
        """Whether an event is not the doing of this user instruction."""
        if step != self.step and not self.in_thunk:
            return True
        if kind == m.WRITE:
            return flag == m.BY_KERNEL
        if kind in (m.SWITCH, m.STACK, m.OUTPUT):
            return True
        return kind != m.SP and flag in (m.VIA_SIGNAL, m.VIA_EXIT)


@cython.final
@cython.cclass
class Timeline:
    """See _timeline.pyi."""

    moments = cython.declare(object, visibility="readonly")
    sps = cython.declare(object, visibility="readonly")
    reports = cython.declare(object, visibility="readonly")
    ends = cython.declare(cython.bint, visibility="readonly")
    calls = cython.declare(object, visibility="readonly")
    history = cython.declare(object, visibility="readonly")
    trace: object
    scope: object
    texts: object
    state: object
    captions: object
    is_user: object
    word: int64_t
    unreported: dict
    act: Act
    top: object
    eventful: cython.bint
    floor: int64_t
    count: cython.Py_ssize_t
    batch: object
    row: cython.Py_ssize_t
    rows_before: cython.Py_ssize_t

    def __init__(self, trace, scope, pools):
        self.moments = Table(
            "step", "thread", "call", "ran", "next", "between", "depth", "floor", "stops",
            "sentence", "effect",
        )  # fmt: skip
        self.sps, self.reports = array("Q"), array("q")
        self.trace, self.scope, self.texts, self.word = trace, scope, pools.texts, trace.arch.word
        layouts, program = Layouts.of(trace), trace.program
        self.state = state = State(trace.arch, program.functions, writers=True)
        self.calls = Calls(layouts, state, pools.texts)
        self.history = History(layouts, state, self.calls, pools)
        self.captions = Captions(layouts, state, self.calls)
        self.is_user = np.array([function.user for function in program.functions] + [False])
        self.unreported, self.eventful = {}, True
        self._walk()

    @cython.cfunc
    def _walk(self):
        contexts = Contexts(self.trace.program)
        for batch in self.trace.batches():
            self.batch, self.row = batch, 0
            rows = self._relevant(batch, contexts.of(batch))
            if self.act is None:
                rows = self._begin(rows)
            if not self._take(rows):
                return
            self._advance(len(batch))
            self.rows_before += len(batch)
        self._finish(len(self.batch))

    @cython.cfunc
    def _relevant(self, batch, context):
        """All rows but a library function's loads, and what it does within its own frame."""
        kinds, addresses = np.asarray(batch.kind), np.asarray(batch.addr)
        lowest = context.sp - np.uint64(self.trace.arch.red_zone)
        own = (kinds == m.WRITE) & (lowest <= addresses) & (addresses < context.cfa)
        quiet = (own | (kinds == m.SP) | (kinds == m.READ)) & ~self.is_user[context.function]
        # The first of them stays, to end the user's instruction before it.
        quiet[1:] &= quiet[: len(quiet) - 1].copy()
        quiet[:1] = False
        quiet |= (kinds == m.STACK) & (np.asarray(batch.value) == 0)
        return np.flatnonzero(~quiet)

    @cython.cfunc
    def _begin(self, rows):
        """Skip to the first user instruction, or just before the call that leads to it."""
        batch, kinds = self.batch, np.asarray(self.batch.kind)
        rows = rows[rows >= bisect_left(batch.step, self.scope.first)]
        callees = np.where(kinds[rows] == m.ENTER, np.asarray(batch.old)[rows].view(np.int64), NONE)
        starts = np.flatnonzero((kinds[rows] == m.STEP) | self.is_user[callees])
        if not len(starts):
            return rows[:0]
        row = int(rows[starts[0]])
        self._advance(row)
        self.calls.adopt()
        for call in self.calls.by_frame.values():
            self._wait(call)
        self.top = self.calls.by_frame.get(batch.frame[row])
        self.act = Act(batch.step[row], None, self.top, self.state.sp)
        self.act.is_first = True
        return rows[starts[0] :]

    @cython.cfunc
    def _take(self, rows: cython.const[int64_t][:]) -> cython.bint:
        """Returns whether there is more to show."""
        kinds: cython.const[uint8_t][::1] = self.batch.kind
        flags: cython.const[uint8_t][::1] = self.batch.flag
        sizes: cython.const[uint8_t][::1] = self.batch.size
        steps: cython.const[uint64_t][::1] = self.batch.step
        frames: cython.const[uint64_t][::1] = self.batch.frame
        pcs: cython.const[uint64_t][::1] = self.batch.pc
        addrs: cython.const[uint64_t][::1] = self.batch.addr
        olds: cython.const[uint64_t][::1] = self.batch.old
        last: uint64_t = self.scope.last
        index: cython.Py_ssize_t
        for index in range(rows.shape[0]):
            row: cython.Py_ssize_t = rows[index]
            kind: uint8_t = kinds[row]
            step: uint64_t = steps[row]
            if kind == m.STEP:
                self._step(row, step, frames[row], pcs[row])
                if step > last:
                    return False
                continue
            if kind == m.LEAVE and flags[row] == m.VIA_EXIT and step >= self.trace.steps:
                self._finish(row)
                return False
            if step > last and not self.act.in_thunk:
                self._close(row, None)
                return False
            if self.act.pc is not None and self.act.is_interrupted_by(kind, flags[row], step):
                self._close(row, None)
                self.act = Act(self.act.step + 1, None, self.top, self.state.sp)
            self.eventful |= kind != m.READ
            if kind == m.READ:
                self.act.loaded = addrs[row], sizes[row]
            elif kind == m.WRITE:
                self.act.old = olds[row]
                self.act.add_write(addrs[row], addrs[row] + sizes[row])
            elif kind == m.ENTER:
                self._enter(row, frames[row])
            elif kind == m.LEAVE:
                self._leave(row, frames[row], flags[row])
            elif kind == m.SWITCH:
                self.top = self.calls.by_frame.get(frames[row])
        return True

    @cython.cfunc
    def _step(self, row: cython.Py_ssize_t, step, frame, pc):
        self.top = self.calls.by_frame.get(frame)
        if self.top is None:
            raise DamagedTrace(f"step {step} is in a frame that is not running")
        self._close(row, pc)
        if frame in self.unreported:
            self.reports[self.unreported.pop(frame)] = self.rows_before + row
        self.act = Act(step, pc, self.top, self.state.sp)

    @cython.cfunc
    def _enter(self, row: cython.Py_ssize_t, frame):
        self._advance(row + 1)
        call = self.calls.enter(self.calls.by_frame.get(self.batch.value[row]), self.count)
        if call is not None:
            self._wait(call)
            self.act.entered.append(call)
        self.act.in_thunk = self.act.pc is not None and call is None
        self.top = self.calls.by_frame[frame]

    @cython.cfunc
    def _leave(self, row: cython.Py_ssize_t, frame, via):
        self._advance(row + 1)
        self.top = self.calls.by_frame[frame]
        call = self.calls.leave(frame, via, self.count)
        if call is not None:
            self.history.close(call)
            self.act.left.append((call, via))
            self.top = call.parent

    @cython.cfunc
    def _wait(self, callee):
        """A caller's rows change as the callee takes over its arguments."""
        caller = callee.parent
        if caller is not None:
            caller.pc = callee.frame.caller_pc
            self.history.reshape(caller, self.history.shapes.waiting(caller, callee))

    @cython.cfunc
    def _finish(self, row: cython.Py_ssize_t):
        self.ends = self.eventful = True
        self._close(row, None)

    @cython.cfunc
    def _close(self, row: cython.Py_ssize_t, next_pc):
        """Add the moment that lies before a row."""
        act, history, top = self.act, self.history, self.top
        if self.eventful or act.pc is None:
            self._advance(row)
        sp = self.state.sp
        floor: int64_t = exact(sp)
        depth: int64_t = 0
        if top is not None:
            top.pc = next_pc or self._pc_at(row)
            shape = history.shapes.innermost(top, sp, top.pc)
            history.reshape(top, shape)
            floor = min(floor, exact(top.frame.cfa + shape.bottom))
            depth = self._depth(floor)
        floor &= -self.word
        if self.eventful:
            self._note_changes(sp)
        if history.is_due:
            self._advance(row)
            history.record(self.count)
        if floor != self.floor or act.pc is None or (act.spans and act.spans[0][0] < floor):
            history.record_free(floor, self.count)
        self._add_moment(row, next_pc, depth, floor)
        self.sps.append(sp)
        self.reports.append(self.rows_before + row - (next_pc is None))
        if next_pc is None and top is not None and not act.entered and not act.left:
            # No event has given the registers since before this instruction.
            self.unreported[top.frame.id] = self.count
        self.eventful, self.floor, self.count = False, floor, self.count + 1

    @cython.cfunc
    def _depth(self, floor: int64_t) -> int64_t:
        act, above = self.act, self.top.above
        if above is None:
            return 0
        if act.left and act.pc is not None:
            handler = act.left[len(act.left) - 1][0]
            if handler.frame.via == m.VIA_SIGNAL:
                # The stack pointer is still at the signal frame, which may lie on another stack.
                return exact(handler.above or 0)
        return max(exact(above + self.top.frame.cfa - floor), 0)

    @cython.cfunc
    def _note_changes(self, sp: uint64_t):
        act = self.act
        if self.top is not None and self.top is act.call and sp < act.sp:
            self.history.touch([self.top], exact(sp), exact(act.sp))
        if len(act.spans) > 1:
            act.spans = merged(act.spans)
        for low, high in act.spans:
            self.history.touch(self.calls.near(low, high), exact(low), exact(high))

    @cython.cfunc
    def _add_moment(self, row: cython.Py_ssize_t, next_pc, depth: int64_t, floor: int64_t):
        act, effect, thread = self.act, 0, self.state.thread
        if act.pc is None:
            step = self.trace.steps if self.ends else self.batch.step[row] - 1
            act.switched = self.count > 0 and self.moments.get(self.count - 1, "thread") != thread
            sentence = self.captions.between(act, self.top, step - act.step + 1, self.ends)
            ran = _site(act, self.top)
        else:
            step, ran = self.state.step if act.in_thunk else act.step, act.pc
            if self.ends and self._is_cut_short():
                sentence = "The run ends here: this instruction does not complete."
            elif act.spans or act.entered or act.left or act.sp != self.state.sp:
                sentence, written = self.captions.instruction(act, act.call, act.pc)
                effect = self.texts[written]
            else:
                sentence = self.captions.plain(act, act.call, act.pc, next_pc)
        stops: cython.int = _INSTRUCTION
        if act.spans and (act.pc is not None or self.captions.victims(act)):
            stops |= _WRITE
        if act.entered or act.left:
            stops |= _CALL
        call, between = NONE if self.top is None else self.top.number, act.pc is None
        text, following = self.texts[sentence], next_pc or NONE
        self.moments.add(
            [step, thread, call, ran, following, between, depth, floor, stops, text, effect]
        )

    @cython.cfunc
    def _is_cut_short(self) -> cython.bint:
        recording = self.trace.recording
        return recording.pc == self.act.pc and recording.outcome.reason != "exited"

    @cython.cfunc
    def _pc_at(self, row: cython.Py_ssize_t):
        return self.batch.pc[row] if row < len(self.batch) else self.state.pc

    @cython.cfunc
    def _advance(self, row: cython.Py_ssize_t):
        if row > self.row:
            self.state.advance(self.batch, self.row, row)
            self.row = row


@cython.cfunc
def _site(act: Act, top):
    """The user's `call` that a library has just returned to, or is still serving."""
    returned = [call for call, _ in act.left if call.parent is top]
    call = top if top and not top.frame.function.user else returned.pop() if returned else None
    by_user = call and call.parent and call.parent.frame.function.user
    return exact(call.frame.caller_pc) if call and by_user else NONE
