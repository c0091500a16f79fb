# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Applies events in order, to know the frames, registers and stack bytes at any point."""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tracer.record import _model as m

from tracer.trace.metadata import DamagedTrace

Open = cython.struct(
    id=uint64_t,
    cfa=uint64_t,
    step=uint64_t,
    pc=uint64_t,
    caller_sp=uint64_t,
    parent=int32_t,  # also links the free slots
    user=int32_t,
    function=int32_t,
    depth=int32_t,
    via=int32_t,
)

# With writers, a page's 4096 bytes are followed by the step that wrote each, the function that
# did, and whether the byte has stayed allocated since.
_PAGE = cython.declare(cython.Py_ssize_t, 4096)
# A stack pointer that drops by more than this has gone to another stack.
_LARGEST_FRAME = cython.declare(uint64_t, 1 << 26)
_ADDRESS_MASK = cython.declare(object, (1 << 64) - 1)


@cython.final
@cython.cclass
class Columns:
    batch: object
    kinds: cython.const[uint8_t][::1]
    flags: cython.const[uint8_t][::1]
    sizes: cython.const[uint8_t][::1]
    threads: cython.const[uint32_t][::1]
    steps: cython.const[uint64_t][::1]
    frames: cython.const[uint64_t][::1]
    pcs: cython.const[uint64_t][::1]
    addrs: cython.const[uint64_t][::1]
    values: cython.const[uint64_t][::1]
    olds: cython.const[uint64_t][::1]
    offsets: cython.const[uint32_t][::1]
    payloads: cython.const[uint8_t][::1]

    def __init__(self, batch):
        self.batch, self.kinds, self.flags, self.sizes = batch, batch.kind, batch.flag, batch.size
        self.threads, self.steps, self.frames = batch.thread, batch.step, batch.frame
        self.pcs, self.addrs, self.values, self.olds = batch.pc, batch.addr, batch.value, batch.old
        self.offsets, self.payloads = batch.offsets, batch.payloads


