"""Calls that start processes and threads, and that wait for children."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from signal import SIGCHLD
from typing import NamedTuple

from tracer.linux import lifecycle
from tracer.linux.clock import SECOND
from tracer.linux.process import Change, Process
from tracer.linux.signals import LAST_SIGNAL, UNBLOCKABLE
from tracer.linux.syscalls.arguments import MICROSECOND, Int, require, support
from tracer.linux.thread_stacks import stack_block
from tracer.linux.threads import MOST_THREADS, Thread, Wait
from tracer.machine.cpu_state import FS, GS
from tracer.machine.memory import BadAddress

# The flags of clone(2). The low byte is the signal that the parent gets at the end.
_SIGNAL, _VM, _FS, _FILES, _SIGHAND, _VFORK = 0xFF, 0x100, 0x200, 0x400, 0x800, 0x4000
_THREAD, _SYSVSEM, _SETTLS, _DETACHED = 0x1_0000, 0x4_0000, 0x8_0000, 0x40_0000
_PARENT_SETTID, _CHILD_CLEARTID, _CHILD_SETTID = 0x10_0000, 0x20_0000, 0x100_0000
_CLEAR_SIGHAND = 1 << 32
_OF_A_THREAD = _VM | _FS | _FILES | _SIGHAND | _THREAD
_OF_EITHER = (
    _SIGNAL | _PARENT_SETTID | _CHILD_CLEARTID | _CHILD_SETTID | _SETTLS | _SYSVSEM | _DETACHED
)

_NO_THREAD, _ALL, _CLONES = 0x2000_0000, 0x4000_0000, -0x8000_0000
_WHICH_CHILDREN = _NO_THREAD | _ALL | _CLONES
_AWAITED_BY = {os.CLD_STOPPED: os.WSTOPPED, os.CLD_CONTINUED: os.WCONTINUED}


class _Request(NamedTuple):
    flags: int
    stack: range = range(0)
    parent_tid: int = 0
    child_tid: int = 0
    tls: int = 0


def fork(process: Process) -> int:
    return _start(process, _Request(SIGCHLD))


def vfork(process: Process) -> int:
    return _start(process, _Request(_VM | _VFORK | SIGCHLD))


def clone(process: Process, flags: int, sp: int, parent_tid: int, fourth: int, fifth: int) -> int:
    child_tid, tls = (fourth, fifth) if process.arch.word == 8 else (fifth, fourth)
    return _start(process, _Request(flags & 0xFFFF_FFFF, range(sp, sp), parent_tid, child_tid, tls))


def clone3(process: Process, arguments: int, size: int) -> int:
    require(size >= 64)
    flags, _, child_tid, parent_tid, signal, start, length, tls = process.user.get(arguments, "8Q")
    require(process.memory.is_user_range(start, length) and signal <= LAST_SIGNAL)
    stack = range(start, start + length)
    return _start(process, _Request(flags | signal, stack, parent_tid, child_tid, tls))


def wait4(process: Process, pid: Int, status: int, options: Int, usage: int) -> int:
    require(not options & ~(os.WNOHANG | os.WUNTRACED | os.WCONTINUED | _WHICH_CHILDREN))
    kind = os.P_PID if pid > 0 else os.P_ALL if pid == -1 else os.P_PGID

    def report(child: Process, change: Change) -> int:
        process.user.offer(status, "i", change.encoded)
        _offer_usage(process, usage, child)
        return child.pid

    return _wait(process, _choice(process, kind, abs(pid)), options | os.WEXITED, report)


def waitpid(process: Process, pid: Int, status: int, options: Int) -> int:
    return wait4(process, pid, status, options, 0)


def waitid(process: Process, kind: Int, which: Int, info: int, options: Int, usage: int) -> int:
    changes = os.WEXITED | os.WSTOPPED | os.WCONTINUED
    require(
        options & changes and not options & ~(changes | os.WNOHANG | os.WNOWAIT | _WHICH_CHILDREN)
    )
    require(kind in (os.P_ALL, os.P_PID, os.P_PGID) and which >= (kind == os.P_PID))
    fields = "iii4xiii" if process.arch.word == 8 else "6i"

    def report(child: Process, change: Change) -> int:
        sender = child.pid, child.ids.user
        process.user.offer(info, fields, SIGCHLD, 0, change.code, *sender, change.status)
        _offer_usage(process, usage, child)
        return 0

    def report_none() -> int:
        process.user.offer(info, fields, *[0] * 6)
        return 0

    return _wait(process, _choice(process, kind, which), options, report, report_none)


def _start(process: Process, request: _Request) -> int:
    flags = request.flags
    require((flags & _SIGHAND or not flags & _THREAD) and (flags & _VM or not flags & _SIGHAND))
    if flags & _SETTLS and process.arch.word == 4:
        request = request._replace(tls=process.user.get(request.tls, "4xI")[0])
    elif not flags & _SETTLS:
        request = request._replace(tls=0)
    return (_start_thread if flags & _THREAD else _start_process)(process, request)


def _start_thread(process: Process, request: _Request) -> int:
    scheduler, stack = process.scheduler, request.stack
    unlike = request.flags & ~_OF_EITHER ^ _OF_A_THREAD
    support(not unlike, f"a thread whose flags differ from a pthread's by {unlike:#x}")
    support(len(scheduler.threads) < MOST_THREADS, f"over {MOST_THREADS:,} threads", errno.EAGAIN)
    thread = scheduler.create(process.thread.mask, process.pid)
    thread.attributes, process.threads[thread.tid] = process.thread.attributes, thread
    _prepare(process, process, thread, request)
    if block := stack_block(process.memory, stack, request.tls):
        process.monitor.stack_created("thread", block, stack.stop)
        thread.stack_size = min(len(stack), process.mappings.stack[1] - process.mappings.stack[0])
        process.mappings.stack_bytes += thread.stack_size
    process.turn_ends = min(process.turn_ends, process.monitor.steps + scheduler.quantum())
    return thread.tid


def _start_process(process: Process, request: _Request) -> int:
    flags, stack = request.flags, request.stack
    unknown = flags & ~(_OF_EITHER | _VM | _VFORK | _CLEAR_SIGHAND)
    support(not unknown, f"a child process with the flags {unknown:#x}")
    child = lifecycle.fork(process, shares_memory=bool(flags & _VM))
    child.exit_signal = flags & _SIGNAL if flags & _SIGNAL <= LAST_SIGNAL else 0
    if flags & _CLEAR_SIGHAND:
        child.signals.forget_handlers()
    _prepare(process, child, child.thread, request)
    child.monitor = process.monitor.forked(
        child.memory, child.pid, child.thread.number, not stack.stop
    )
    if block := stack_block(child.memory, stack, request.tls):
        child.monitor.stack_created("thread", block, stack.stop)
    process.monitor.thread_selected(process.thread.number)
    process.turn_ends = process.monitor.steps + process.quantum()
    if not flags & _VFORK:
        return child.pid
    # Only a signal that cannot be blocked ends this wait.
    thread, pid = process.thread, child.pid
    thread.mask, thread.saved_mask = ~UNBLOCKABLE, thread.mask
    what = f"process {pid} to run a program or to exit"
    raise Wait(what, lambda: pid, ready=lambda: child.has_executed or child.outcome)


def _prepare(parent: Process, owner: Process, thread: Thread, request: _Request) -> None:
    """Give a new thread its registers, and tell its id to those who asked."""
    cpu, flags, saved = parent.cpu, request.flags, parent.cpu.save()
    cpu[cpu.arch.registers[0]], cpu.sp = 0, request.stack.stop or cpu.sp
    if flags & _SETTLS:
        cpu.state.segs[FS if cpu.arch.word == 8 else GS].base = request.tls
    thread.context = cpu.save()
    cpu.restore(saved)
    thread.clear_tid = request.child_tid if flags & _CHILD_CLEARTID else 0
    with suppress(BadAddress):
        parent.user.offer(request.parent_tid if flags & _PARENT_SETTID else 0, "I", thread.tid)
    with suppress(BadAddress):
        owner.user.offer(request.child_tid if flags & _CHILD_SETTID else 0, "I", thread.tid)


def _choice(process: Process, kind: int, which: int) -> Callable[[], list[Process]]:
    group = which or process.group
    if kind == os.P_PID:
        return lambda: [process.children[which]] if which in process.children else []
    return lambda: [c for c in process.children.values() if kind == os.P_ALL or c.group == group]


def _wait(
    process: Process,
    choice: Callable[[], list[Process]],
    options: int,
    report: Callable[[Process, Change], int],
    report_none: Callable[[], int] = int,
) -> int:
    def chosen() -> list[Process]:
        is_clone = bool(options & _CLONES)
        return [c for c in choice() if options & _ALL or (c.exit_signal != SIGCHLD) == is_clone]

    def is_news(child: Process) -> object:
        return child.change and options & _AWAITED_BY.get(child.change.code, os.WEXITED)

    def ready() -> bool:
        return not (children := chosen()) or any(map(is_news, children))

    def attempt() -> int:
        require(children := chosen(), errno.ECHILD)
        if (child := next(filter(is_news, children), None)) and (change := child.change):
            if not options & os.WNOWAIT:
                child.change = None
                if child.pid in process.kernel.zombies:
                    process.children_busy += child.busy() + child.children_busy
                    lifecycle.reap(child)
            return report(child, change)
        if options & os.WNOHANG:
            return report_none()
        raise Wait("a child process", attempt, ready=ready, restartable=True)

    return attempt()


def _offer_usage(process: Process, address: int, child: Process) -> None:
    seconds, fraction = divmod(child.busy() + child.children_busy, SECOND)
    process.user.offer(address, "18w", seconds, fraction // MICROSECOND, *[0] * 16)
