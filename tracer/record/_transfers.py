# cython: boundscheck=False, wraparound=False
"""Decides which frames a call, return or jump opens and closes, by the stack pointer alone."""

import cython
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.record._events import enter, leave, resume
from cython.cimports.tracer.record._log import ask
from cython.cimports.tracer.record._model import Calls, Frame, Segment

# i386 may restore a stack pointer that still has arguments pushed, up to about this many bytes.
PENDING_ARGUMENTS = cython.declare(uint64_t, 256)
NAMELESS = cython.declare(uint64_t, 64)  # functions.Place


def transfer(calls, source, target, sp):
    """Follow the call, return or jump that ends `source`. `calls.sp` is from before it."""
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
    elif (
        # Pushing the address of the next instruction and jumping is a call too.
        arrives
        and source.owner != target.owner
        and sp < calls.top.cfa
        and ask(cython.address(calls.log), b"holds_word", sp, source.end)
    ):
        enter(calls, target, m.VIA_CALL, sp, source.end)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _tail_call(
    calls: cython.pointer[Calls], target: cython.pointer[Segment], sp: uint64_t
) -> cython.void:
    if target.place & NAMELESS and not calls.top.function.user:
        calls.top.owner = target.owner
        return
    return_address: uint64_t = calls.top.return_address
    reports_leave: cython.bint = calls.top.reports_leave
    leave(calls, m.VIA_TAIL)
    enter(calls, target, m.VIA_TAIL, sp, return_address)
    calls.top.reports_leave = reports_leave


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
