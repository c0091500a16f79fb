"""Calls that start, describe and end threads."""

import errno
from contextlib import suppress

from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, require
from tracer.linux.syscalls.table import refuse
from tracer.linux.thread_stacks import stack_block
from tracer.linux.threads import MOST_THREADS
from tracer.machine.cpu import FIRST_TLS_DESCRIPTOR
from tracer.machine.cpu_state import FS, GS
from tracer.machine.memory import BadAddress
from tracer.notices import Topic

_CLONE_VM, _CLONE_SIGHAND, _CLONE_THREAD, _CLONE_SETTLS = 0x100, 0x800, 0x1_0000, 0x8_0000
_CLONE_PARENT_SETTID, _CLONE_CHILD_CLEARTID, _CLONE_CHILD_SETTID = 0x10_0000, 0x20_0000, 0x100_0000
_SETS_BASE, _GETS_BASE = {0x1001: GS, 0x1002: FS}, {0x1003: FS, 0x1004: GS}
_PR_SET_NAME, _PR_GET_NAME = 15, 16


def exit_group(process: Process, status: Int) -> int:
    process.exit(status)
    return 0


def exit(process: Process, status: Int) -> int:
    thread, threads = process.thread, process.scheduler.threads
    if len(threads) == 1:
        return exit_group(process, status)
    from tracer.linux.syscalls.futex import release_held_locks

    with suppress(BadAddress):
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


def set_robust_list(process: Process, head: int) -> int:
    process.thread.robust_list = head
    return 0


def arch_prctl(process: Process, request: Int, address: int) -> int:
    segments = process.cpu.state.segs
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


def prctl(process: Process, request: Int, address: int) -> int:
    require(request in (_PR_SET_NAME, _PR_GET_NAME))
    if request == _PR_SET_NAME:
        process.thread.name = process.user.path(address).encode(errors="surrogateescape")[:15]
    else:
        process.user.put(address, "16s", process.thread.name)
    return 0


def sched_yield(process: Process) -> int:
    process.turn_ends = 0
    return 0


def _start_thread(
    process: Process, flags: int, stack: range, tids: tuple[int, int], tls: int
) -> int:
    cpu, scheduler, (parent_tid, child_tid) = process.cpu, process.scheduler, tids
    if not flags & _CLONE_THREAD:
        return refuse(process, "fork")
    require(flags & _CLONE_VM and flags & _CLONE_SIGHAND)
    if len(scheduler.threads) >= MOST_THREADS:
        cause = f"a thread could not start: tracer runs at most {MOST_THREADS:,} at once"
        process.note(Topic.SYSTEM_CALL, "clone", cause)
        return -errno.EAGAIN
    if flags & _CLONE_SETTLS and cpu.arch.word == 4:
        (tls,) = process.user.get(tls, "4xI")
    thread, parent = scheduler.create(process.thread.mask), cpu.save()
    cpu[cpu.arch.registers[0]], cpu.sp = 0, stack.stop or cpu.sp
    if flags & _CLONE_SETTLS:
        cpu.state.segs[FS if cpu.arch.word == 8 else GS].base = tls
    thread.context, thread.name = cpu.save(), process.thread.name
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
