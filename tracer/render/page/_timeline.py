# cython: boundscheck=False, wraparound=False
"""Cuts a run into moments: one after each user instruction, and one after whatever runs between.

That may be a whole library call, the delivery of a signal, or a switch of threads.
"""

import gc

import cython
import numpy as np
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.render.page._calls import Call, Calls, Subject
from cython.cimports.tracer.render.page._history import History
from cython.cimports.tracer.render.page._spellings import Spellings
from cython.cimports.tracer.render.page._stores import Entry, Log, Memo, Pool, held, mix
from cython.cimports.tracer.trace._replay import Frame, Replay, Rows

from tracer.analysis.addresses import CallStack
from tracer.analysis.layout.writes import merged
from tracer.render.page.packing import NONE, Stop
from tracer.render.page.spellers import Speller
from tracer.trace.metadata import DamagedTrace

_INSTRUCTION = cython.declare(cython.int, Stop.INSTRUCTION)
_WRITE = cython.declare(cython.int, Stop.WRITE)
_CALL = cython.declare(cython.int, Stop.CALL)
_NONE = cython.declare(cython.int, NONE)
# The general and vector registers come in the replay's slots, and the flags after them.
_FLAGS = cython.declare(cython.int, 32)
_LONG_RUN = 200_000
_ONE = cython.declare(uint64_t, 1)

Moment = cython.struct(
    step=int64_t, thread=int64_t, call=int64_t, ran=int64_t, next=int64_t, between=int64_t,
    depth=int64_t, floor=int64_t, stops=int64_t, sentence=int64_t, target=int64_t, value=int64_t,
)  # fmt: skip


@cython.final
@cython.cclass
class Act:
    """One object serves for all. `pc` is 0 for library code and the kernel."""

    step = cython.declare(uint64_t, visibility="readonly")
    sp = cython.declare(uint64_t, visibility="readonly")
    spans = cython.declare(list, visibility="readonly")
    old = cython.declare(uint64_t, visibility="readonly")
    entered = cython.declare(list, visibility="readonly")
    left = cython.declare(list, visibility="readonly")
    switched = cython.declare(cython.bint, visibility="readonly")
    is_first = cython.declare(cython.bint, visibility="readonly")
    pc: uint64_t
    call: Call
    in_thunk: cython.bint
    has_stored: cython.bint  # outside the stacks
    load_address: uint64_t
    load_size: cython.int
    merged_spans: cython.Py_ssize_t

    def __cinit__(self):
        self.spans, self.entered, self.left = [], [], []

    @property
    def loaded(self):
        return (self.load_address, self.load_size) if self.load_size else None

    @cython.cfunc
    def begin(self, step: uint64_t, pc: uint64_t, call: Call | None, sp: uint64_t):
        self.step, self.pc, self.call, self.sp = step, pc, call, sp
        self.in_thunk = self.has_stored = self.switched = self.is_first = False
        self.load_size = self.merged_spans = 0
        if self.spans or self.entered or self.left:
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
        if kind in (m.WRITE, m.STORE):
            return flag == m.BY_KERNEL
        if kind in (m.SWITCH, m.STACK, m.OUTPUT):
            return True
        return kind != m.SP and flag in (m.VIA_SIGNAL, m.VIA_EXIT)


