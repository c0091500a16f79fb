"""Calls that start, describe and end threads."""

import errno
from contextlib import suppress
from typing import NamedTuple

from tracer.linux.process import Process
from tracer.linux.signals import LAST_SIGNAL
from tracer.linux.syscalls.arguments import Int, require, support, thread_of
from tracer.linux.syscalls.table import fail
from tracer.linux.thread_stacks import stack_block
from tracer.linux.threads import MOST_THREADS
from tracer.linux.userspace import Unsupported
from tracer.machine.cpu import FIRST_TLS_DESCRIPTOR
from tracer.machine.cpu_state import FS, GS
from tracer.machine.memory import BadAddress

_CLONE_VM, _CLONE_SIGHAND, _CLONE_THREAD, _CLONE_SETTLS = 0x100, 0x800, 0x1_0000, 0x8_0000
_CLONE_PARENT_SETTID, _CLONE_CHILD_CLEARTID, _CLONE_CHILD_SETTID = 0x10_0000, 0x20_0000, 0x100_0000
_CLONE_FS, _CLONE_FILES, _CLONE_SYSVSEM, _CLONE_DETACHED = 0x200, 0x400, 0x4_0000, 0x40_0000
_CLONE_REQUIRED = _CLONE_VM | _CLONE_FS | _CLONE_FILES | _CLONE_SIGHAND | _CLONE_THREAD
_CLONE_TIDS = _CLONE_PARENT_SETTID | _CLONE_CHILD_CLEARTID | _CLONE_CHILD_SETTID
_CLONE_OPTIONAL = _CLONE_TIDS | _CLONE_SETTLS | _CLONE_SYSVSEM | _CLONE_DETACHED
_ARCH_GET_CPUID, _ARCH_SET_CPUID = 0x1011, 0x1012
_SETS_BASE, _GETS_BASE = {0x1001: GS, 0x1002: FS}, {0x1003: FS, 0x1004: GS}
_PR_SET_NAME, _PR_GET_NAME, _PR_GET_SECCOMP, _PR_CAPBSET_READ = 15, 16, 21, 23
_LAST_OPTION, _LAST_CAPABILITY = 80, 40


class _Option(NamedTuple):
    """A setting of prctl(2) that changes nothing in a lone process, and is kept to be read back."""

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
    process.exit(status)
    return 0


def exit(process: Process, status: Int) -> int:
    thread, threads = process.thread, process.scheduler.threads
    if len(threads) == 1:
        return exit_group(process, status)
    from tracer.linux.syscalls.futex import release_held_locks

    release_held_locks(process)
    with suppress(BadAddress):
        process.user.offer(thread.clear_tid, "I", 0)
        process.futexes.wake(thread.clear_tid, 1)
    del threads[thread.tid]
    process.mappings.stack_bytes -= thread.stack_size
    process.monitor.thread_exited()
    return sched_yield(process)


def clone(process: Process, flags: int, sp: int, parent_tid: int, fourth: int, fifth: int) -> int:
    child_tid, tls = (fourth, fifth) if process.arch.word == 8 else (fifth, fourth)
    return _start_thread(process, flags, range(sp, sp), (parent_tid, child_tid), tls)


def clone3(process: Process, arguments: int, size: int) -> int:
    require(size >= 64)
    flags, _, child_tid, parent_tid, _, start, length, tls = process.user.get(arguments, "8Q")
    require(process.memory.is_user_range(start, length))
    return _start_thread(process, flags, range(start, start + length), (parent_tid, child_tid), tls)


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


def _start_thread(
    process: Process, flags: int, stack: range, tids: tuple[int, int], tls: int
) -> int:
    cpu, scheduler, (parent_tid, child_tid) = process.cpu, process.scheduler, tids
    if not flags & _CLONE_THREAD:
        return fail("fork")
    require(flags & _CLONE_VM and flags & _CLONE_SIGHAND)
    unlike = flags & ~(_CLONE_OPTIONAL | 0xFF) ^ _CLONE_REQUIRED
    support(not unlike, f"a thread whose flags differ from a pthread's by {unlike:#x}")
    support(len(scheduler.threads) < MOST_THREADS, f"over {MOST_THREADS:,} threads", errno.EAGAIN)
    if flags & _CLONE_SETTLS and cpu.arch.word == 4:
        (tls,) = process.user.get(tls, "4xI")
    thread, parent = scheduler.create(process.thread.mask), cpu.save()
    cpu[cpu.arch.registers[0]], cpu.sp = 0, stack.stop or cpu.sp
    if flags & _CLONE_SETTLS:
        cpu.state.segs[FS if cpu.arch.word == 8 else GS].base = tls
    thread.context, thread.attributes = cpu.save(), process.thread.attributes
    cpu.restore(parent)
    thread.clear_tid = child_tid if flags & _CLONE_CHILD_CLEARTID else 0
    for flag, address in ((_CLONE_PARENT_SETTID, parent_tid), (_CLONE_CHILD_SETTID, child_tid)):
        with suppress(BadAddress):
            process.user.offer(address if flags & flag else 0, "I", thread.tid)
    if block := stack_block(process.memory, stack, tls if flags & _CLONE_SETTLS else 0):
        process.monitor.stack_created("thread", block, stack.stop)
        thread.stack_size = min(len(stack), process.mappings.stack[1] - process.mappings.stack[0])
        process.mappings.stack_bytes += thread.stack_size
    process.turn_ends = min(process.turn_ends, process.monitor.steps + scheduler.quantum())
    return thread.tid
