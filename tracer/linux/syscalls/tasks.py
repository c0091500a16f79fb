"""Calls that describe and end threads."""

import errno
from typing import NamedTuple

from tracer.linux import lifecycle
from tracer.linux.process import Process
from tracer.linux.signals import LAST_SIGNAL, UNBLOCKABLE
from tracer.linux.syscalls.arguments import Int, require, support, thread_of
from tracer.linux.threads import Wait
from tracer.linux.userspace import Unsupported
from tracer.machine.cpu import FIRST_TLS_DESCRIPTOR
from tracer.machine.cpu_state import FS, GS

_ARCH_GET_CPUID, _ARCH_SET_CPUID = 0x1011, 0x1012
_SETS_BASE, _GETS_BASE = {0x1001: GS, 0x1002: FS}, {0x1003: FS, 0x1004: GS}
_PR_SET_NAME, _PR_GET_NAME, _PR_GET_SECCOMP, _PR_CAPBSET_READ = 15, 16, 21, 23
_PARTING_STEPS, _PARTING_TURNS = 2_000_000, 200
_LAST_OPTION, _LAST_CAPABILITY = 80, 40


class _Option(NamedTuple):
    """A setting of prctl(2) that is kept to be read back."""

    set: int
    get: int
    values: range
    default: int = 0
    by_pointer: bool = False


_OPTIONS = {
    request: option
    for option in (
        _Option(1, 2, range(LAST_SIGNAL + 1), by_pointer=True),  # PDEATHSIG
        _Option(4, 3, range(2), default=1),  # DUMPABLE
        _Option(8, 7, range(2)),  # KEEPCAPS
        _Option(29, 30, range(1 << 64), default=50_000),  # TIMERSLACK
        _Option(36, 37, range(2), by_pointer=True),  # CHILD_SUBREAPER
        _Option(38, 39, range(1, 2)),  # NO_NEW_PRIVS
        _Option(41, 42, range(2)),  # THP_DISABLE
    )
    for request in (option.set, option.get)
}
_PR_SET_TIMERSLACK = 29


def exit_group(process: Process, status: Int) -> int:
    """The run ends with the first process, so that lets the others do what they can at once.

    Natively they would run beside it, as the child of a plain `fork(); puts(...)` does.
    """
    deadline, turns = process.monitor.steps + _PARTING_STEPS, iter(range(_PARTING_TURNS))
    yields = process.pid == process.ids.first and len(process.threads) == 1

    def attempt() -> int:
        may_go_on = process.monitor.steps < deadline and next(turns, None) is not None
        if yields and may_go_on and process.scheduler.has_runnable():
            process.thread.mask = ~UNBLOCKABLE
            raise Wait("its turn to exit", attempt, ready=lambda: True)
        process.exit(status)
        return 0

    return attempt()


def exit(process: Process, status: Int) -> int:
    thread, threads = process.thread, process.threads
    if len(threads) == 1:
        return exit_group(process, status)
    lifecycle.release_locks(process)
    del threads[thread.tid]
    process.scheduler.remove(thread)
    process.mappings.stack_bytes -= thread.stack_size
    process.monitor.thread_exited()
    return sched_yield(process)


def gettid(process: Process) -> int:
    return process.thread.tid


def set_tid_address(process: Process, address: int) -> int:
    process.thread.clear_tid = address
    return process.thread.tid


def set_robust_list(process: Process, head: int, size: int) -> int:
    require(size == 3 * process.arch.word)
    process.thread.robust_list = head
    return 0


def get_robust_list(process: Process, tid: Int, head: int, size: int) -> int:
    process.user.put(head, "W", thread_of(process, tid).robust_list)
    process.user.put(size, "W", 3 * process.arch.word)
    return 0


def arch_prctl(process: Process, request: Int, address: int) -> int:
    segments = process.cpu.state.segs
    if request in (_ARCH_GET_CPUID, _ARCH_SET_CPUID):
        support(request == _ARCH_GET_CPUID or address, "faults at cpuid", errno.ENODEV)
        return request == _ARCH_GET_CPUID
    # The other requests are for features that the guest's processor lacks.
    require(process.arch.word == 8 and request in (*_SETS_BASE, *_GETS_BASE))
    if request in _GETS_BASE:
        process.user.put(address, "Q", segments[_GETS_BASE[request]].base)
    else:
        require(process.memory.is_user_range(address, 1), errno.EPERM)
        segments[_SETS_BASE[request]].base = address
    return 0


def set_thread_area(process: Process, description: int) -> int:
    require(process.arch.word == 4, errno.ENOSYS)
    index, base = process.user.get(description, "iI")
    if index == -1:
        process.user.put(description, "i", index := FIRST_TLS_DESCRIPTOR)
    require(FIRST_TLS_DESCRIPTOR <= index < FIRST_TLS_DESCRIPTOR + 3)
    process.cpu.set_descriptor(index, base)
    return 0


def prctl(process: Process, request: Int, argument: int) -> int:
    thread, user = process.thread, process.user
    if request == _PR_SET_NAME:
        name = user.path(argument).encode(errors="surrogateescape")[:15]
        thread.attributes = thread.attributes._replace(name=name)
    elif request == _PR_GET_NAME:
        user.put(argument, "16s", thread.attributes.name)
    elif request == _PR_CAPBSET_READ:
        require(argument <= _LAST_CAPABILITY)
        return 1
    elif (option := _OPTIONS.get(request)) and request == option.set:
        require(argument in option.values)
        resets = request == _PR_SET_TIMERSLACK and not argument
        process.options[option.get] = option.default if resets else argument
    elif option:
        value = process.options.get(request, option.default)
        if not option.by_pointer:
            return value
        user.put(argument, "i", value)
    elif request != _PR_GET_SECCOMP:
        # Those with large numbers need parts of Linux that it is often built without.
        require(0 < request <= _LAST_OPTION)
        raise Unsupported(f"the option {request}")
    return 0


def sched_yield(process: Process) -> int:
    process.turn_ends = 0
    return 0
