# cython: boundscheck=False, wraparound=False
"""Runs the events past a shadow of the machine: where each pointer came from, what is undefined."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.analysis.check import _accesses as accesses
from cython.cimports.tracer.analysis.check import _calls as calls
from cython.cimports.tracer.analysis.check import _host as host
from cython.cimports.tracer.analysis.check import _library as library
from cython.cimports.tracer.analysis.check import _memory as memory
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check import _pointers as pointers
from cython.cimports.tracer.analysis.check import _undefined as undefined
from cython.cimports.tracer.analysis.check._model import (
    Access,
    Cell,
    Form,
    Frame,
    Machine,
    Operation,
    Page,
)
from cython.cimports.tracer.record import _model as events

from tracer.trace.metadata import DamagedTrace


@cython.final
@cython.cclass
class Shadow:
    """See _machine.pyi."""

    m: cython.pointer[Machine]
    parked: dict
    spare: cython.pointer[Page]

    def __init__(self, arch, questioned):
        self.m = cython.cast(cython.pointer[Machine], calloc(1, cython.sizeof(Machine)))
        self.spare = cython.cast(cython.pointer[Page], calloc(1, cython.sizeof(Page)))
        if not self.m or not self.spare:
            raise MemoryError
        self.parked = {}
        m = self.m
        m.host, m.page = cython.cast(cython.p_void, questioned), self.spare
        m.word, m.mask, m.red_zone = arch.word, arch.mask, arch.red_zone
        m.slots = len(arch.callee_saved)
        for slot, register in enumerate(map(arch.registers.index, arch.callee_saved)):
            m.slot_of[register], m.register_of[slot] = slot, register
            m.callee_saved |= 1 << register

    def __dealloc__(self):
        free(self.spare)
        if self.m:
            _release(self.m)

    def feed(self, batch):
        kinds: cython.const[uint8_t][::1] = batch.kind
        flags: cython.const[uint8_t][::1] = batch.flag
        sizes: cython.const[uint8_t][::1] = batch.size
        threads: cython.const[uint32_t][::1] = batch.thread
        steps: cython.const[uint64_t][::1] = batch.step
        frames: cython.const[uint64_t][::1] = batch.frame
        pcs: cython.const[uint64_t][::1] = batch.pc
        addrs: cython.const[uint64_t][::1] = batch.addr
        values: cython.const[uint64_t][::1] = batch.value
        olds: cython.const[uint64_t][::1] = batch.old
        offsets: cython.const[uint32_t][::1] = batch.offsets
        payloads: cython.const[uint8_t][::1] = batch.payloads
        m = self.m
        row: cython.Py_ssize_t
        with cython.nogil:
            for row in range(kinds.shape[0]):
                kind: uint8_t = kinds[row]
                running: uint64_t = values[row] if kind == events.ENTER else frames[row]
                if running != (m.top.id if m.top else 0) or threads[row] != m.thread:
                    with cython.gil:
                        self._switch(running, threads[row])
                m.step = steps[row]
                payload = cython.address(payloads[offsets[row]])
                length: uint32_t = offsets[row + 1] - offsets[row]
                if kind == events.ENTER:
                    _retire(m, payload, length)
                    calls.enter(m, frames[row], addrs[row], olds[row], flags[row])
                elif kind == events.STACK:
                    memory.load_stack(m, addrs[row], addrs[row] + values[row], payload, length)
                    with cython.gil:
                        cython.cast(object, m.host).add_stack(addrs[row], values[row])
                elif not m.top:
                    continue
                elif kind == events.STEP:
                    _retire(m, payload, length)
                    _begin(m, pcs[row])
                elif kind == events.READ:
                    if m.operation and m.step == m.top.step:
                        _access(m, Access(addrs[row], values[row], values[row], sizes[row], 0), 0)
                elif kind == events.WRITE:
                    _access(
                        m, Access(addrs[row], olds[row], values[row], sizes[row], 1), flags[row]
                    )
                    if flags[row] == events.BY_PUSH:
                        m.registers[k.RSP] = addrs[row]
                elif kind in (events.SP, events.SWITCH):
                    m.registers[k.RSP] = addrs[row]
                elif kind == events.LEAVE:
                    if flags[row] != events.VIA_EXIT:
                        _retire(m, payload, length)
                    calls.leave(m, flags[row])
                if m.failed:
                    break
        if m.failed:
            raise cython.cast(object, m.host).failure

    def ending(self):
        m = self.m
        return host.suspicion(m, k.FAULT, cython.address(m.ending), m.ending_top, m.ending_sp)

    def count(self, pc: uint64_t, reason: uint8_t):
        operation: cython.pointer[Operation] = self.m.operations[pc % k.BUCKETS]
        while operation and operation.pc != pc:
            operation = operation.collision
        return operation.counts[reason] if operation and reason < k.REASONS else 0

    def read(self, address, size):
        addresses = range(address, address + size)
        return bytes([memory.cells_at(self.m, at & self.m.mask).value for at in addresses])

    def writer(self, address, since: uint32_t):
        cell: cython.pointer[Cell] = memory.cells_at(self.m, address & self.m.mask)
        return host.writer_of(self.m, cell.writer) if cell.stamp >= since else None

    @cython.cfunc
    @cython.exceptval(-1)
    def _switch(self, frame: uint64_t, thread: uint32_t) -> cython.int:
        m = self.m
        if m.top:
            _retire(m, cython.NULL, 0)
            self.parked[m.top.id] = cython.cast(uintptr_t, m.top)
        if frame and frame not in self.parked:
            raise DamagedTrace(f"an event after step {m.step} is in a frame that is not running")
        m.top = cython.cast(
            cython.pointer[Frame], cython.cast(uintptr_t, self.parked.pop(frame, 0))
        )
        m.thread, m.previous, m.pushed_origin, m.popped = thread, cython.NULL, 0, 0
        calls.forget_registers(m, k.EVERY_REGISTER)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _begin(m: cython.pointer[Machine], pc: uint64_t) -> cython.void:
    """A user instruction is about to run."""
    frame: cython.pointer[Frame] = m.top
    frame.sp, frame.bp, frame.step = m.registers[k.RSP], m.registers[k.RBP], m.step
    if m.jumping:
        library.land(m)
    last: cython.pointer[Operation] = frame.operation
    operation: cython.pointer[Operation] = last.successor if last else cython.NULL
    if not operation or operation.pc != pc:
        operation = host.operation_at(m, pc)
        if not operation:
            return
        if last:
            last.successor = operation
    m.operation = frame.operation = operation
    if not frame.body_sp and pc >= frame.function.traits.body:
        frame.body_sp = frame.sp
    form: cython.pointer[Form] = cython.address(operation.form)
    m.direct = m.in_frame = m.touched = m.executed = False
    m.through.kind = m.values[k.MEMORY].pointer.kind = k.NOTHING
    m.values[k.MEMORY].undefined = m.registers[k.MEMORY] = 0
    if form.access == k.EXPLICIT or form.action == k.ADDRESS:
        pointers.aim(m)
        if form.access and (m.values[form.base].undefined or m.values[form.index].undefined):
            undefined.use(m, m.values + form.base, m.values[form.base].undefined & m.mask)
            undefined.use(m, m.values + form.index, m.values[form.index].undefined & m.mask)
    if form.action == k.CALL:
        frame.last_call = operation
        calls.before_call(m)
    elif form.action == k.RETURN:
        calls.before_return(m)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _retire(
    m: cython.pointer[Machine], packed: cython.pointer[cython.const[uint8_t]], length: uint32_t
) -> cython.void:
    """Finish the running instruction, if any, and take in the registers that have changed."""
    operation: cython.pointer[Operation] = m.operation
    explained: uint64_t = 0
    if operation:
        explained = operation.form.writes
        _finish(m, cython.address(operation.form))
        m.previous, m.operation = operation, cython.NULL
    if length:
        changed: uint64_t = 0
        memcpy(cython.address(changed), packed, 8)
        changed &= 0xFFFF
        if changed & ~explained:
            calls.forget_registers(m, changed & ~explained)
        place: uint32_t = 0
        while changed:
            if changed & 1:
                packed += 8
                memcpy(m.registers + place, packed, 8)
            changed, place = changed >> 1, place + 1
    if m.unproven:
        m.unproven = False
        if m.registers[m.previous.form.target] != m.expected:
            m.values[m.previous.form.target].pointer.kind = k.NOTHING


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _finish(m: cython.pointer[Machine], form: cython.pointer[Form]) -> cython.void:
    frame: cython.pointer[Frame] = m.top
    target: uint64_t = cython.cast(uint64_t, 1) << form.target
    if form.sets_flags:
        m.values[k.FLAGS].undefined = 0
    if form.sets_sp:
        calls.before_setting_sp(m)
    elif not m.executed:
        accesses.execute(m)
    if form.access == k.EXPLICIT and not m.touched:
        accesses.off_stack(m)
    if form.writes & ~target:
        calls.forget_registers(m, form.writes & ~target)
    if form.action == k.DIVIDE:
        # Unoptimised gcc rounds alloca's size up by a division, two steps before it reserves it.
        m.block_size, m.divide_step = m.registers[k.RAX] - m.registers[form.source] + 1, frame.step
    elif form.action == k.ENTER_FRAME:
        frame.fp = frame.sp - m.word
    elif form.target == k.RBP and form.source == k.RSP and form.action == k.MOVE:
        by_hand: cython.bint = frame.function.traits.style == k.ASSEMBLY
        if by_hand or frame.saved_at[m.slot_of[k.RBP]] == frame.sp:
            frame.fp, m.values[k.RBP].pointer.kind = frame.sp, k.NOTHING
    if form.action != k.RETURN:
        m.popped = 0
    if form.action != k.CALL:
        m.unread = m.unread & ~form.reads | form.writes
    slot: uint32_t
    for slot in range(m.slots if form.writes & m.callee_saved else 0):
        # Blame the first change of a register that was not saved, and otherwise the last.
        changes: cython.bint = form.writes >> m.register_of[slot] & 1
        if changes and (frame.saved_at[slot] or not frame.changed_by[slot]):
            frame.changed_by[slot] = m.operation


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _access(m: cython.pointer[Machine], access: Access, by: uint8_t) -> cython.void:
    """An access that crosses a page is taken as two, so that its cells lie together."""
    room: uint32_t = k.PAGE - access.address % k.PAGE
    m.access = access
    m.access.size = min(access.size, room)
    if access.writes:
        accesses.on_write(m, by)
    else:
        accesses.on_read(m)
    if access.size > room:
        access.old, access.new = access.old >> 8 * room, access.new >> 8 * room
        access.address, access.size = access.address + room, access.size - room
        _access(m, access, by)


@cython.cfunc
@cython.exceptval(check=False)
def _release(m: cython.pointer[Machine]) -> cython.void:
    bucket: cython.int
    index: uint64_t
    for bucket in range(k.BUCKETS):
        while m.pages[bucket]:
            page: cython.pointer[Page] = m.pages[bucket]
            m.pages[bucket] = page.collision
            free(page)
        while m.operations[bucket]:
            operation: cython.pointer[Operation] = m.operations[bucket]
            m.operations[bucket] = operation.collision
            free(operation.site)
            free(operation)
    while m.made:
        frame: cython.pointer[Frame] = m.made
        m.made = frame.next_made
        free(frame.watches)
        free(frame)
    for index in range(m.function_room):
        free(m.functions[index])
    free(m.functions)
    free(m)
