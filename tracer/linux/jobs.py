"""Signals between processes, and job control: groups, sessions, stopping and continuing."""

import errno
from os import CLD_CONTINUED, CLD_STOPPED
from signal import SIGCHLD, SIGCONT, SIGHUP, SIGKILL, SIGTTIN

from tracer.linux.ids import INIT
from tracer.linux.process import Change, Process
from tracer.linux.signals import SA_NOCLDSTOP, SI_KERNEL, Pending, bit
from tracer.linux.threads import Thread, Wait
from tracer.linux.userspace import failure, layout


def send(target: Process, pending: Pending, thread: Thread | None = None) -> bool:
    """As `SignalState.send`, for a process that may be stopped or may have ended."""
    if target.pid not in target.kernel.living:
        return True
    if target is not target.kernel.current:
        # A call whose wait is already over finishes, and is not interrupted.
        target.scheduler.wake_ready()
    if target.stopped is not None and pending.number in (SIGCONT, SIGKILL):
        target.scheduler.admit(target.stopped)
        target.stopped = None
        if pending.number == SIGCONT:
            announce(target, Change(CLD_CONTINUED, SIGCONT))
    return target.signals.send(pending, thread)


def send_to_group(process: Process, group: int, number: int) -> None:
    for member in members(process, group):
        send(member, Pending(number, SI_KERNEL, b""))


def stop(process: Process, number: int) -> None:
    process.stopped, process.turn_ends = [], 0
    announce(process, Change(CLD_STOPPED, number))


def announce(child: Process, change: Change) -> None:
    """Give the parent something to wait for, and its signal."""
    child.change, parent = change, child.parent
    if parent is None:
        return
    number = child.exit_signal
    if change.code in (CLD_STOPPED, CLD_CONTINUED):
        number = 0 if parent.signals.actions[SIGCHLD].flags & SA_NOCLDSTOP else SIGCHLD
    if number:
        details = layout("iii", 4).pack(child.pid, child.ids.user, change.status)
        send(parent, Pending(number, change.code, details))


def members(process: Process, group: int) -> list[Process]:
    kernel = process.kernel
    return [p for p in (*kernel.living.values(), *kernel.zombies.values()) if p.group == group]


def is_orphaned(process: Process, group: int) -> bool:
    """Whether no shell is left that could continue the group: see setpgid(2)."""
    living = (p for p in process.kernel.living.values() if p.group == group)
    return not any(map(_has_controller, living))


def hang_up_if_orphaned(process: Process, group: int) -> None:
    if is_orphaned(process, group) and any(p.stopped is not None for p in members(process, group)):
        send_to_group(process, group, SIGHUP)
        send_to_group(process, group, SIGCONT)


def require_foreground(process: Process, number: int) -> None:
    """A background job that reads its terminal gets SIGTTIN, and one that sets it SIGTTOU."""
    if process.session != process.ids.session or process.group == process.console.foreground:
        return
    declines = process.thread.mask & bit(number) or process.signals.is_ignored(number)
    if declines and number != SIGTTIN:
        return
    if declines or is_orphaned(process, process.group):
        raise failure(errno.EIO)
    send_to_group(process, process.group, number)
    raise Wait("the terminal", process.repeat_call, ready=lambda: True, restartable=True)


def _has_controller(member: Process) -> bool:
    if (parent := member.parent) is None:
        is_shells = member.parent_pid != INIT and member.session == member.ids.session
        return is_shells and member.group != member.ids.parent
    return parent.session == member.session and parent.group != member.group