@cython.cclass
class Replayer:
    """Slot 0 stands for no frame. See _replay.pyi for the methods."""

    functions: object
    is_user: bytes
    word: uint64_t
    storage: bytearray
    slots: cython.pointer[Open]
    used: int32_t
    free: int32_t
    top: int32_t
    parked: dict
    threads: dict
    pages: dict
    page_size: cython.Py_ssize_t
    cached_number: uint64_t
    cached_page: cython.pointer[uint8_t]
    values: uint64_t[36]
    thread = cython.declare(uint32_t, visibility="readonly")
    sp = cython.declare(uint64_t, visibility="readonly")
    pc = cython.declare(uint64_t, visibility="readonly")
    step = cython.declare(uint64_t, visibility="readonly")
    stacks = cython.declare(list, visibility="readonly")

    def __init__(self, word, functions, memory, writers):
        self.word, self.functions, self.is_user = word, functions, b""
        self.storage = bytearray(256 * cython.sizeof(Open))
        self.slots = cython.cast(cython.pointer[Open], cython.cast(cython.p_char, self.storage))
        self.slots[0].function = self.slots[0].depth = -1
        self.used = 1
        self.parked, self.threads, self.pages, self.stacks = {}, {}, {}, []
        self.page_size = 14 * _PAGE if writers else _PAGE if memory else 0

    def advance(self, batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t, context=None):
        columns: Columns = batch if isinstance(batch, Columns) else Columns(batch)
        notes: Context = context
        if len(self.is_user) < len(self.functions):
            self.is_user += bytes([f.user for f in self.functions[len(self.is_user) :]])
        row: cython.Py_ssize_t
        for row in range(max(start, 0), min(stop, columns.kinds.shape[0])):
            kind: uint8_t = columns.kinds[row]
            running: uint64_t = columns.values[row] if kind == m.ENTER else columns.frames[row]
            if running != self.slots[self.top].id or columns.threads[row] != self.thread:
                self._switch(running, columns.threads[row])
            self.step, self.pc = columns.steps[row], columns.pcs[row]
            if kind == m.WRITE:
                if columns.flags[row] == m.BY_PUSH:
                    self.sp = columns.addrs[row]
                if self.page_size:
                    self._write(columns.addrs[row], columns.sizes[row], columns.values[row])
            elif kind in (m.SP, m.SWITCH):
                if kind == m.SP and self.page_size > _PAGE:
                    self._reserve(columns.addrs[row])
                self.sp = columns.addrs[row]
            elif kind == m.ENTER:
                self._enter(
                    columns.frames[row], columns.addrs[row], columns.olds[row], columns.flags[row]
                )
            elif kind == m.STACK:
                self._load(
                    columns.addrs[row], columns.values[row], bytes(columns.batch.payload(row))
                )
            elif kind == m.LEAVE and columns.flags[row] == m.VIA_RET:
                self.sp = columns.addrs[row]
            if (
                kind in (m.ENTER, m.LEAVE, m.STEP)
                and columns.offsets[row] != columns.offsets[row + 1]
            ):
                self._set_registers(cython.address(columns.payloads[columns.offsets[row]]))
            if notes is not None:
                notes.set(row, self.slots, self.top, self.sp)
            if kind == m.LEAVE:
                self._leave()

    def chain(self, thread):
        slot: int32_t = self.top
        if thread != self.thread:
            slot = self.parked.get(self.threads.get(thread, (0, 0))[0], 0)
        return self._from(slot)

    def running(self):
        return [_describe(self.slots + self.top)] if self.top else []

    def waiting_chains(self):
        return [self._from(slot) for slot in self.parked.values()]

    def thread_sps(self):
        return {thread: sp for thread, (_, sp) in self.threads.items()} | {self.thread: self.sp}

    def slot(self, number: cython.uint):
        return self.values[number] if number < m.REGISTER_SLOTS else 0

    def read(self, address, size: cython.Py_ssize_t):
        data = bytearray(max(size, 0))
        out: cython.p_char = data
        at: uint64_t = address & _ADDRESS_MASK
        while size > 0:
            count: cython.Py_ssize_t = min(size, _PAGE - cython.cast(cython.int, at & 4095))
            page: cython.pointer[uint8_t] = self._known_page(at >> 12)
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
            page: cython.pointer[uint8_t] = self._known_page(at >> 12)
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
                page = self._known_page(at >> 12)
            if page:
                cells[index] = _fresh_of(page)[at & 4095] and _steps_of(page)[at & 4095] >= step
        return bytes(marks)

    @cython.cfunc
    def _from(self, slot: int32_t) -> list:
        found = []
        while slot:
            found.append(_describe(self.slots + slot))
            slot = self.slots[slot].parent
        return found[::-1]

    @cython.cfunc
    @cython.exceptval(-1)
    def _switch(self, frame: uint64_t, thread: uint32_t) -> cython.int:
        if self.top:
            self.parked[self.slots[self.top].id] = self.top
        if thread != self.thread:
            self.threads[self.thread] = self.slots[self.top].id, self.sp
            self.thread = thread
        if frame and frame not in self.parked:
            raise DamagedTrace(f"an event after step {self.step} is in a frame that is not running")
        self.top = self.parked.pop(frame, 0)
        return 0

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def _enter(self, id: uint64_t, cfa: uint64_t, function: uint64_t, via: uint8_t) -> cython.int:
        slot: int32_t = self.free
        if slot:
            self.free = self.slots[slot].parent
        else:
            slot, self.used = self.used, self.used + 1
            if slot * cython.sizeof(Open) == cython.cast(cython.size_t, len(self.storage)):
                self.storage.extend(bytes(len(self.storage)))
                start: cython.p_char = self.storage
                self.slots = cython.cast(cython.pointer[Open], start)
        parent: Open = self.slots[self.top]
        user: int32_t = slot if self.is_user[function] else parent.user
        # A tail call takes the slot of the frame that it replaces, and that frame's caller.
        pc: uint64_t = self.slots[slot].pc if via == m.VIA_TAIL else self.pc
        sp: uint64_t = self.slots[slot].caller_sp if via == m.VIA_TAIL else cfa
        if via == m.VIA_SIGNAL:
            sp = self.sp
        self.slots[slot] = Open(
            id, cfa, self.step, pc, sp, self.top, user, function, parent.depth + 1, via
        )
        self.top, self.sp = slot, cfa - self.word
        return 0

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def _leave(self) -> cython.int:
        slot: int32_t = self.top
        if not slot:
            raise DamagedTrace(f"step {self.step} leaves no frame")
        self.top = self.slots[slot].parent
        self.slots[slot].parent, self.free = self.free, slot
        return 0

    @cython.cfunc
    @cython.final
    @cython.exceptval(check=False)
    def _set_registers(self, packed: cython.pointer[cython.const[uint8_t]]) -> cython.void:
        mask: uint64_t = 0
        memcpy(cython.address(mask), packed, 8)
        slot: cython.int = 0
        while mask:
            if mask & 1:
                packed += 8
                memcpy(cython.address(self.values[slot]), packed, 8)
            mask, slot = mask >> 1, slot + 1

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def _write(self, address: uint64_t, size: cython.int, value: uint64_t) -> cython.int:
        at: uint64_t
        for at in range(address, address + size):
            page: cython.pointer[uint8_t] = self._page(at >> 12)
            page[at & 4095] = value & 255
            value >>= 8
            if self.page_size > _PAGE:
                _steps_of(page)[at & 4095] = self.step
                _functions_of(page)[at & 4095] = self.slots[self.top].function
                _fresh_of(page)[at & 4095] = True
        return 0

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def _reserve(self, sp: uint64_t) -> cython.int:
        """What a frame takes by lowering the stack pointer holds leftovers."""
        if self.sp > self.slots[self.top].cfa or self.sp - sp > _LARGEST_FRAME:
            return 0
        while sp < self.sp:
            end: uint64_t = min((sp | 4095) + 1, self.sp)
            page: cython.pointer[uint8_t] = self._known_page(sp >> 12)
            if page:
                memset(_fresh_of(page) + (sp & 4095), 0, end - sp)
            sp = end
        return 0

    @cython.cfunc
    def _load(self, start: uint64_t, length: uint64_t, held: bytes):
        self.stacks.append((start, start + length))
        if not self.page_size:
            return
        end: uint64_t = start + length
        numbers = range(start >> 12, (end + 4095) >> 12)
        page: cython.pointer[uint8_t]
        for number in list(self.pages) if len(self.pages) < len(numbers) else numbers:
            if number in self.pages and number in numbers:
                low: uint64_t = max(start, number << 12)
                count: uint64_t = min(end, (number + 1) << 12) - low
                page = self._page(number)
                memset(page + (low & 4095), 0, count)
                if self.page_size > _PAGE:
                    memset(_steps_of(page) + (low & 4095), 0, 8 * count)
        byte: uint8_t
        at: uint64_t = end - len(held)
        for byte in held:
            self._page(at >> 12)[at & 4095] = byte
            at += 1

    @cython.cfunc
    @cython.final
    @cython.inline
    def _page(self, number: uint64_t) -> cython.pointer[uint8_t]:
        if number != self.cached_number or not self.cached_page:
            page: bytearray = self.pages.get(number)
            if page is None:
                page = self.pages[number] = bytearray(self.page_size)
            self.cached_number, self.cached_page = number, page
        return self.cached_page

    @cython.cfunc
    @cython.final
    @cython.inline
    def _known_page(self, number: uint64_t) -> cython.pointer[uint8_t]:
        """NULL for one that holds nothing."""
        if number == self.cached_number and self.cached_page:
            return self.cached_page
        return self._page(number) if number in self.pages else cython.NULL


