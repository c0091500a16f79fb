# cython: boundscheck=False, wraparound=False
"""Runs the events past a shadow of the machine: where each pointer came from, what is undefined."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.analysis.check import _accesses as accesses
from cython.cimports.tracer.analysis.check import _callbacks as callbacks
from cython.cimports.tracer.analysis.check import _calls as calls
from cython.cimports.tracer.analysis.check import _destroyed as destroyed
from cython.cimports.tracer.analysis.check import _forks as forks
from cython.cimports.tracer.analysis.check import _library as library
from cython.cimports.tracer.analysis.check import _memory as memory
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check import _pointers as pointers
from cython.cimports.tracer.analysis.check import _undefined as undefined
from cython.cimports.tracer.analysis.check._machine import prefetch
from cython.cimports.tracer.analysis.check._model import (
    Cell,
    Form,
    Frame,
    Machine,
    Operation,
    Page,
    Value,
)
from cython.cimports.tracer.record import _model as events
from cython.cimports.tracer.trace._replay import Replay

NOTE_SIZE = cython.sizeof(cython.p_void)
_AHEAD = cython.declare(cython.Py_ssize_t, 64)


@cython.final
@cython.cclass
class Shadow:
    """See _machine.pyi."""

    m: cython.pointer[Machine]
    replay: Replay
    spare: cython.pointer[Page]
    heirs: dict  # after a fork, the copies of frames that the replay has yet to open
    lacks_registers: cython.bint

    def __init__(self, target, replay: Replay, check):
        self.m = cython.cast(cython.pointer[Machine], calloc(1, cython.sizeof(Machine)))
        self.spare = cython.cast(cython.pointer[Page], calloc(1, cython.sizeof(Page)))
        if not self.m or not self.spare:
            raise MemoryError
        m, arch, convention, place = self.m, target.arch, target.conventions()[0], check.places
        self.replay, m.replay = replay, cython.cast(cython.p_void, replay)
        m.check, m.page = cython.cast(cython.p_void, check), self.spare
        m.word, m.mask, m.red_zone = arch.word, arch.mask, arch.red_zone
        m.sp, m.fp, m.result = place[arch.sp], place[arch.fp], place[target.result_registers[0]]
        m.call_alignment, m.integer_arguments = target.call_alignment, len(convention.integers)
        for position, name in enumerate(convention.integers + convention.vectors):
            m.arguments[position], m.register_arguments = place[name], position + 1
        for slot, name in enumerate(arch.callee_saved):
            m.slot_of[place[name]], m.register_of[slot], m.slots = slot, place[name], slot + 1
            m.callee_saved |= 1 << place[name]
        m.passed = sum([1 << place[name] for name in convention.integers])
        m.caller_saved = (1 << len(arch.registers)) - 1 - m.callee_saved
        m.caller_saved &= ~(1 << m.sp | 1 << m.result)

    def __dealloc__(self):
        free(self.spare)
        if self.m:
            _release(self.m)

    def inherit(self, parent, inherited):
        ids = {original: copy for copy, original in inherited.items()}
        self.heirs, self.lacks_registers = (
            forks.copy(cython.cast(Shadow, parent).m, self.m, ids),
            True,
        )

    def take_over(self, other):
        forks.hand_over(cython.cast(Shadow, other).m, self.m)

    def give_back(self, parent):
        forks.give_back(self.m, cython.cast(Shadow, parent).m)

    def advance(self, batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t):
        m = self.m
        replay: Replay = self.replay
        row: cython.Py_ssize_t
        stop = min(stop, replay.load(batch))
        while self.lacks_registers and start < stop and not m.failed:
            if replay.rows.kind[start] < events.STORE:
                self._apply_after_fork(start)
            start += 1
        with cython.nogil:
            for row in range(start, start if m.failed else stop):
                if not row % 8:
                    _prefetch(replay, row)
                # A stored trace has the heap and the globals too, and must give the same findings.
                if replay.rows.kind[row] < events.STORE and not _apply_plainly(m, replay, row):
                    _apply(m, replay, row)
                if m.failed:
                    break
        if m.failed:
            raise cython.cast(object, m.check).failure

    @cython.cfunc
    def _apply_after_fork(self, row: cython.Py_ssize_t):
        """A child's first events restate its stacks, frames and registers, and change nothing."""
        m, rows = self.m, cython.address(self.replay.rows)
        kind: uint8_t = rows.kind[row]
        is_inherited: cython.bint = kind == events.ENTER and rows.frame[row] in self.heirs
        if is_inherited or (kind == events.STACK and self.heirs):
            self.replay.apply(row)
            m.thread = self.replay.thread
            if is_inherited:
                address: uintptr_t = self.heirs.pop(rows.frame[row])
                m.top = cython.cast(cython.pointer[Frame], address)
                m.top.slot = self.replay.slot
                cython.cast(cython.pointer[cython.p_void], self.replay.notes)[m.top.slot] = m.top
            return
        has_registers: cython.bint = kind in (events.STEP, events.ENTER, events.LEAVE)
        if not has_registers or rows.offsets[row] == rows.offsets[row + 1]:
            _apply(m, self.replay, row)
            return
        numbers = cython.declare(uint64_t[16])
        values = cython.declare(Value[16])
        place: uint32_t
        for place in range(16):
            numbers[place], values[place] = m.registers[place], m.values[place]
            m.registers[place] = 0
        _apply(m, self.replay, row)
        for place in range(16):
            if m.callee_saved >> place & 1 and m.registers[place] == numbers[place]:
                m.values[place] = values[place]
        self.lacks_registers = False

    def overflow(self):
        m = self.m
        seen = callbacks.occurrence_of(m, cython.NULL)
        if seen.frame:
            m.top.lost = seen.frame.lost = True
        return callbacks.bug_of(m, k.OVERFLOW, cython.address(seen), m.top, self.replay.sp)

    def count(self, pc: uint64_t, reason: uint8_t):
        operation: cython.pointer[Operation] = self.m.operations[pc % k.BUCKETS]
        while operation and operation.pc != pc:
            operation = operation.collision
        return operation.counts[reason] if operation and reason < k.REASONS else 0

    def writer(self, address, since: uint32_t):
        cell: cython.pointer[Cell] = memory.cells_at(self.m, address & self.m.mask)
        return callbacks.writer_of(self.m, cell.writer) if cell.stamp >= since else None


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prefetch(replay: Replay, row: cython.Py_ssize_t) -> cython.void:
    """Another core wrote the columns, and the processor foresees only the busiest."""
    rows = cython.address(replay.rows)
    ahead: cython.Py_ssize_t = row + _AHEAD
    prefetch(rows.step + ahead)
    prefetch(rows.frame + ahead)
    prefetch(rows.pc + ahead)
    prefetch(rows.addr + ahead)
    prefetch(rows.value + ahead)
    prefetch(rows.old + ahead)
    prefetch(rows.thread + ahead)
    prefetch(rows.offsets + ahead)
    prefetch(rows.kind + ahead + _AHEAD)
    prefetch(rows.flag + ahead + _AHEAD)
    prefetch(rows.size + ahead + _AHEAD)
    prefetch(rows.payloads + rows.offsets[row] + 8 * _AHEAD)
    prefetch(rows.payloads + rows.offsets[row] + 8 * _AHEAD + 64)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _apply_plainly(
    m: cython.pointer[Machine], replay: Replay, row: cython.Py_ssize_t
) -> cython.bint:
    """Take a step or a read of the running frame, which are most rows, past the replay's search."""
    rows = cython.address(replay.rows)
    kind: uint8_t = rows.kind[row]
    if kind < events.STEP or not m.top:
        return False
    if rows.frame[row] != replay.frames[replay.top].id or rows.thread[row] != m.thread:
        return False
    m.step = rows.step[row]
    if kind == events.READ:
        _read(m, rows.addr[row], rows.value[row], rows.size[row])
        return True
    if m.operation:
        _finish(m, cython.address(m.operation.form))
    replay.step, replay.pc, m.registers[m.sp] = m.step, rows.pc[row], replay.sp
    changed: uint64_t = 0
    if rows.offsets[row] != rows.offsets[row + 1]:
        packed = rows.payloads + rows.offsets[row]
        memcpy(cython.address(changed), packed, 8)
        rest: uint64_t = changed
        while rest:
            packed += 8
            memcpy(replay.registers + events.lowest_bit(rest), packed, 8)
            rest &= rest - 1
    _take_registers(m, replay.registers, changed & 0xFFFF)
    _begin(m, replay.pc)
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read(
    m: cython.pointer[Machine], address: uint64_t, value: uint64_t, size: uint32_t
) -> cython.void:
    """What a library reads is judged by its arguments."""
    if m.operation and m.step == m.top.step:
        _access(m, address, value, value, size, False, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _apply(m: cython.pointer[Machine], replay: Replay, row: cython.Py_ssize_t) -> cython.int:
    rows = cython.address(replay.rows)
    kind: uint8_t = rows.kind[row]
    flag: uint8_t = rows.flag[row]
    running: uint64_t = rows.value[row] if kind == events.ENTER else rows.frame[row]
    switches: cython.bint = running != replay.frames[replay.top].id or rows.thread[row] != m.thread
    m.step = rows.step[row]
    if kind == events.LEAVE and flag == events.VIA_EXIT and not switches:
        calls.before_exit(m)
    elif m.operation and (switches or kind in (events.STEP, events.ENTER, events.LEAVE)):
        _finish(m, cython.address(m.operation.form))
    replay.apply(row)
    # The replay keeps a pointer to the shadow of each of its frames.
    shadows = cython.cast(cython.pointer[cython.pointer[Frame]], replay.notes)
    if switches:
        m.top = shadows[replay.frames[replay.slot].parent if kind == events.ENTER else replay.slot]
        m.thread, m.pushed_origin, m.popped, m.unproven = replay.thread, 0, 0, False
        m.operation = m.previous = cython.NULL
        calls.forget_registers(m, k.EVERY_REGISTER)
    m.registers[m.sp] = replay.sp
    if kind in (events.STEP, events.ENTER, events.LEAVE):
        _take_registers(m, replay.registers, replay.changed & 0xFFFF)
    address: uint64_t = rows.addr[row]
    if kind == events.ENTER:
        if calls.new_frame(m, shadows + replay.slot, replay.slot):
            calls.enter(m, shadows[replay.slot], rows.frame[row], address, rows.old[row], flag)
    elif kind == events.STACK:
        held: uint32_t = rows.offsets[row + 1] - rows.offsets[row]
        memory.reset_stack(m, address, address + rows.value[row], held)
    elif not m.top:
        return 0
    elif kind == events.STEP:
        _begin(m, rows.pc[row])
    elif kind == events.READ:
        _read(m, address, rows.value[row], rows.size[row])
    elif kind == events.WRITE:
        _access(m, address, rows.old[row], rows.value[row], rows.size[row], True, flag)
    elif kind == events.LEAVE:
        calls.leave(m, flag)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _begin(m: cython.pointer[Machine], pc: uint64_t) -> cython.void:
    """A user instruction is about to run."""
    frame: cython.pointer[Frame] = m.top
    frame.sp, frame.step = m.registers[m.sp], m.step
    if m.jumping:
        library.land(m)
    last: cython.pointer[Operation] = frame.operation
    operation: cython.pointer[Operation] = last.successor if last else cython.NULL
    if not operation or operation.pc != pc:
        operation = callbacks.operation_at(m, pc)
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
    # A push may only save the register, or make room.
    if form.reads & m.stale and not form.pushes:
        destroyed.use_register(m, events.lowest_bit(form.reads & m.stale))
    if form.is_plain:
        return
    if frame.red_end and (form.pushes or form.action == k.CALL) and not frame.switched:
        destroyed.expose_red_zone(m)
    if form.action == k.CALL:
        frame.last_call = operation
        calls.before_call(m)
    elif form.action == k.RETURN:
        calls.before_return(m)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _take_registers(
    m: cython.pointer[Machine], registers: cython.pointer[uint64_t], changed: uint64_t
) -> cython.void:
    """The running instruction, if any, is over. Nothing is known of what it does not explain."""
    unexplained: uint64_t = changed
    if m.operation:
        unexplained &= ~m.operation.form.writes
        m.previous, m.operation = m.operation, cython.NULL
    if unexplained:
        calls.forget_registers(m, unexplained)
    while changed:
        m.registers[events.lowest_bit(changed)] = registers[events.lowest_bit(changed)]
        changed &= changed - 1
    if m.unproven:
        m.unproven = False
        if m.registers[m.previous.form.target] != m.expected:
            m.values[m.previous.form.target].pointer.kind = k.NOTHING


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _finish(m: cython.pointer[Machine], form: cython.pointer[Form]) -> cython.void:
    """Apply what is left of the running instruction, while the registers are those before it."""
    frame: cython.pointer[Frame] = m.top
    if form.sets_flags:
        m.values[k.FLAGS].undefined = 0
    if form.sets_sp:
        calls.before_setting_sp(m)
    elif not m.executed and _may_mark(m, form):
        accesses.execute(m)
    if form.access == k.EXPLICIT and not m.touched:
        accesses.off_stack(m)
    m.stale &= ~form.writes
    frame.assigned |= form.writes
    if form.is_plain:
        m.popped, m.unread = 0, m.unread & ~form.reads | form.writes
    else:
        _finish_rare(m, frame, form)
    saved: uint64_t = form.writes & m.callee_saved
    while saved:
        # Blame the first change of a register that was not saved, and otherwise the last.
        slot: uint32_t = m.slot_of[events.lowest_bit(saved)]
        if frame.saved_at[slot] or not frame.changed_by[slot]:
            frame.changed_by[slot] = m.operation
        saved &= saved - 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _may_mark(m: cython.pointer[Machine], form: cython.pointer[Form]) -> cython.bint:
    """Most instructions work on defined numbers, and give one."""
    target: cython.pointer[Value] = m.values + form.target
    source: cython.pointer[Value] = m.values + form.source
    marks: uint64_t = (
        target.undefined | source.undefined | target.pointer.kind | source.pointer.kind
    )
    is_elsewhere: cython.bint = form.source == k.MEMORY and not m.touched
    return marks | m.operation.meaning.kind or is_elsewhere or not form.needs_marks


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _finish_rare(
    m: cython.pointer[Machine], frame: cython.pointer[Frame], form: cython.pointer[Form]
) -> cython.void:
    others: uint64_t = form.writes & ~(cython.cast(uint64_t, 1) << form.target)
    if others:
        calls.forget_registers(m, others)
    if form.action == k.DIVIDE:
        # Unoptimised gcc rounds the size of what it allocates up by a division.
        m.block_size = m.registers[form.target] - m.registers[form.source] + 1
        m.block_frame, m.block_reserved = frame.id, False
    elif form.sets_fp:
        top: uint64_t = frame.sp - m.word * form.pushes
        if frame.function.traits.style == k.ASSEMBLY or frame.saved_at[m.slot_of[m.fp]] == top:
            frame.fp, m.values[m.fp].pointer.kind = top, k.NOTHING
    if form.action != k.RETURN:
        m.popped = 0
    if form.action != k.CALL:
        m.unread = m.unread & ~form.reads | form.writes


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _access(
    m: cython.pointer[Machine],
    address: uint64_t,
    old: uint64_t,
    new: uint64_t,
    size: uint32_t,
    writes: cython.bint,
    by: uint8_t,
) -> cython.void:
    """An access that crosses a page is taken as two, so that its cells lie together."""
    while True:
        part: uint32_t = min(size, cython.cast(uint32_t, k.PAGE - address % k.PAGE))
        m.access.address, m.access.old, m.access.new = address, old, new
        m.access.size, m.access.writes = part, writes
        if writes:
            accesses.on_write(m, by)
        else:
            accesses.on_read(m)
        if part == size:
            return
        address, old, new, size = address + part, old >> 8 * part, new >> 8 * part, size - part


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
