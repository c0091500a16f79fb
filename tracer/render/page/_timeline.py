# cython: boundscheck=False, wraparound=False
"""Cuts a run into moments: one after each user instruction, and one after whatever runs between.

That may be a whole library call, the delivery of a signal, or a switch of threads.
"""

from array import array

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay, Rows

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.writes import merged
from tracer.render.page.calls import Calls
from tracer.render.page.captions import Captions
from tracer.render.page.history import History
from tracer.render.page.packing import NONE, Stop, Table, exact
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
    registers = cython.declare(object, visibility="readonly")
    ends = cython.declare(cython.bint, visibility="readonly")
    calls = cython.declare(object, visibility="readonly")
    history = cython.declare(object, visibility="readonly")
    trace: object
    scope: object
    texts: object
    state: Replay
    captions: object
    word: int64_t
    red_zone: uint64_t
    register_count: cython.int
    sp_number: cython.int
    shown: uint64_t[16]  # the registers of the last moment
    is_unsure: cython.bint  # whether those may yet be corrected
    unreported: dict
    act: Act
    top: object
    eventful: cython.bint
    floor: int64_t
    count: cython.Py_ssize_t
    batch: object
    row: cython.Py_ssize_t

    def __init__(self, trace, scope, pools):
        self.moments = Table(
            "step", "thread", "call", "ran", "next", "between", "depth", "floor", "stops",
            "sentence", "effect",
        )  # fmt: skip
        self.registers, self.is_unsure = array("Q"), True
        self.red_zone, self.register_count = trace.arch.red_zone, len(trace.arch.registers)
        self.sp_number = trace.arch.registers.index(trace.arch.sp)
        self.trace, self.scope, self.texts, self.word = trace, scope, pools.texts, trace.arch.word
        layouts, program = Layouts.of(trace), trace.program
        self.state = state = State(trace.arch, program.functions, writers=True)
        self.calls = Calls(layouts, state, pools.texts)
        self.history = History(layouts, state, self.calls, pools)
        self.captions = Captions(layouts, state, self.calls)
        self.unreported, self.eventful = {}, True
        self._walk()

    @cython.cfunc
    def _walk(self):
        for batch in self.trace.batches():
            self.batch, self.row = batch, 0
            if not self._take(self.state.load(batch)):
                return
        self._finish(len(self.batch))

    @cython.cfunc
    def _take(self, count: cython.Py_ssize_t) -> cython.bint:
        """Returns whether there is more to show. A row is looked at before it is applied."""
        rows: Rows = self.state.rows
        first: uint64_t = self.scope.first
        last: uint64_t = self.scope.last
        is_quiet: cython.bint = False
        was_quiet: cython.bint
        row: cython.Py_ssize_t
        for row in range(count):
            self._advance(row)
            kind: uint8_t = rows.kind[row]
            step: uint64_t = rows.step[row]
            if self.act is None:
                to_user: cython.bint = kind == m.ENTER and self.state.is_user[rows.old[row]]
                if step < first or not (kind == m.STEP or to_user):
                    continue
                self._begin(step, rows.frame[row])
            # The first quiet row counts, to end the user's instruction before it.
            was_quiet, is_quiet = is_quiet, self._is_quiet(row)
            if (was_quiet and is_quiet) or (kind == m.STACK and not rows.value[row]):
                continue
            if kind == m.STEP:
                self._step(row, step, rows.frame[row], rows.pc[row])
                if step > last:
                    return False
                continue
            if kind == m.LEAVE and rows.flag[row] == m.VIA_EXIT and step >= self.trace.steps:
                self._finish(row)
                return False
            if step > last and not self.act.in_thunk:
                self._close(row, None)
                return False
            if self.act.pc is not None and self.act.is_interrupted_by(kind, rows.flag[row], step):
                self._close(row, None)
                self.act = Act(self.act.step + 1, None, self.top, self.state.sp)
            self.eventful |= kind != m.READ
            if kind == m.READ:
                self.act.loaded = rows.addr[row], rows.size[row]
            elif kind == m.WRITE:
                self.act.old = rows.old[row]
                self.act.add_write(rows.addr[row], rows.addr[row] + rows.size[row])
            elif kind == m.ENTER:
                self._enter(row, rows.frame[row])
            elif kind == m.LEAVE:
                self._leave(row, rows.frame[row], rows.flag[row])
            elif kind == m.SWITCH:
                self.top = self.calls.by_frame.get(rows.frame[row])
        self._advance(count)
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_quiet(self, row: cython.Py_ssize_t) -> cython.bint:
        """Whether it is a library function's load, or what that does within its own frame."""
        rows = cython.address(self.state.rows)
        frame: cython.pointer[Frame] = self.state.frames + self.state.top
        if rows.frame[row] != frame.id or (self.state.top and frame.user == self.state.top):
            return False
        if rows.kind[row] != m.WRITE:
            return rows.kind[row] in (m.SP, m.READ)
        sp: uint64_t = rows.addr[row] if rows.flag[row] == m.BY_PUSH else self.state.sp
        return sp - self.red_zone <= rows.addr[row] < frame.cfa

    @cython.cfunc
    def _begin(self, step, frame):
        """Start at the first user instruction, or just before the call that leads to it."""
        self.calls.adopt()
        for call in self.calls.by_frame.values():
            self._wait(call)
        self.top = self.calls.by_frame.get(frame)
        self.act = Act(step, None, self.top, self.state.sp)
        self.act.is_first = True

    @cython.cfunc
    def _step(self, row: cython.Py_ssize_t, step, frame, pc):
        self.top = self.calls.by_frame.get(frame)
        if self.top is None:
            raise DamagedTrace(f"step {step} is in a frame that is not running")
        self._close(row, pc)
        number: cython.int
        if frame in self.unreported:
            at: cython.Py_ssize_t = self.unreported.pop(frame)
            for number in range(self.register_count):
                if number != self.sp_number:
                    self.registers[at + 3 * number + 2] = self.state.registers[number]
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
            history.record(self.count)
        if floor != self.floor or act.pc is None or (act.spans and act.spans[0][0] < floor):
            history.record_free(floor, self.count)
        self._add_moment(row, next_pc, depth, floor)
        # No event may have given the registers since before this instruction. The next will.
        is_unsure = next_pc is None and top is not None and not act.entered and not act.left
        if is_unsure:
            self.unreported[top.frame.id] = len(self.registers)
        if next_pc is not None:
            self._advance(row + 1)
        self._note_registers(sp, is_unsure)
        self.eventful, self.floor, self.count = False, floor, self.count + 1

    @cython.cfunc
    def _note_registers(self, sp: uint64_t, is_unsure: cython.bint):
        number: cython.int
        for number in range(self.register_count):
            value: uint64_t = sp if number == self.sp_number else self.state.registers[number]
            if value != self.shown[number] or is_unsure or self.is_unsure:
                self.registers.extend((number, self.count, value))
                self.shown[number] = value
        self.is_unsure = is_unsure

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
    @cython.inline
    @cython.exceptval(-1)
    def _advance(self, row: cython.Py_ssize_t) -> cython.int:
        while self.row < row:
            self.state.apply(self.row)
            self.row += 1
        return 0


@cython.cfunc
def _site(act: Act, top):
    """The user's `call` that a library has just returned to, or is still serving."""
    returned = [call for call, _ in act.left if call.parent is top]
    call = top if top and not top.frame.function.user else returned.pop() if returned else None
    by_user = call and call.parent and call.parent.frame.function.user
    return exact(call.frame.caller_pc) if call and by_user else NONE