@cython.final
@cython.cclass
class Context:
    slots: int32_t[::1]
    functions: int32_t[::1]
    depths: int32_t[::1]
    cfas: uint64_t[::1]
    sps: uint64_t[::1]
    user_frames: uint64_t[::1]
    user_functions: int32_t[::1]
    user_cfas: uint64_t[::1]

    def __init__(self, columns):
        self.slots, self.functions, self.depths = columns.slot, columns.function, columns.depth
        self.cfas, self.sps, self.user_frames = columns.cfa, columns.sp, columns.user_frame
        self.user_functions, self.user_cfas = columns.user_function, columns.user_cfa

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def set(
        self, row: cython.Py_ssize_t, slots: cython.pointer[Open], top: int32_t, sp: uint64_t
    ) -> cython.void:
        frame: cython.pointer[Open] = slots + top
        user: cython.pointer[Open] = slots + frame.user
        self.slots[row], self.functions[row], self.depths[row] = top, frame.function, frame.depth
        self.cfas[row], self.sps[row], self.user_frames[row] = frame.cfa, sp, user.id
        self.user_functions[row], self.user_cfas[row] = user.function, user.cfa


@cython.cfunc
def _describe(frame: cython.pointer[Open]) -> tuple:
    return frame.id, frame.function, frame.cfa, frame.via, frame.step, frame.pc, frame.caller_sp


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _steps_of(page: cython.pointer[uint8_t]) -> cython.pointer[uint64_t]:
    return cython.cast(cython.pointer[uint64_t], page + _PAGE)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _functions_of(page: cython.pointer[uint8_t]) -> cython.pointer[int32_t]:
    return cython.cast(cython.pointer[int32_t], page + 9 * _PAGE)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _fresh_of(page: cython.pointer[uint8_t]) -> cython.pointer[uint8_t]:
    return page + 13 * _PAGE
