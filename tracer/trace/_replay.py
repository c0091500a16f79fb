# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Applies events in order, to know the frames, depth, registers and stack bytes at any point.

_replay.pxd describes it for compiled code, and _replay.pyi for Python.
"""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Reservation

from tracer.trace.metadata import DamagedTrace

# With writers, a page's 4096 bytes are followed by the step that wrote each, the function that
# did, whether the byte has stayed allocated since, and the low half of the instruction's address.
_PAGE = cython.declare(cython.Py_ssize_t, 4096)
# A stack pointer that drops by more than this has gone to another stack.
_LARGEST_FRAME = cython.declare(uint64_t, 1 << 26)
# Format 1 does not mark a change of stack. There, a frame this close to its parent has made none.
_NEAR = cython.declare(uint64_t, 1 << 16)
_SEPARATE_RESERVATIONS = cython.declare(cython.int, 16)
_ADDRESS_MASK = cython.declare(object, (1 << 64) - 1)


class Replay:
    def __init__(self, word, functions, memory=False, writers=False, note_size=0):
        self.word, self.functions, self.user_flags = word, functions, b""
        self.frame_storage, self.note_storage, self.note_size = bytearray(), bytearray(), note_size
        self.reservation_storage = bytearray()
        self.used = self.reservations_used = 1
        self._grow()
        self.frames[0].function = self.frames[0].level = -1
        self.parked, self.threads, self.pages, self.stacks = {}, {}, {}, []
        self.page_size = 18 * _PAGE if writers else _PAGE if memory else 0

    def advance(self, batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t):
        row: cython.Py_ssize_t
        for row in range(max(start, 0), min(stop, self.load(batch))):
            self.apply(row)

    def load(self, batch):
        if batch is not self.batch:
            rows = cython.address(self.rows)
            rows.kind, rows.flag = _bytes_of(batch.kind), _bytes_of(batch.flag)
            rows.size, rows.payloads = _bytes_of(batch.size), _bytes_of(batch.payloads)
            rows.thread, rows.offsets = _halves_of(batch.thread), _halves_of(batch.offsets)
            rows.step, rows.frame = _words_of(batch.step), _words_of(batch.frame)
            rows.pc, rows.addr = _words_of(batch.pc), _words_of(batch.addr)
            rows.value, rows.old = _words_of(batch.value), _words_of(batch.old)
            self.user_flags += bytes([f.user for f in self.functions[self.function_count :]])
            self.is_user, self.function_count = self.user_flags, len(self.user_flags)
            self.batch = batch
        return len(batch.kind)

    def apply(self, row):
        rows = cython.address(self.rows)
        kind: uint8_t = rows.kind[row]
        running: uint64_t = rows.value[row] if kind == m.ENTER else rows.frame[row]
        if cython.unlikely(running != self.frames[self.top].id or rows.thread[row] != self.thread):
            self._switch(running, rows.thread[row])
        self.step, self.pc, self.slot, self.changed = rows.step[row], rows.pc[row], self.top, 0
        if kind == m.WRITE:
            if rows.flag[row] == m.BY_PUSH:
                self.sp = rows.addr[row]
            if self.page_size:
                self._write(rows.addr[row], rows.size[row], rows.value[row])
        elif kind == m.ENTER:
            self._enter(row)
        elif kind == m.LEAVE:
            self._leave(row)
        elif kind == m.STEP or kind > m.FREE:
            # The page gives the steps that it folds a kind past the last.
            self._read_registers(row)
        elif kind in (m.SP, m.SWITCH):
            if kind == m.SP and self.page_size:
                self._move(rows.addr[row])
            self.sp = rows.addr[row]
        elif kind == m.STACK and rows.value[row]:
            self._load_range(row)
        elif kind == m.STACK:
            self.next_stack, self.is_marked, self.has_marks = rows.addr[row], True, True
        elif kind == m.STORE and self.page_size:
            self._write(rows.addr[row], rows.size[row], rows.value[row])
        elif kind in (m.GLOBAL, m.ALLOC) and self.page_size:
            self._load_range(row)
        return 0

    def chain(self, thread):
        slot: int32_t = self.top
        if thread != self.thread:
            slot = self.parked.get(self.threads.get(thread, (0, 0))[0], (0,))[0]
        return self._chain_from(slot)

    def running(self):
        return [_describe(self.frames, self.top)] if self.top else []

    def waiting_chains(self):
        return [(self._chain_from(slot), *rest) for slot, *rest in self.parked.values()]

    def thread_sps(self):
        return {thread: sp for thread, (_, sp) in self.threads.items()} | {self.thread: self.sp}

    def register_slot(self, number: cython.uint):
        return self.registers[number] if number < m.REGISTER_SLOTS else 0

    def reserved_by(self, slot: int32_t):
        """A loop may reserve any number of times, so all but its latest turns are given as one."""
        found = []
        latest = cython.declare(uint64_t[64])
        count: int32_t = 0
        held: Reservation = Reservation(0, 0, 0, 0, 0)
        is_open: cython.bint = False
        index: int32_t = self.frames[slot].reservation if 0 < slot < self.used else 0
        while index:
            taken: Reservation = self.reserved[index]
            repeats: cython.bint = _is_among(taken.pc, latest, count)
            if not repeats and count < 64:
                latest[count] = taken.pc
                count += 1
            repeats &= len(found) >= _SEPARATE_RESERVATIONS
            index = taken.earlier
            if repeats and is_open:
                held.step, held.end = taken.step, taken.end
                continue
            if held.pc:
                found.append((held.pc, held.step, held.start, held.end))
            held, is_open = taken, repeats
        if held.pc:
            found.append((held.pc, held.step, held.start, held.end))
        return found[::-1]

    def read(self, address, size: cython.Py_ssize_t):
        data = bytearray(max(size, 0))
        out: cython.p_char = data
        at: uint64_t = address & _ADDRESS_MASK
        while size > 0:
            count: cython.Py_ssize_t = min(size, _PAGE - cython.cast(cython.int, at & 4095))
            page: cython.pointer[uint8_t] = self._page(at >> 12, False)
            if page:
                memcpy(out, page + (at & 4095), count)
            out, at, size = out + count, at + count, size - count
        return bytes(data)

    def last_write(self, address, size: cython.Py_ssize_t):
        step: uint64_t = 0
        function: int32_t = -1
        start: uint64_t = address & _ADDRESS_MASK
        offset: cython.Py_ssize_t
        for offset in range(0, size if self.page_size > _PAGE else 0, 4):
            at: uint64_t = start + offset
            page: cython.pointer[uint8_t] = self._page(at >> 12, False)
            if page and _steps_of(page)[at & 4095] > step:
                step, function = _steps_of(page)[at & 4095], _functions_of(page)[at & 4095]
        return step, function

    def written_since(self, step: uint64_t, address: uint64_t, size: cython.Py_ssize_t):
        marks = bytearray(size)
        cells: cython.p_char = marks
        page: cython.pointer[uint8_t] = cython.NULL
        index: cython.Py_ssize_t
        for index in range(size if self.page_size > _PAGE else 0):
            at: uint64_t = address + index
            if index == 0 or at & 4095 == 0:
                page = self._page(at >> 12, False)
            if page:
                cells[index] = _fresh_of(page)[at & 4095] and _steps_of(page)[at & 4095] >= step
        return bytes(marks)

    def last_writes(self, start: uint64_t, end: uint64_t):
        held = [number for number in self.pages if start >> 12 <= number <= (end - 1) >> 12]
        at: uint64_t = max(start, min(held) << 12) if held and self.page_size > _PAGE else end
        lowest, steps, pcs = at, bytearray(), bytearray()
        while at < end:
            first: cython.Py_ssize_t = at & 4095
            last: cython.Py_ssize_t = first + min(end - at, 4096 - (at & 4095))
            page = self.pages.get(at >> 12) or bytes(self.page_size)
            steps += page[_PAGE + 8 * first : _PAGE + 8 * last]
            pcs += page[14 * _PAGE + 4 * first : 14 * _PAGE + 4 * last]
            at += last - first
        return lowest, steps, pcs

    # Frames

    def _chain_from(self, slot):
        found = []
        while slot:
            found.append(_describe(self.frames, slot))
            slot = self.frames[slot].parent
        return found[::-1]

    def _switch(self, frame, thread):
        if self.top:
            # A coroutine has already loaded the next one's stack pointer.
            sp = cython.cast(object, self.sp) if thread != self.thread else None
            self.parked[self.frames[self.top].id] = self.top, self.thread, sp, self.pc
        if thread != self.thread:
            self.threads[self.thread] = self.frames[self.top].id, self.sp
            self.thread = thread
        if frame and frame not in self.parked:
            raise DamagedTrace(f"an event after step {self.step} is in a frame that is not running")
        self.top = self.parked.pop(frame)[0] if frame else 0
        return 0

    def _enter(self, row):
        cfa: uint64_t = self.rows.addr[row]
        function: uint64_t = self.rows.old[row]
        if cython.unlikely(function >= self.function_count):
            return _refuse(self.step, b"enters an unknown function")
        slot: int32_t = self.free
        if slot:
            self.free = self.frames[slot].next_free
        else:
            slot, self.used = self.used, self.used + 1
            if slot & (slot - 1) == 0:
                self._grow()
        frame: cython.pointer[Frame] = self.frames + slot
        parent: cython.pointer[Frame] = self.frames + self.top
        frame.via = self.rows.flag[row]
        # A tail call goes on with the call that it replaces, so that call's caller and depth stay.
        if frame.via != m.VIA_TAIL:
            frame.caller_pc = self.pc
            frame.caller_sp = self.sp if frame.via == m.VIA_SIGNAL else cfa
            frame.is_first = self.is_marked or not self.top
            if not self.has_marks and parent.cfa - cfa > _NEAR:
                frame.is_first |= self._has_left_stack(cfa, parent.cfa)
            frame.stack = self.next_stack if frame.is_first else parent.stack
            frame.root, frame.base = parent.root, parent.base
            if frame.is_first or cfa > parent.root:
                frame.root, frame.base = cfa, 0
            elif cfa > frame.base:
                frame.base = 0
        frame.id, frame.cfa, frame.step = self.rows.frame[row], cfa, self.step
        frame.parent, frame.function, frame.level = self.top, function, parent.level + 1
        frame.user = parent.user
        if self.is_user[function]:
            frame.user, frame.base = slot, frame.base or cfa
        self.top = self.slot = slot
        self.sp, self.is_marked = cfa - self.word, False
        self._read_registers(row)
        return 0

    def _has_left_stack(self, cfa, parent_cfa):
        return not [start for start, end in self.stacks if start < cfa <= parent_cfa <= end]

    def _grow(self):
        """Make room for twice the slots in use."""
        count: cython.Py_ssize_t = 2 * self.used
        self.frames = cython.cast(
            cython.pointer[Frame], _room(self.frame_storage, count * cython.sizeof(Frame))
        )
        self.notes = _room(self.note_storage, count * self.note_size)
        return 0

    def _leave(self, row):
        if cython.unlikely(not self.top):
            return _refuse(self.step, b"leaves no frame")
        frame: cython.pointer[Frame] = self.frames + self.top
        if self.rows.flag[row] == m.VIA_RET:
            self.sp = self.rows.addr[row]
        self._release(frame, ~cython.cast(uint64_t, 0))
        frame.next_free, self.free, self.top = self.free, self.top, frame.parent
        self._read_registers(row)
        return 0

    def _read_registers(self, row):
        """They are packed as `events.changed_slots` describes."""
        if self.rows.offsets[row] == self.rows.offsets[row + 1]:
            return
        packed = self.rows.payloads + self.rows.offsets[row]
        memcpy(cython.address(self.changed), packed, 8)
        mask: uint64_t = self.changed
        while mask:
            packed += 8
            memcpy(self.registers + m.lowest_bit(mask), packed, 8)
            mask &= mask - 1

    # Reservations

    def _move(self, sp):
        frame: cython.pointer[Frame] = self.frames + self.top
        if not self.top or not frame.cfa - _LARGEST_FRAME < sp <= frame.cfa or self.sp > frame.cfa:
            return 0
        self._release(frame, max(sp, self.sp))
        if sp >= self.sp:
            return 0
        index: int32_t = self.free_reservation
        if index:
            self.free_reservation = self.reserved[index].earlier
        else:
            index, self.reservations_used = self.reservations_used, self.reservations_used + 1
            if index & (index - 1) == 0:
                self._grow_reservations()
        taken: cython.pointer[Reservation] = self.reserved + index
        taken.pc, taken.step, taken.start, taken.end = self.pc, self.step, sp, self.sp
        taken.earlier, frame.reservation = frame.reservation, index
        # What a frame takes by lowering the stack pointer holds leftovers.
        while self.page_size > _PAGE and sp < self.sp:
            end: uint64_t = min((sp | 4095) + 1, self.sp)
            page: cython.pointer[uint8_t] = self._page(sp >> 12, False)
            if page:
                memset(_fresh_of(page) + (sp & 4095), 0, end - sp)
            sp = end
        return 0

    def _release(self, frame, sp):
        """Give back what lies below the stack pointer."""
        while frame.reservation:
            index: int32_t = frame.reservation
            taken: cython.pointer[Reservation] = self.reserved + index
            if sp < taken.end:
                taken.start = max(taken.start, sp)
                return
            frame.reservation, taken.earlier = taken.earlier, self.free_reservation
            self.free_reservation = index

    def _grow_reservations(self):
        size: cython.Py_ssize_t = 2 * self.reservations_used * cython.sizeof(Reservation)
        self.reserved = cython.cast(
            cython.pointer[Reservation], _room(self.reservation_storage, size)
        )
        return 0

    # Bytes

    def _write(self, address, size, value):
        at: uint64_t
        for at in range(address, address + size):
            page: cython.pointer[uint8_t] = self._page(at >> 12, True)
            page[at & 4095] = value & 255
            value >>= 8
            if self.page_size > _PAGE:
                _steps_of(page)[at & 4095] = self.step
                _functions_of(page)[at & 4095] = self.frames[self.top].function
                _fresh_of(page)[at & 4095] = True
                cython.cast(cython.pointer[uint32_t], page + 14 * _PAGE)[at & 4095] = self.pc
        return 0

    def _load_range(self, row):
        start: uint64_t = self.rows.addr[row]
        end: uint64_t = start + self.rows.value[row]
        if self.rows.kind[row] == m.STACK:
            self.stacks.append((start, end))
        elif self.rows.flag[row] == m.VIA_RESIZE:
            start = end - (self.rows.offsets[row + 1] - self.rows.offsets[row])
        if not self.page_size:
            return 0
        numbers = range(start >> 12, (end + 4095) >> 12)
        page: cython.pointer[uint8_t]
        for number in list(self.pages) if len(self.pages) < len(numbers) else numbers:
            if number in self.pages and number in numbers:
                low: uint64_t = max(start, number << 12)
                count: uint64_t = min(end, (number + 1) << 12) - low
                page = self._page(number, True)
                memset(page + (low & 4095), 0, count)
                if self.page_size > _PAGE:
                    memset(_steps_of(page) + (low & 4095), 0, 8 * count)
        last: uint32_t = self.rows.offsets[row + 1]
        offset: uint32_t
        for offset in range(self.rows.offsets[row], last):
            at: uint64_t = end - (last - offset)
            self._page(at >> 12, True)[at & 4095] = self.rows.payloads[offset]
        return 0

    def _page(self, number, create):
        """Without `create`, NULL for one that holds nothing."""
        if number == self.cached_numbers[number & 63] and self.cached_pages[number & 63]:
            return self.cached_pages[number & 63]
        return self._find_page(number, create)

    def _find_page(self, number, create):
        page: bytearray = self.pages.get(number)
        if page is None:
            if not create:
                return cython.NULL
            page = self.pages[number] = bytearray(self.page_size)
        self.cached_numbers[number & 63], self.cached_pages[number & 63] = number, page
        return self.cached_pages[number & 63]


@cython.cfunc
def _describe(frames: cython.pointer[Frame], slot: int32_t) -> tuple:
    frame: Frame = frames[slot]
    depth = cython.cast(object, frame.base - frame.cfa) if frame.base else None
    caller = frame.caller_pc, frame.caller_sp
    return frame.id, frame.function, frame.cfa, frame.via, frame.step, *caller, depth, slot


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def _refuse(step: uint64_t, problem: cython.p_const_char) -> cython.int:
    raise DamagedTrace(f"step {step} {problem.decode()}")


@cython.cfunc
def _room(storage: bytearray, size: cython.Py_ssize_t) -> cython.p_char:
    """The start of `storage`, which grows with zeros to `size` bytes."""
    storage.extend(bytes(size - len(storage)))
    return storage


@cython.cfunc
def _bytes_of(column: cython.const[uint8_t][::1]) -> cython.pointer[cython.const[uint8_t]]:
    return cython.address(column[0])


@cython.cfunc
def _halves_of(column: cython.const[uint32_t][::1]) -> cython.pointer[cython.const[uint32_t]]:
    return cython.address(column[0])


@cython.cfunc
def _words_of(column: cython.const[uint64_t][::1]) -> cython.pointer[cython.const[uint64_t]]:
    return cython.address(column[0])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _steps_of(page: cython.pointer[uint8_t]) -> cython.pointer[uint64_t]:
    return cython.cast(cython.pointer[uint64_t], page + _PAGE)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _functions_of(page: cython.pointer[uint8_t]) -> cython.pointer[int32_t]:
    return cython.cast(cython.pointer[int32_t], page + 9 * _PAGE)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fresh_of(page: cython.pointer[uint8_t]) -> cython.pointer[uint8_t]:
    return page + 13 * _PAGE


@cython.cfunc
@cython.exceptval(check=False)
def _is_among(pc: uint64_t, pcs: cython.pointer[uint64_t], count: int32_t) -> cython.bint:
    number: int32_t
    for number in range(count):  # noqa: SIM110
        if pcs[number] == pc:
            return True
    return False
