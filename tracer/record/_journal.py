# cython: boundscheck=False, wraparound=False
"""The event log, the frames and the stacks, as Python works on them. See _journal.pyi."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.record import _events as events
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.record._log import attach, flush
from cython.cimports.tracer.record._model import Frame, Stack


class Journal:
    def __init__(self, detail):
        self.owned, self.largest_payload = [], m.PAYLOAD_BYTES
        self.calls.stack = cython.cast(cython.pointer[Stack], self._own(cython.sizeof(Stack)))
        self.calls.log.detail = detail

    def __dealloc__(self):
        while self.calls.free:
            frame: cython.pointer[Frame] = self.calls.free
            self.calls.free = frame.parent
            free(frame)

    def save(self):
        return cython.cast(cython.p_char, cython.address(self.calls))[: cython.sizeof(m.Calls)]

    def restore(self, saved: bytes, host):
        spare: cython.pointer[Frame] = self.calls.free
        memcpy(cython.address(self.calls), cython.cast(cython.p_char, saved), len(saved))
        self.calls.free, self.host = spare, host
        self.calls.log.host = cython.cast(cython.p_void, host)

    def frames(self, top: uintptr_t):
        frame = cython.cast(cython.pointer[Frame], top)
        found = []
        while frame:
            stack: uintptr_t = cython.cast(uintptr_t, frame.stack)
            found.append((cython.cast(uintptr_t, frame), frame.id, stack))
            frame = frame.parent
        return found[::-1]

    def inherit(self, original: uintptr_t, stack: uintptr_t):
        calls = cython.address(self.calls)
        parent: cython.pointer[Frame] = calls.top
        frame: cython.pointer[Frame] = calls.free
        if frame:
            calls.free = frame.parent
        else:
            frame = cython.cast(cython.pointer[Frame], malloc(cython.sizeof(Frame)))
        frame[0] = cython.cast(cython.pointer[Frame], original)[0]
        calls.last_id += 1
        frame.id, frame.parent = calls.last_id, parent
        frame.stack = cython.cast(cython.pointer[Stack], stack) if stack else calls.stack
        frame.outer = parent.outer if parent and parent.stack == frame.stack else parent
        calls.top, calls.stack, calls.sp = frame, frame.stack, frame.cfa - calls.log.machine.word
        calls.log.frame, calls.log.pc = frame.id, frame.pc
        above: uint64_t = parent.id if parent else 0
        index: uint64_t = frame.function.index
        via: cython.int = frame.via
        if via == m.VIA_TAIL:
            via = m.VIA_CALL if frame.return_address else m.VIA_SIGNAL if above else m.VIA_START
        events.emit(cython.address(calls.log), m.ENTER, via, 1, frame.cfa, above, index)
        return frame.id

    def stand_as(self, saved: bytes):
        other = cython.cast(cython.pointer[m.Calls], cython.cast(cython.p_char, saved))
        self.calls.log.pc = other.log.pc
        self.calls.loaded_sp, self.calls.nested_stacks = other.loaded_sp, other.nested_stacks
        events.find_stack(cython.address(self.calls), other.sp)
        events.report_sp(cython.address(self.calls), other.sp)

    def suspend(self, sp: uint64_t):
        stack: cython.pointer[Stack] = self.calls.top.stack
        stack.suspended, stack.thread, stack.sp = self.calls.top, self.calls.log.thread, sp
        events.resume(cython.address(self.calls), cython.NULL, sp)

    def suspended(self, stack: uintptr_t):
        source = cython.cast(cython.pointer[Stack], stack)
        return cython.cast(uintptr_t, source.suspended), source.sp

    def chain(self):
        return cython.cast(uintptr_t, self.calls.top), self.calls.sp

    def library_calls(self):
        frame: cython.pointer[Frame] = self.calls.top
        indices = []
        while frame and not frame.function.user:
            indices.append(frame.function.index)
            frame = frame.parent
        return indices

    def select(self, thread: uint32_t, top: uintptr_t, sp: uint64_t):
        self.calls.log.thread = thread
        if top:
            events.find_stack(cython.address(self.calls), sp)
        events.resume(cython.address(self.calls), cython.cast(cython.pointer[Frame], top), sp)

    def leave_all(self, via: uint8_t):
        while self.calls.top:
            events.leave(cython.address(self.calls), via)

    def note(self, kind, flag, addr: uint64_t, value: uint64_t, data: bytes, old: uint64_t = 0):
        events.emit(cython.address(self.calls.log), kind, flag, 0, addr, value, old)
        attach(cython.address(self.calls.log), data, len(data))

    def flush(self):
        flush(cython.address(self.calls.log))

    # Structures that the host keeps by their addresses

    def new_function(self, index: uint64_t, user: cython.bint, thunk: cython.bint):
        function = cython.cast(cython.pointer[m.Function], self._own(cython.sizeof(m.Function)))
        function.index, function.user, function.thunk = index, user, thunk
        return cython.cast(uintptr_t, function)

    def reach(self, function: uintptr_t):
        return cython.cast(cython.pointer[m.Function], function).reach

    def new_stack(self, grows: cython.bint):
        stack = cython.cast(cython.pointer[Stack], self._own(cython.sizeof(Stack)))
        stack.grows = grows
        return cython.cast(uintptr_t, stack)

    def place_stack(self, stack: uintptr_t, start: uint64_t, end: uint64_t):
        placed = cython.cast(cython.pointer[Stack], stack)
        placed.start, placed.end = start, end

    def take_suspended(self, stack: uintptr_t):
        source = cython.cast(cython.pointer[Stack], stack)
        top, source.suspended = cython.cast(uintptr_t, source.suspended), cython.NULL
        return source.thread if top else self.calls.log.thread, top, source.sp

    def host_frame(self, start: uint64_t, end: uint64_t):
        frame: cython.pointer[Frame] = self.calls.top
        while frame and not frame.low <= start < end <= frame.cfa:
            frame = frame.parent
        if not frame:
            return 0
        frame.reports_leave = self.calls.nested_stacks = True
        return frame.id

    def _own(self, size):
        storage = bytearray(size)
        self.owned.append(storage)
        return storage
