"""The calls of sched(7), for a user without privilege. No setting changes the order of turns."""

import errno
import os
from functools import partial

from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, offer_times, require, support, thread_of
from tracer.linux.threads import PROCESSORS, Thread

_REAL_TIME = (os.SCHED_FIFO, os.SCHED_RR)
_ORDINARY = (os.SCHED_OTHER, os.SCHED_BATCH, os.SCHED_IDLE)
_SCHED_DEADLINE = 6
_TIME_SLICE = 4_000_000
_NICEST = 19


def sched_getaffinity(process: Process, tid: Int, size: Int, result: int) -> int:
    require(size and not size % process.arch.word)
    process.user.put(result, "W", thread_of(process, tid).attributes.processors)
    return process.arch.word


def sched_setaffinity(process: Process, tid: Int, size: Int, wanted: int) -> int:
    mask = int.from_bytes(process.memory.read(wanted, min(size % (1 << 32), 128)), "little")
    thread, processors = thread_of(process, tid), mask & (1 << PROCESSORS) - 1
    require(mask)
    support(processors, f"processors besides the first {PROCESSORS}")
    thread.attributes = thread.attributes._replace(processors=processors)
    return 0


def getcpu(process: Process, processor: int, node: int) -> int:
    allowed = process.thread.attributes.processors
    process.user.offer(processor, "I", (allowed & -allowed).bit_length() - 1)
    process.user.offer(node, "I", 0)
    return 0


def sched_getscheduler(process: Process, tid: Int) -> int:
    require(tid >= 0)
    return thread_of(process, tid).attributes.policy


def sched_setscheduler(process: Process, tid: Int, policy: Int, parameters: int) -> int:
    require(tid >= 0 and policy >= 0 and parameters)
    (priority,) = process.user.get(parameters, "i")
    thread, plain = thread_of(process, tid), policy & ~os.SCHED_RESET_ON_FORK
    require(plain in (*_ORDINARY, *_REAL_TIME))
    lowest, highest = sched_get_priority_min(process, plain), sched_get_priority_max(process, plain)
    require(lowest <= priority <= highest)
    support(plain in _ORDINARY, "real-time scheduling", errno.EPERM)
    old = thread.attributes.policy
    require(plain == os.SCHED_IDLE or old & ~os.SCHED_RESET_ON_FORK != os.SCHED_IDLE, errno.EPERM)
    require(not old & ~policy & os.SCHED_RESET_ON_FORK, errno.EPERM)
    thread.attributes = thread.attributes._replace(policy=policy)
    return 0


def sched_getparam(process: Process, tid: Int, result: int) -> int:
    require(result)
    sched_getscheduler(process, tid)
    process.user.put(result, "i", 0)
    return 0


def sched_setparam(process: Process, tid: Int, parameters: int) -> int:
    return sched_setscheduler(process, tid, sched_getscheduler(process, tid), parameters)


def sched_get_priority_min(process: Process, policy: Int) -> int:
    require(policy in (*_ORDINARY, *_REAL_TIME, _SCHED_DEADLINE))
    return int(policy in _REAL_TIME)


def sched_get_priority_max(process: Process, policy: Int) -> int:
    return 99 * sched_get_priority_min(process, policy)


def sched_rr_get_interval(process: Process, tid: Int, result: int, *, wide: bool = False) -> int:
    sched_getscheduler(process, tid)
    require(result, errno.EFAULT)
    offer_times(process, result, _TIME_SLICE, wide=wide)
    return 0


sched_rr_get_interval_time64 = partial(sched_rr_get_interval, wide=True)


def getpriority(process: Process, which: Int, who: Int) -> int:
    """The kernel gives 20 minus the niceness, so that no result looks like an error."""
    return 20 - min(thread.attributes.niceness for thread in _chosen(process, which, who))


def setpriority(process: Process, which: Int, who: Int, niceness: Int) -> int:
    for thread in _chosen(process, which, who):
        require(niceness >= thread.attributes.niceness, errno.EACCES)
        thread.attributes = thread.attributes._replace(niceness=min(niceness, _NICEST))
    return 0


def nice(process: Process, change: Int) -> int:
    require(change >= 0, errno.EPERM)
    return setpriority(process, os.PRIO_PROCESS, 0, process.thread.attributes.niceness + change)


def _chosen(process: Process, which: int, who: int) -> list[Thread]:
    if which == os.PRIO_PROCESS:
        return [thread_of(process, who)]
    require(which in (os.PRIO_PGRP, os.PRIO_USER))
    group, living = who or process.group, process.kernel.living.values()
    members = [
        p for p in living if (p.group == group if which == os.PRIO_PGRP else who in (0, p.ids.user))
    ]
    require(members, errno.ESRCH)
    return [thread for member in members for thread in member.threads.values()]