@cython.final
@cython.cclass
class Timeline:
    """See _timeline.pyi."""

    ends = cython.declare(cython.bint, visibility="readonly")
    count = cython.declare(cython.Py_ssize_t, visibility="readonly")
    calls = cython.declare(Calls, visibility="readonly")
    shapes = cython.declare(object, visibility="readonly")
    pcs = cython.declare(list, visibility="readonly")
    output = cython.declare(list, visibility="readonly")
    trace: object
    scope: object
    texts: Pool
    state: Replay
    spellings: Spellings
    memo: Memo
    history: History
    captions: object
    subjects: list
    moments: Log
    faults: dict
    word: int64_t
    red_zone: uint64_t
    sp_number: cython.int
    registers: list
    flags: uint64_t
    changed: uint64_t  # the mask of the slots that events have given since the last moment
    shown: uint64_t[33]  # the registers of the last moment
    is_unsure: cython.bint  # whether those may yet be corrected
    unreported: dict
    corrections: dict
    act: Act
    has_begun: cython.bint
    top: Call
    eventful: cython.bint
    last: Moment
    last_pc: uint64_t
    batch: object
    row: cython.Py_ssize_t

    def __init__(self, trace, scope, pools):
        arch = trace.arch
        self.trace, self.scope, self.texts, self.word = trace, scope, pools.texts, arch.word
        self.red_zone, self.sp_number = arch.red_zone, arch.registers.index(arch.sp)
        speller = Speller(trace, pools.texts, self.stack)
        self.state, self.shapes, self.captions = speller.state, speller.shapes, speller.captions
        self.calls, self.act = Calls(self.state, self.shapes.kind), Act()
        self.spellings = Spellings(speller, self.calls, pools)
        self.history, self.memo = History(self.spellings, self.shapes), self.spellings.memo
        self.moments = Log(
            "step", "thread", "call", "ran", "next", "between", "depth", "floor", "stops",
            "sentence", "target", "value",
        )  # fmt: skip
        self.registers = [Log("moment", "value") for _ in range(_FLAGS + 1)]
        self.pcs, self.output, self.subjects = [NONE], [], []
        self.unreported, self.corrections, self.faults = {}, {}, {}
        self.eventful = self.is_unsure = True
        if scope.shown > _LONG_RUN:
            # The analyses that came before have left their copies of the stack in cycles.
            gc.collect()
        self._walk()
        # Python's spellers refer back to this object, so nothing else would free their memory.
        self.state.pages.clear()
        self.captions = self.spellings = self.memo = self.history.spellings = self.batch = None
        self.history.speller = None

    def stack(self):
        """The one that runs, about to run its next instruction."""
        call: Call = self.calls.by_frame.get(self.state.frames[self.state.top].id)
        if call is None:
            return CallStack((), self.state.sp, 0)
        return CallStack(call.chain, self.state.sp, call.pc)

    def take(self):
        moments = self.moments.take()
        moments["sentence"] = moments["sentence"].astype(np.int32)
        moments["sentence"][list(self.faults)] = list(self.faults.values())
        return moments

    def take_cells(self):
        return self.history.free.take(), self.history.cells.take()

    def take_register(self, slot):
        slot = _FLAGS if slot < 0 else slot
        moments, values = self.registers[slot].take().values()
        if self.corrections and slot != self.sp_number:
            late = [registers[slot] for registers in self.corrections.values()]
            values = values.astype(np.int64)
            values[np.searchsorted(moments, list(self.corrections))] = np.uint64(late).view(
                np.int64
            )
        return moments, values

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
            if kind == m.OUTPUT:
                self.output.append((step, rows.flag[row], bytes(self.batch.payload(row))))
            elif kind in (m.ALLOC, m.FREE):
                self.history.change_heap(rows.addr[row], rows.addr[row] + rows.value[row])
            if not self.has_begun:
                to_user: cython.bint = kind == m.ENTER and self.state.is_user[rows.old[row]]
                if step < first or not (kind == m.STEP or to_user):
                    continue
                self._begin(step, rows.frame[row])
            # The first quiet row counts, to end the user's instruction before it.
            was_quiet, is_quiet = is_quiet, self._is_quiet(row)
            if (was_quiet and is_quiet) or (kind == m.STACK and not rows.value[row]):
                continue
            if kind == m.STEP:
                self.flags = rows.value[row]
                self._step(row, step, rows.frame[row], rows.pc[row])
                if step > last:
                    return False
                continue
            if kind == m.LEAVE and rows.flag[row] == m.VIA_EXIT and step >= self.trace.steps:
                self._finish(row)
                return False
            if step > last and not self.act.in_thunk:
                self._close(row, 0)
                return False
            if self.act.pc and self.act.is_interrupted_by(kind, rows.flag[row], step):
                self._close(row, 0)
                self.act.begin(self.act.step + 1, 0, self.top, self.state.sp)
            self.eventful |= kind != m.READ
            if kind == m.READ:
                self.act.load_address, self.act.load_size = rows.addr[row], rows.size[row]
            elif kind == m.WRITE:
                self.act.old = rows.old[row]
                self.act.add_write(rows.addr[row], rows.addr[row] + rows.size[row])
            elif kind == m.STORE:
                self.act.has_stored = True
                self.history.store(held(rows.addr[row]), held(rows.addr[row] + rows.size[row]))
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
    def _begin(self, step: uint64_t, frame: uint64_t):
        """Start at the first user instruction, or just before the call that leads to it."""
        for call in self.calls.adopt():
            self.history.wait(call)
        self.top = self.calls.by_frame.get(frame)
        self.act.begin(step, 0, self.top, self.state.sp)
        self.has_begun = self.act.is_first = True

    @cython.cfunc
    def _step(self, row: cython.Py_ssize_t, step: uint64_t, frame: uint64_t, pc: uint64_t):
        if self.top is None or self.top.held.id != frame or not self.top.is_open:
            self.top = self.calls.by_frame.get(frame)
        if self.top is None:
            raise DamagedTrace(f"step {step} is in a frame that is not running")
        self._close(row, pc)
        if self.unreported and frame in self.unreported:
            self.corrections[self.unreported.pop(frame)] = self.shown
        self.act.begin(step, pc, self.top, self.state.sp)

    @cython.cfunc
    def _enter(self, row: cython.Py_ssize_t, frame: uint64_t):
        self._advance(row + 1)
        parent: Call = self.calls.by_frame.get(self.state.rows.value[row])
        call: Call = self.calls.enter(parent, self.count)
        self.act.in_thunk = self.act.pc and call is None
        if call is None:
            self.top = self.calls.by_frame[frame]
            return
        self.top = self.spellings.running = call
        self.history.wait(call)
        self.spellings.name_call(call)
        self.act.entered.append(call)
        follows_user: cython.bint = self.last_pc and self.last.step == held(self.state.step)
        if call.held.via == m.VIA_SIGNAL and follows_user and self.last.thread == self.state.thread:
            fault = self.captions.fault(call, self.last_pc)
            if fault:
                self.faults[self.count - 1] = self.texts[fault]

    @cython.cfunc
    def _leave(self, row: cython.Py_ssize_t, frame: uint64_t, via: uint8_t):
        self._advance(row + 1)
        self.top = self.calls.by_frame[frame]
        call: Call = self.calls.leaving(frame, via)
        if call is None:
            return
        if via == m.VIA_RET:
            self.spellings.running = call
            self.spellings.name_result(call)
        self.calls.end(call, self.count)
        self.history.close(call)
        self.act.left.append((call, via))
        self.top = call.parent

    @cython.cfunc
    def _finish(self, row: cython.Py_ssize_t):
        self.ends = self.eventful = True
        self._close(row, 0)

    @cython.cfunc
    def _close(self, row: cython.Py_ssize_t, next_pc: uint64_t):
        """Add the moment that lies before a row."""
        act, history, top = self.act, self.history, self.top
        sp: uint64_t = self.state.sp
        floor: int64_t = held(sp)
        depth: int64_t = 0
        self.spellings.running = top
        handler: Call = self._returned_handler() if act.left and act.pc else None
        if handler is not None:
            # The stack pointer is still at the signal frame, and the caller still waits above it.
            depth = max(handler.above, 0)
        elif top is not None:
            history.stand(top, sp, next_pc or self._pc_at(row))
            floor = min(floor, held(top.held.cfa) + top.shape.bottom)
            depth = max(top.above + held(top.held.cfa) - floor, 0) if top.above >= 0 else 0
        floor &= -self.word
        lowest: int64_t = self._note_changes(sp) if self.eventful else floor
        if history.due:
            history.record()
        if floor != self.last.floor or not act.pc or lowest < floor:
            history.record_free(floor)
        self.last.depth, self.last.floor = depth, floor
        self._add_moment(row, next_pc)
        # No event may have given the registers since before this instruction. The next will.
        is_unsure: cython.bint = not (next_pc or top is None or act.entered or act.left)
        if is_unsure:
            self.unreported[top.held.id] = self.count
        if next_pc:
            self._advance(row + 1)
        self._note_registers(sp, is_unsure)
        self.eventful = False
        history.moment = self.count = self.count + 1

    @cython.cfunc
    def _returned_handler(self) -> Call | None:
        call: Call = self.act.left[len(self.act.left) - 1][0]
        has_returned = self.act.left[len(self.act.left) - 1][1] == m.VIA_RET
        is_handler: cython.bint = (
            call.held.via == m.VIA_SIGNAL or call.held.caller_sp != call.held.cfa
        )
        return call if is_handler and has_returned else None

    @cython.cfunc
    def _note_registers(self, sp: uint64_t, is_unsure: cython.bint):
        row = cython.declare(int64_t[2])
        due: uint64_t = self.changed | _ONE << self.sp_number | _ONE << _FLAGS
        is_forced: cython.bint = is_unsure or self.is_unsure
        due = (~cython.cast(uint64_t, 0) if is_forced else due) & (_ONE << _FLAGS + 1) - 1
        while due:
            number: cython.int = m.lowest_bit(due)
            value: uint64_t = self.flags if number == _FLAGS else self.state.registers[number]
            value = sp if number == self.sp_number else value
            if value != self.shown[number] or is_forced:
                row[0], row[1], self.shown[number] = self.count, value, value
                cython.cast(Log, self.registers[number]).add(row)
            due &= due - 1
        self.changed = 0
        self.is_unsure = is_unsure

    @cython.cfunc
    @cython.exceptval(-1)
    def _note_changes(self, sp: uint64_t) -> int64_t:
        """Gives the lowest address that was written."""
        act = self.act
        if self.top is not None and self.top is act.call and sp < act.sp:
            self.history.touch_call(self.top, held(sp), held(act.sp))
        if len(act.spans) > 1:
            act.spans = merged(act.spans)
        for low, high in act.spans:
            self.history.touch(held(low), held(high))
        return held(act.spans[0][0] if act.spans else sp)

    @cython.cfunc
    def _add_moment(self, row: cython.Py_ssize_t, next_pc: uint64_t):
        act, top = self.act, self.top
        now: cython.pointer[Moment] = cython.address(self.last)
        act.switched = not act.pc and self.count > 0 and now.thread != self.state.thread
        now.thread, now.between = self.state.thread, not act.pc
        now.call, now.target, now.value = _NONE if top is None else top.number, 0, 0
        now.stops = _INSTRUCTION | (_CALL if act.entered or act.left else 0)
        now.stops |= _WRITE if act.has_stored else 0
        if act.pc:
            now.step = self.state.step if act.in_thunk else act.step
            now.stops |= _WRITE if act.spans else 0
            now.sentence = self._caption(next_pc)
        else:
            now.step = self.trace.steps if self.ends else self.state.rows.step[row] - 1
            steps: int64_t = now.step - cython.cast(int64_t, act.step) + 1
            sentence, has_written = self.captions.between(act, top, steps, self.ends)
            now.stops |= _WRITE if has_written else 0
            now.sentence = self.texts[sentence]
        now.ran, now.next = self._number(act.pc or _site(act, top)), self._number(next_pc)
        self.last_pc = act.pc
        self.moments.add(now)

    @cython.cfunc
    @cython.exceptval(-1)
    def _number(self, pc: uint64_t) -> int64_t:
        """Its place in `pcs`."""
        entry: cython.pointer[Entry] = self.memo.find(mix(9, pc))
        if not entry:
            self.pcs.append(held(pc) or NONE)
            entry = self.memo.put(mix(9, pc), len(self.pcs) - 1, 0, 0)
        return entry.first

    @cython.cfunc
    @cython.exceptval(-1)
    def _caption(self, next_pc: uint64_t) -> int64_t:
        """The sentence for a user instruction. Each case has a key of all that it depends on."""
        act, call, captions = self.act, self.act.call, self.captions
        if self.ends and self._is_cut_short():
            return self.texts["The run ends here: this instruction does not complete."]
        if act.entered or act.left:
            return self._caption_transfer()
        key: uint64_t = mix(cython.cast(uint64_t, cython.cast(cython.p_void, call.kind)), act.pc)
        key = mix(mix(key, call.held.cfa - act.sp), call.held.cfa - self.state.sp)
        if act.spans and not act.in_thunk:
            return self._caption_write(mix(key, 10))
        key = mix(mix(mix(key, 11), next_pc), act.in_thunk)
        if act.load_size and act.sp == self.state.sp:
            key = mix(mix(key, self.spellings.context(act.load_address)), act.load_size)
        entry: cython.pointer[Entry] = self.memo.find(key)
        if entry:
            return entry.first
        if act.in_thunk:
            sentence = captions.thunk(call, act.pc)
        elif act.sp != self.state.sp:
            sentence = captions.move(act, call, act.pc)
        else:
            sentence = captions.plain(act, call, act.pc, next_pc or None)
        return self.memo.put(key, self.texts[sentence], 0, 0).first

    @cython.cfunc
    @cython.exceptval(-1)
    def _caption_transfer(self) -> int64_t:
        act = self.act
        call: Call
        if act.entered:
            call = act.entered[len(act.entered) - 1]
            key: uint64_t = mix(mix(12, call.label_text), call.held.via)
        else:
            call, via = act.left[len(act.left) - 1]
            if via != m.VIA_RET:
                return self.texts[self.captions.transfer(act)]
            key = mix(mix(13, call.held.function), call.result_text)
        entry: cython.pointer[Entry] = self.memo.find(key)
        if not entry:
            entry = self.memo.put(key, self.texts.add(self.captions.transfer(act)), 0, 0)
        return entry.first

    @cython.cfunc
    @cython.exceptval(-1)
    def _caption_write(self, key: uint64_t) -> int64_t:
        """Also gives the moment its target and value."""
        act, spellings = self.act, self.spellings
        low: uint64_t = act.spans[0][0]
        key = mix(mix(key, spellings.context(low)), act.spans[0][1] - low)
        entry: cython.pointer[Entry] = self.memo.find(key)
        subject: Subject
        if not entry:
            sentence, place, subject = self.captions.write(act, act.call, act.pc)
            if subject is None:
                self.last.target = self.texts[place]
                self.last.value = self.texts[self.captions.stored(act, act.call, act.pc)]
                return self.texts[sentence]
            self.subjects.append(subject)
            entry = self.memo.put(
                key, len(self.subjects) - 1, self.texts[sentence], self.texts[place]
            )
        found: Entry = entry[0]
        subject = self.subjects[found.first]
        spellings.load(subject, low, 0)
        if spellings.is_scalar(subject):
            self.last.value = spellings.scalar(subject)
        else:
            key = spellings.key(subject, self.calls.owner(self.top, low) or act.call)
            entry = self.memo.find(key)
            if entry:
                self.last.value = entry.first
            else:
                del spellings.read_outside[:]
                self.last.value = self.texts[self.captions.stored(act, act.call, act.pc)]
                if not spellings.read_outside:
                    self.memo.put(key, self.last.value, 0, 0)
        self.last.target = found.third
        return found.second

    @cython.cfunc
    def _is_cut_short(self) -> cython.bint:
        recording = self.trace.recording
        return recording.pc == self.act.pc and recording.outcome.reason != "exited"

    @cython.cfunc
    def _pc_at(self, row: cython.Py_ssize_t) -> uint64_t:
        return self.state.rows.pc[row] if row < len(self.batch) else self.state.pc

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _advance(self, row: cython.Py_ssize_t) -> cython.int:
        while self.row < row:
            self.state.apply(self.row)
            self.changed |= self.state.changed
            self.row += 1
        return 0


@cython.cfunc
def _site(act: Act, top: Call | None) -> uint64_t:
    """The user's `call` that a library has just returned to, or is still serving; or 0."""
    call: Call = top
    if top is None or top.is_user:
        returned = [left for left, _ in act.left if left.parent is top]
        call = returned.pop() if returned else None
    by_user: cython.bint = call is not None and call.parent is not None and call.parent.is_user
    return call.held.caller_pc if by_user else 0
