# cython: boundscheck=False, wraparound=False
"""Keeps the open frames, from calls, returns, jumps and the stack pointer alone.

The C signatures of the public functions are in _frames.pxd.
"""

import cython
from cython.cimports.libc.stdint import uint64_t, uintptr_t
from cython.cimports.libc.stdlib import malloc
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.record._log import ask, attach_registers, emit
from cython.cimports.tracer.record._model import Calls, Frame, Function, Segment, Stack

# i386 may restore a stack pointer that still has arguments pushed, up to about this many bytes.
PENDING_ARGUMENTS = cython.declare(uint64_t, 256)


def enter(calls, target, via, sp, return_address):
    """Open a frame at `target`, whose return address is at `sp`; 0 if no call wrote it."""
    parent: cython.pointer[Frame] = calls.top
    frame: cython.pointer[Frame] = calls.free
    if frame:
        calls.free = frame.parent
    else:
        frame = cython.cast(cython.pointer[Frame], malloc(cython.sizeof(Frame)))
    if not target.callee:
        found: uintptr_t = ask(cython.address(calls.log), b"function_at", target.address, 0)
        target.callee = (
            cython.cast(cython.pointer[Function], found) if found else cython.address(calls.unknown)
        )
    calls.last_id += 1
    frame.id = calls.last_id
    frame.cfa = sp + calls.log.machine.word
    frame.low = sp
    frame.return_address = return_address
    frame.owner = target.owner
    frame.function = target.callee
    frame.parent = parent
    frame.stack = calls.stack
    frame.outer = parent.outer if parent and parent.stack == frame.stack else parent
    if not parent:
        frame.user_floor = ~cython.cast(uint64_t, 0)
    else:
        frame.user_floor = frame.cfa if parent.function.user else parent.user_floor
    frame.via = via
    frame.state = m.IN_PLT_STUB if target.place & m.IN_PLT else m.RUNNING
    frame.hosts_stack = False
    calls.top = frame
    calls.sp = sp
    calls.log.frame = frame.id
    parent_id: uint64_t = parent.id if parent else 0
    emit(cython.address(calls.log), m.ENTER, via, 0, frame.cfa, parent_id, frame.function.index)
    if _shows_registers(calls, frame):
        attach_registers(cython.address(calls.log), m.ENTER)


def leave(calls, via):
    """Close the running frame."""
    frame: cython.pointer[Frame] = calls.top
    emit(cython.address(calls.log), m.LEAVE, via, 0, frame.cfa, frame.cfa - frame.low, 0)
    if via == m.VIA_RET:
        calls.sp = frame.cfa
        if _shows_registers(calls, frame):
            attach_registers(cython.address(calls.log), m.LEAVE)
    if frame.hosts_stack:
        ask(cython.address(calls.log), b"on_host_left", frame.id, 0)
    calls.top = frame.parent
    calls.log.frame = calls.top.id if calls.top else 0
    frame.parent = calls.free
    calls.free = frame


def resume(calls, frame, sp):
    """Run in another chain of frames: a thread's, or a coroutine's."""
    calls.top = frame
    calls.sp = sp
    calls.log.frame = frame.id if frame else 0
    if frame:
        emit(cython.address(calls.log), m.SWITCH, 0, 0, sp, 0, 0)


def report_sp(calls, sp):
    """Record the stack pointer, unless the events so far imply it."""
    if sp != calls.sp:
        calls.sp = sp
        if calls.log.detail >= m.DETAIL_WRITES:
            emit(cython.address(calls.log), m.SP, 0, 0, sp, 0, 0)


def find_stack(calls, sp):
    """Note which stack `sp` is in. After an overflow it is in none, and the last one stays."""
    found: uintptr_t = ask(cython.address(calls.log), b"stack_at", sp, 0)
    if found:
        calls.stack = cython.cast(cython.pointer[Stack], found)


