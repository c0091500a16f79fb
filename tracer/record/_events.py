# cython: boundscheck=False, wraparound=False
"""Appends events, and keeps the open frames that they imply. The C signatures are in _events.pxd.

A call from one compiled module to another is indirect, so all that a plain call needs is here.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import malloc
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.record._log import ask, attach_registers, flush
from cython.cimports.tracer.record._model import Calls, Frame, Function, Log, Stack


def emit(log, kind, flag, size, addr, value, old):
    """Add a row for the current step, thread, frame and PC."""
    _append(log, kind, flag, size, addr, value, old)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _append(
    log: cython.pointer[Log],
    kind: uint8_t,
    flag: uint8_t,
    size: uint8_t,
    addr: uint64_t,
    value: uint64_t,
    old: uint64_t,
) -> cython.void:
    row: cython.size_t = log.rows
    if cython.unlikely(row == m.ROWS or log.payload_size > m.PAYLOAD_BYTES):
        _flush_and_emit(log, kind, flag, size, addr, value, old)
        return
    columns: cython.pointer[m.Columns] = log.columns
    log.rows = row + 1
    columns.thread[row] = log.thread
    columns.step[row] = log.step
    columns.frame[row] = log.frame
    columns.pc[row] = log.pc
    columns.addr[row] = addr
    columns.value[row] = value
    columns.old[row] = old
    columns.offsets[row + 1] = log.payload_size
    columns.kind[row] = kind
    columns.flag[row] = flag
    columns.size[row] = size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _flush_and_emit(
    log: cython.pointer[Log],
    kind: uint8_t,
    flag: uint8_t,
    size: uint8_t,
    addr: uint64_t,
    value: uint64_t,
    old: uint64_t,
) -> cython.void:
    """Apart, so that `_append` has no call to save its arguments across."""
    flush(log)
    emit(log, kind, flag, size, addr, value, old)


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
    if (not parent or parent.stack != calls.stack) and via != m.VIA_TAIL:
        ask(cython.address(calls.log), b"on_other_stack", calls.log.step, 0)
    calls.last_id += 1
    frame.id = calls.last_id
    frame.cfa = sp + calls.log.machine.word
    frame.low = sp
    frame.return_address = return_address
    if via != m.VIA_TAIL:
        # A tail call has just freed this memory, and goes on with the same call.
        frame.pc = calls.log.pc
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
    frame.reports_leave = False
    calls.top = frame
    calls.sp = sp
    calls.log.frame = frame.id
    parent_id: uint64_t = parent.id if parent else 0
    _append(cython.address(calls.log), m.ENTER, via, 0, frame.cfa, parent_id, frame.function.index)
    if _shows_registers(calls, frame):
        attach_registers(cython.address(calls.log), m.ENTER)


def leave(calls, via):
    """Close the running frame."""
    frame: cython.pointer[Frame] = calls.top
    if frame.reports_leave:
        ask(cython.address(calls.log), b"on_host_left", frame.id, 0)
        if via != m.VIA_TAIL:
            ask(cython.address(calls.log), b"on_watched_return", frame.cfa, via)
    _append(cython.address(calls.log), m.LEAVE, via, 0, frame.cfa, frame.cfa - frame.low, 0)
    if via == m.VIA_RET:
        calls.sp = frame.cfa
        if _shows_registers(calls, frame):
            attach_registers(cython.address(calls.log), m.LEAVE)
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
    """Note which stack `sp` is in. If it is in no writable memory, the last one stays."""
    found: uintptr_t = ask(cython.address(calls.log), b"stack_at", sp, calls.sp)
    if found:
        calls.stack = cython.cast(cython.pointer[Stack], found)


def follow_plainly(calls, source, target, sp):
    """Take a call or a return that needs none of the rules in _transfers.py, if this is one."""
    top: cython.pointer[Frame] = calls.top
    if not top:
        return False
    if source.ending == m.CALLS:
        if target.place & (m.AT_FUNCTION | m.IN_RETPOLINE) != m.AT_FUNCTION or calls.sp >= top.cfa:
            return False
        enter(calls, target, m.VIA_CALL, sp, source.end)
    elif source.ending == m.RETURNS and top.return_address == target.address:
        if calls.sp != top.cfa - calls.log.machine.word or not top.parent or top.state != m.RUNNING:
            return False
        target.resumed = top.parent.cfa - sp
        leave(calls, m.VIA_RET)
    else:
        return False
    calls.loaded_sp = False
    return True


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
