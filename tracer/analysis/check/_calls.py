# cython: boundscheck=False, wraparound=False
"""Shadows the open frames, and checks the ABI at calls and returns. The types are in _calls.pxd."""

import cython
from cython.cimports.libc.stdint import UINT32_MAX, int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.tracer.analysis.check import _destroyed as destroyed
from cython.cimports.tracer.analysis.check import _library as library
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check import _undefined as undefined
from cython.cimports.tracer.analysis.check._callbacks import (
    allocate,
    close_frame,
    function_of,
    occurrence_of,
    report,
    report_now,
)
from cython.cimports.tracer.analysis.check._memory import cells_at, guard, peek
from cython.cimports.tracer.analysis.check._model import (
    Access,
    Cell,
    Form,
    Frame,
    Function,
    Occurrence,
    Pointer,
    Site,
    Variable,
    Watches,
)
from cython.cimports.tracer.analysis.check._pointers import settle, start_of
from cython.cimports.tracer.record._model import (
    VIA_CALL,
    VIA_RET,
    VIA_SIGNAL,
    VIA_START,
    VIA_TAIL,
    lowest_bit,
)
from cython.cimports.tracer.trace._replay import Replay

_SIGSEGV = cython.declare(uint64_t, 11)


def new_frame(m, shadow, slot):
    """A slot keeps its memory, so a pointer to a frame that has returned stays safe to test."""
    frame: cython.pointer[Frame] = shadow[0]
    if frame:
        made: cython.pointer[Frame] = frame.next_made
        watches: cython.pointer[Watches] = frame.watches
        memset(frame, 0, cython.sizeof(Frame))
        frame.next_made, frame.watches = made, watches
    else:
        frame = shadow[0] = cython.cast(cython.pointer[Frame], allocate(m, cython.sizeof(Frame)))
        if not frame:
            return False
        frame.next_made, m.made = m.made, frame
    frame.slot = slot
    return True


def enter(m, frame, id, cfa, index, via):
    parent: cython.pointer[Frame] = m.top
    function: cython.pointer[Function] = function_of(m, index)
    if not function:
        return
    interrupted_sp: uint64_t = cython.cast(Replay, m.replay).frames[frame.slot].caller_sp
    from_user: cython.bint = m.previous and via in (VIA_CALL, VIA_TAIL)
    m.clock += m.clock < UINT32_MAX
    frame.id, frame.cfa, frame.function, frame.via, frame.birth = id, cfa, function, via, m.clock
    frame.parent, frame.user = parent, frame if function.traits.user else cython.NULL
    frame.sp = frame.floor = m.registers[m.sp]
    frame.gap = (cfa + function.traits.aligned_from) & (function.traits.alignment - 1)
    if parent:
        frame.user, frame.lost = frame.user if frame.user else parent.user, parent.lost
        frame.continuous = via != VIA_SIGNAL and not parent.switched and cfa <= parent.cfa
        if frame.continuous:
            frame.floor = min(frame.floor, parent.floor)
    m.top = frame
    if via == VIA_SIGNAL and parent and library.argument(m, 0, cython.NULL) == _SIGSEGV:
        m.top = parent
        report_now(m, k.HANDLED_FAULT, cython.NULL, min(interrupted_sp, parent.sp))
        m.top = frame
    if function.traits.user:
        _enter_user(m, frame, from_user)
    elif from_user and frame.user:
        _enter_library(m, frame)
    elif function.traits.aborts and frame.user and frame.user.library:
        library.abort_call(m, frame.user)
    m.previous, m.pushed_origin, m.unread = cython.NULL, 0, 0
    if not function.traits.user:
        m.stale = 0


def before_exit(m):
    """The running thread ends, perhaps because its instruction faults."""
    if m.top and m.ended_at != m.step:
        m.ended_at, m.access = m.step, Access(m.address, 0, 0, 0, False)
        settle(cython.address(m.through))
        through = cython.address(m.through) if m.operation else cython.NULL
        report_now(m, k.END, through, m.registers[m.sp])


def leave(m, via):
    frame: cython.pointer[Frame] = m.top
    parent: cython.pointer[Frame] = frame.parent
    slot: uint32_t
    if frame.overrun:
        close_frame(
            m,
            frame,
            via == VIA_TAIL or (frame.operation and frame.operation.form.action == k.RETURN),
        )
    if frame.user == frame:
        if via in (VIA_RET, VIA_TAIL) and frame.parent and not (frame.damaged or frame.switched):
            _check_callee_saved(m, frame)
        guard(m, frame.cfa - m.word, False)
        for slot in range(cython.cast(uint32_t, k.SLOTS)):
            if frame.saved_at[slot]:
                guard(m, frame.saved_at[slot], False)
        if via == VIA_RET and parent:
            astray: cython.bint = parent.fp and parent.fp != m.registers[m.fp]
            diverted: cython.bint = frame.damaged and peek(m, frame.sp) != frame.return_address
            parent.lost |= diverted or (astray and not frame.switched)
    if via != VIA_TAIL:
        if via != VIA_RET or frame.via == VIA_SIGNAL:
            forget_registers(m, k.EVERY_REGISTER)
        elif parent and parent.library:
            forget_registers(m, k.EVERY_REGISTER & ~cython.cast(uint64_t, m.callee_saved))
            library.end_call(m, parent)
        if parent and frame.via != VIA_SIGNAL:
            has_called: cython.bint = parent.watches and parent.operation == parent.last_call
            if parent.function.traits.style != k.ASSEMBLY or not (has_called and parent.last_call):
                m.stale = 0
            elif via == VIA_RET and frame.function.traits.conventional and not parent.switched:
                callee = parent.library if parent.library else frame.function
                destroyed.compare_registers(m, parent, callee)
            parent.library = cython.NULL
        if frame.user != frame or via != VIA_RET:
            m.popped = 0
        m.previous = cython.NULL
    if parent and frame.continuous:
        parent.floor = min(parent.floor, frame.floor)
    m.top, m.operation, m.pushed_origin = parent, cython.NULL, 0
    if via != VIA_TAIL:
        m.unread = 0
    frame.id = 0