def transfer(calls, source, target, sp):
    """Follow the call, return or jump that ends `source`. `calls.sp` is from before it."""
    top: cython.pointer[Frame] = calls.top
    # Plain calls and returns end in a jump, with no registers to save. `_transfer` has the rules.
    if (
        source.ending == m.CALLS
        and target.place & (m.AT_FUNCTION | m.IN_RETPOLINE) == m.AT_FUNCTION
    ):
        if top and calls.sp < top.cfa:
            calls.loaded_sp = False
            enter(calls, target, m.VIA_CALL, sp, source.end)
            return
    elif source.ending == m.RETURNS and top and top.return_address == target.address:
        in_place: cython.bint = calls.sp == top.cfa - calls.log.machine.word
        if in_place and top.parent and top.state == m.RUNNING:
            calls.loaded_sp, target.resumed = False, top.parent.cfa - sp
            leave(calls, m.VIA_RET)
            return
    _transfer(calls, source, target, sp)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _transfer(
    calls: cython.pointer[Calls],
    source: cython.pointer[Segment],
    target: cython.pointer[Segment],
    sp: uint64_t,
) -> cython.void:
    top: cython.pointer[Frame] = calls.top
    word: uint64_t = calls.log.machine.word
    if source.ending == m.CALLS:
        _call(calls, source, target, sp)
    elif top and top.state == m.RESOLVING and sp == top.parent.cfa - word:
        leave(calls, m.VIA_RET)
        calls.top.state = m.RUNNING
        calls.top.owner = target.owner
    elif top and source.ending == m.RETURNS and calls.sp == top.cfa - word:
        _return(calls, target, sp)
    elif top and top.state == m.IN_PLT_STUB:
        _leave_stub(calls, target, sp)
    else:
        _jump(calls, source, target, sp)
    if source.ending != m.JUMPS:
        calls.loaded_sp = False
    if not calls.top and not target.place & m.NOWHERE:
        enter(calls, target, m.VIA_START, sp, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _shows_registers(calls: cython.pointer[Calls], frame: cython.pointer[Frame]) -> cython.bint:
    if calls.log.detail == m.DETAIL_FRAMES:
        return False
    if frame.function.thunk and calls.log.detail == m.DETAIL_WRITES:
        return False
    return frame.function.user or (frame.parent and frame.parent.function.user)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _call(
    calls: cython.pointer[Calls],
    source: cython.pointer[Segment],
    target: cython.pointer[Segment],
    sp: uint64_t,
) -> cython.void:
    reads_pc: cython.bint = target.address == source.end and not target.place & m.AT_FUNCTION
    if reads_pc or (target.place & m.IN_RETPOLINE and source.owner == target.owner):
        # `call 1f; 1: pop` opens no frame, nor does the call with which a retpoline jumps.
        calls.sp = sp
        return
    while _is_above(calls, calls.top, calls.sp):
        leave(calls, m.VIA_UNWIND)
    enter(calls, target, m.VIA_CALL, sp, source.end)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _return(
    calls: cython.pointer[Calls], target: cython.pointer[Segment], sp: uint64_t
) -> cython.void:
    expected: cython.bint = calls.top.return_address == target.address
    was_handler: cython.bint = calls.top.return_address == 0 and calls.top.via != m.VIA_START
    leave(calls, m.VIA_RET)
    top: cython.pointer[Frame] = calls.top
    if not top:
        return
    if expected:
        target.resumed = top.cfa - sp
    elif was_handler:
        # The restorer runs next, far below the interrupted frame.
        top.state |= m.AWAITING_SIGRETURN
    elif target.place & (m.AT_FUNCTION | m.IN_PLT) and sp == top.cfa - calls.log.machine.word:
        # A retpoline jumps by returning.
        _tail_call(calls, target, sp)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _leave_stub(
    calls: cython.pointer[Calls], target: cython.pointer[Segment], sp: uint64_t
) -> cython.void:
    if target.place & m.IN_PLT:
        return
    if sp == calls.top.cfa - calls.log.machine.word:
        calls.top.state = m.RUNNING
        calls.top.owner = target.owner
    else:
        # The stub pushed two words for the lazy resolver.
        enter(calls, target, m.VIA_CALL, sp, 0)
        calls.top.state = m.RESOLVING


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _jump(
    calls: cython.pointer[Calls],
    source: cython.pointer[Segment],
    target: cython.pointer[Segment],
    sp: uint64_t,
) -> cython.void:
    """A jump, or a `ret` that does not take the running frame's return address."""
    if calls.top and calls.top.stack != calls.stack:
        _change_stack(calls, source, target, sp)
    top: cython.pointer[Frame] = calls.top
    if not top:
        return
    if target.address == top.return_address and (source.ending == m.RETURNS or sp >= top.cfa):
        leave(calls, m.VIA_RET)
        return
    if calls.loaded_sp or source.ending != m.JUMPS_INDIRECTLY or source.owner != target.owner:
        _unwind(calls, target, sp)
    arrives: cython.bint = target.place & (m.AT_FUNCTION | m.IN_PLT)
    loops: cython.bint = source.ending == m.JUMPS and source.owner == target.owner
    if arrives and not loops and sp == calls.top.cfa - calls.log.machine.word:
        _tail_call(calls, target, sp)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _tail_call(
    calls: cython.pointer[Calls], target: cython.pointer[Segment], sp: uint64_t
) -> cython.void:
    return_address: uint64_t = calls.top.return_address
    leave(calls, m.VIA_TAIL)
    enter(calls, target, m.VIA_TAIL, sp, return_address)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_above(
    calls: cython.pointer[Calls], frame: cython.pointer[Frame], sp: uint64_t
) -> cython.bint:
    """Whether `sp` has passed the frame's return address. An outermost frame has none."""
    return frame and sp >= frame.cfa and frame.parent and frame.stack == calls.stack


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unwind(
    calls: cython.pointer[Calls], target: cython.pointer[Segment], sp: uint64_t
) -> cython.void:
    """Close the frames that a non-local jump to `target` abandons."""
    while _is_above(calls, calls.top, sp):
        leave(calls, m.VIA_UNWIND)
    if not calls.loaded_sp or target.place & (m.AT_FUNCTION | m.IN_PLT):
        return
    # With arguments still pushed, `sp` can lie within a dead frame. The frame that goes on is
    # the one that `setjmp` returned to, or else the nearest that runs the target's function.
    landing: cython.pointer[Frame] = cython.NULL
    frame: cython.pointer[Frame] = calls.top
    while frame and frame.stack == calls.stack:
        if frame.owner == target.owner and (not landing or frame.cfa == sp + target.resumed):
            landing = frame
        if frame.cfa > sp + PENDING_ARGUMENTS:
            break
        frame = frame.parent
    while landing and calls.top != landing:
        leave(calls, m.VIA_UNWIND)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _change_stack(
    calls: cython.pointer[Calls],
    source: cython.pointer[Segment],
    target: cython.pointer[Segment],
    sp: uint64_t,
) -> cython.void:
    """Control lands on another stack: out of a handler's, or in a coroutine's."""
    frame: cython.pointer[Frame] = calls.top.outer
    while frame and frame.stack != calls.stack:
        frame = frame.outer
    if frame:
        while calls.top != frame:
            leave(calls, m.VIA_UNWIND)
        return
    frame = calls.stack.suspended
    if not frame and source.owner == target.owner:
        # A function that set up a stack of its own goes on.
        return
    calls.stack.suspended = cython.NULL
    calls.top.stack.suspended = calls.top
    calls.top.stack.thread = calls.log.thread
    calls.top.stack.sp = calls.top.low
    resume(calls, frame, sp)
