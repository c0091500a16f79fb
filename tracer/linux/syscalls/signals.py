"""Calls that send, mask, handle and wait for signals."""

import errno
import os
from contextlib import suppress
from functools import partial
from signal import SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, SIGSEGV
from struct import calcsize
from typing import NoReturn

from tracer.linux import jobs, signal_frames
from tracer.linux.ids import INIT
from tracer.linux.process import Process
from tracer.linux.signals import (
    LAST_SIGNAL,
    MOST_QUEUED,
    SI_KERNEL,
    SI_TKILL,
    SIGINFO_SIZE,
    SS_AUTODISARM,
    SS_DISABLE,
    SS_ONSTACK,
    UNBLOCKABLE,
    Action,
    Pending,
    bit,
)
from tracer.linux.syscalls.arguments import Int, process_of, read_time, require, support
from tracer.linux.threads import Thread, Wait
from tracer.linux.userspace import failure
from tracer.machine.memory import BadAddress

_SIGACTION = "3WQ"
SET_SIZE = 8
_MINSIGSTKSZ = 2048


def rt_sigaction(process: Process, number: Int, new: int, old: int, set_size: int) -> int:
    require(set_size == SET_SIZE and 1 <= number <= LAST_SIGNAL)
    previous = process.signals.actions[number]
    if new:
        require(not bit(number) & UNBLOCKABLE)
        process.signals.set_action(number, Action(*process.user.get(new, _SIGACTION)))
    process.user.offer(old, _SIGACTION, *previous)
    return 0


def rt_sigprocmask(process: Process, how: Int, new: int, old: int, set_size: int) -> int:
    require(set_size == SET_SIZE)
    return _change_mask(process, how, new, old, "Q")


def sigprocmask(process: Process, how: Int, new: int, old: int) -> int:
    """The call for the first 32 signals, which i386 `swapcontext` still uses."""
    return _change_mask(process, how, new, old, "I")


def _change_mask(process: Process, how: int, new: int, old: int, layout: str) -> int:
    mask, covered = process.thread.mask, (1 << 8 * calcsize(layout)) - 1
    if new:
        given = process.user.get(new, layout)[0] & ~UNBLOCKABLE
        require(how in (SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK))
        kept = mask & ~covered if how == SIG_SETMASK else mask
        process.thread.mask = kept & ~given if how == SIG_UNBLOCK else kept | given
    process.user.offer(old, layout, mask & covered)
    return 0


def rt_sigpending(process: Process, result: int, set_size: int) -> int:
    require(set_size <= SET_SIZE)
    blocked = process.signals.waiting(process.thread) & process.thread.mask
    process.memory.write(result, blocked.to_bytes(SET_SIZE, "little")[:set_size])
    return 0


def pause(process: Process) -> NoReturn:
    raise Wait("a signal", lambda: -errno.EINTR)


def rt_sigsuspend(process: Process, mask: int, set_size: int) -> NoReturn:
    require(set_size == SET_SIZE)
    mask_while_waiting(process, mask)
    pause(process)


def mask_while_waiting(process: Process, address: int) -> None:
    """Use another mask until the `Wait` that the caller is about to raise has ended."""
    thread = process.thread
    thread.mask, thread.saved_mask = _read_set(process, address), thread.mask


def rt_sigtimedwait(
    process: Process, wanted_at: int, info: int, timeout: int, set_size: int, *, wide: bool = False
) -> int:
    require(set_size == SET_SIZE)
    thread, signals, wanted = process.thread, process.signals, _read_set(process, wanted_at)
    until = process.clock.now() + read_time(process, timeout, wide) if timeout else None

    def attempt() -> int:
        if pending := signals.take(thread, wanted):
            process.user.offer(info, f"{SIGINFO_SIZE}s", pending.siginfo(process.arch.word))
            return pending.number
        require(until is None or process.clock.now() < until, errno.EAGAIN)
        raise Wait("a signal", attempt, ready=lambda: signals.waiting(thread) & wanted, until=until)

    return attempt()


rt_sigtimedwait_time64 = partial(rt_sigtimedwait, wide=True)