def forget_registers(m, places):
    m.stale &= ~places
    while places:
        place: uint32_t = lowest_bit(places)
        m.values[place].undefined, m.values[place].pointer.kind = 0, k.NOTHING
        places &= places - 1


def before_call(m):
    """One call, reached lower and lower in one frame, leaks."""
    frame: cython.pointer[Frame] = m.top
    if frame.function.traits.style == k.ASSEMBLY:
        destroyed.note_registers(m)
    site: cython.pointer[Site] = _site_of(m, m.operation)
    if not site:
        return
    again: cython.bint = site.frame == frame.id and site.allocations == frame.allocations
    lost: uint64_t = site.sp - frame.sp
    site.descents = site.descents + 1 if again and frame.sp < site.sp and not frame.switched else 0
    site.frame, site.sp, site.allocations = frame.id, frame.sp, frame.allocations
    if site.descents >= 2:
        frame.leak, frame.leak_start = m.operation, frame.sp
        frame.leak_end = frame.sp + site.descents * lost
        report_now(m, k.LEAK, cython.NULL, lost)


def before_return(m):
    frame: cython.pointer[Frame] = m.top
    result: uint8_t = frame.function.traits.result
    m.popped = m.operation.form.constant
    if m.values[result].undefined and m.unread >> result & 1:
        undefined.report_use(m, undefined.garbage_in(m, cython.address(m.values[result])))
    if frame.sp == frame.cfa - m.word or frame.switched or frame.via == VIA_START:
        return
    if frame.leak and not frame.leak.counts[k.LEAK]:
        frame.leak.counts[k.LEAK] = 1
    if not frame.damaged:
        target: uint64_t = peek(m, frame.sp)
        m.access = Access(frame.sp, target, target, m.word, False)
        report_now(m, k.UNBALANCED, cython.NULL, m.previous.pc if m.previous else 0)
    frame.lost = frame.damaged = True


def before_setting_sp(m):
    """The running instruction names the stack pointer as its target."""
    frame: cython.pointer[Frame] = m.top
    form: cython.pointer[Form] = cython.address(m.operation.form)
    plain: cython.bint = frame.function.traits.style == k.UNOPTIMIZED
    if form.source == k.CONSTANT and form.action in (k.ADD, k.SUB, k.AND):
        # Unoptimised code removes just what it pushed, so it never rises into its own locals.
        rises: cython.bint = form.action == k.ADD and frame.sp + form.constant > frame.body_sp
        if plain and frame.fp and m.popped and rises:
            seen: Occurrence = occurrence_of(m, cython.NULL)
            seen.operation = frame.last_call
            report(m, k.REMOVED_TWICE, cython.address(seen), m.popped)
            frame.lost = True
    elif form.action in (k.ADD, k.SUB):
        frame.allocations += 1
        m.block_reserved |= plain and form.action == k.SUB and m.block_frame == frame.id
    elif not m.in_frame or form.action != k.ADDRESS:
        source: cython.pointer[Pointer] = cython.address(m.values[form.source].pointer)
        if form.action == k.ADDRESS:
            source = cython.address(m.through)
        if source.kind >= k.LOOSE and source.id == frame.id:
            frame.allocations += 1
        elif form.source != m.fp:
            frame.switched = True
            frame.lost |= frame.damaged


def _enter_user(m, frame, from_user):
    frame.assigned = m.passed
    slot: uint32_t
    for slot in range(m.slots):
        frame.at_entry[slot] = m.registers[m.register_of[slot]]
    if frame.via != VIA_START:
        frame.return_address = peek(m, frame.sp)
        guard(m, frame.sp, True)
    if not from_user:
        forget_registers(m, k.EVERY_REGISTER)
        if m.thread and not (frame.parent and frame.parent.user):
            library.start_thread(m)
    elif m.pushed_origin:
        # Passing a scalar on the stack is a use, as it is when the callee spills a register.
        entry: int32_t
        for entry in range(frame.function.variable_count):
            variable: cython.pointer[Variable] = frame.function.variables + entry
            if variable.parameter and variable.scalar and not variable.realigned:
                cell: cython.pointer[Cell] = cells_at(m, start_of(frame, variable))
                if variable.offset >= 0 and cell.undefined == 255:
                    undefined.assign(m, undefined.origin_of(m, cell.origin), variable)


def _enter_library(m, frame):
    if frame.function.traits.any_alignment:
        return
    site: cython.pointer[Site] = _site_of(m, m.previous)
    if site:
        library.begin_call(m, frame.user, site)
    if frame.cfa % m.call_alignment:
        m.access = Access(frame.cfa, 0, 0, 0, False)
        report_now(m, k.MISALIGNED, cython.NULL, 0)


def _check_callee_saved(m, frame):
    """A register that only a callee changed has been reported there."""
    slot: uint32_t
    for slot in range(m.slots):
        value: uint64_t = m.registers[m.register_of[slot]]
        if frame.changed_by[slot] and value != frame.at_entry[slot]:
            m.access = Access(0, frame.at_entry[slot], value, m.word, True)
            seen: Occurrence = occurrence_of(m, cython.NULL)
            seen.operation = frame.changed_by[slot]
            report(m, k.CLOBBERED, cython.address(seen), m.register_of[slot])


def _site_of(m, operation):
    if not operation.site:
        operation.site = cython.cast(cython.pointer[Site], allocate(m, cython.sizeof(Site)))
    return operation.site