def rt_sigreturn(process: Process, *, real_time: bool = True) -> int:
    cpu = process.cpu
    try:
        stack_at = signal_frames.saved_signal_stack(cpu)
        process.thread.mask = signal_frames.pop(cpu, real_time) & ~UNBLOCKABLE
        if real_time:
            with suppress(OSError):
                _set_signal_stack(process, stack_at)
    except BadAddress:
        fault = Pending(SIGSEGV, SI_KERNEL, b"", "a return from a damaged signal frame")
        process.signals.force(fault, process.thread)
    process.monitor.handler_returned()
    return cpu[cpu.arch.registers[0]]


sigreturn = partial(rt_sigreturn, real_time=False)


def sigaltstack(process: Process, new: int, old: int) -> int:
    previous = signal_frames.signal_stack_of(process.thread, process.cpu.sp)
    if new:
        _set_signal_stack(process, new)
        start, size = process.thread.signal_stack
        process.monitor.stack_created("signal", range(start, start + size), start + size)
    process.user.offer(old, signal_frames.STACK_T, *previous)
    return 0


def _set_signal_stack(process: Process, address: int) -> None:
    thread, (start, flags, size) = process.thread, process.user.get(address, signal_frames.STACK_T)
    mode = flags & SS_AUTODISARM - 1
    require(not thread.is_on_signal_stack(process.cpu.sp), errno.EPERM)
    require(mode in (0, SS_ONSTACK, SS_DISABLE))
    require(mode == SS_DISABLE or size >= _MINSIGSTKSZ, errno.ENOMEM)
    thread.signal_stack = (0, 0) if mode == SS_DISABLE else (start, size)
    thread.disarms_signal_stack = bool(flags & SS_AUTODISARM)


def kill(process: Process, pid: Int, number: Int) -> int:
    if pid in (process.ids.parent, INIT) and pid not in process.ids.given and not number:
        return -errno.EPERM if pid == INIT else 0
    _require_inside(process, pid)
    if pid == -1:
        targets = [other for other in process.kernel.living.values() if other is not process]
    elif pid <= 0:
        targets = jobs.members(process, -pid or process.group)
    else:
        targets = [process_of(process, pid)]
    require(targets, errno.ESRCH)
    for target in targets:
        _send(target, process.signal(number))
    return 0


def tkill(process: Process, tid: Int, number: Int) -> int:
    thread = process.scheduler.threads.get(tid, process.thread)
    return tgkill(process, thread.pid, tid, number)


def tgkill(process: Process, pid: Int, tid: Int, number: Int) -> int:
    return _send_to_thread(process, pid, tid, process.signal(number, SI_TKILL))


def rt_sigqueueinfo(process: Process, pid: Int, number: Int, info: int) -> int:
    require(pid > 0, errno.ESRCH)
    _require_inside(process, pid)
    return _send(process_of(process, pid), _read_info(process, number, info))


def rt_tgsigqueueinfo(process: Process, pid: Int, tid: Int, number: Int, info: int) -> int:
    return _send_to_thread(process, pid, tid, _read_info(process, number, info))


def _read_set(process: Process, address: int) -> int:
    return process.user.get(address, "Q")[0] & ~UNBLOCKABLE


def _read_info(process: Process, number: int, address: int) -> Pending:
    (code,) = process.user.get(address, "8xi")
    return Pending(
        number, code, process.memory.read(address, SIGINFO_SIZE)[8 + process.arch.word :]
    )


def _require_inside(process: Process, pid: int) -> None:
    """A signal that is meant for one of the host's processes goes nowhere."""
    if pid not in (0, -1, -process.ids.group) and abs(pid) not in process.ids.given:
        exists = abs(pid) == process.ids.parent or os.path.exists(f"/proc/{abs(pid)}")
        support(not exists, "signals to other processes than the program's own", errno.ESRCH)


def _send_to_thread(process: Process, pid: int, tid: int, pending: Pending) -> int:
    require(pid > 0 and tid > 0)
    target = process.kernel.living.get(pid)
    if target is None or tid not in target.threads:
        raise failure(errno.ESRCH)
    return _send(target, pending, target.threads[tid])


def _send(process: Process, pending: Pending, thread: Thread | None = None) -> int:
    require(0 <= pending.number <= LAST_SIGNAL)
    is_sent = not pending.number or jobs.send(process, pending, thread)
    support(is_sent, f"more than {MOST_QUEUED:,} queued signals", errno.EAGAIN)
    return 0
