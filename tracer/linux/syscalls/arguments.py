"""The types that system calls declare for their arguments. A plain `int` is an unsigned word."""

import errno
from typing import Annotated

from tracer.linux.clock import SECOND
from tracer.linux.process import Process
from tracer.linux.threads import Thread
from tracer.linux.userspace import Unsupported, failure

Int = Annotated[int, "the low 32 bits, signed"]
Long = Annotated[int, "a signed word"]
Offset = Annotated[int, "64 bits, signed: two registers on i386"]
Halves = Annotated[int, "an Offset that takes two registers on x86-64 too"]
Path = Annotated[str, "a pointer to a string"]

MICROSECOND = 1000


def require(holds: object, otherwise: int = errno.EINVAL) -> None:
    if not holds:
        raise failure(otherwise)


def support(holds: object, what: str, otherwise: int = errno.EINVAL) -> None:
    """As `require`, where Linux would have done what was asked."""
    if not holds:
        raise Unsupported(what, otherwise)


def thread_of(process: Process, tid: int) -> Thread:
    """A thread of any process by its id, which is 0 for the caller."""
    require(not tid or tid in process.scheduler.threads, errno.ESRCH)
    return process.scheduler.threads.get(tid, process.thread)


def process_of(process: Process, pid: int) -> Process:
    """Likewise for a process, which may have ended. The id of any of its threads serves."""
    kernel = process.kernel
    known = kernel.living.get(pid) or kernel.zombies.get(pid)
    return known or kernel.living[thread_of(process, pid).pid]


def read_time(process: Process, address: int, wide: bool, unit: int = 1) -> int:
    """A `timespec` in nanoseconds, or with `unit` a `timeval`. i386's `wide` ones have 64 bits."""
    seconds, fraction = process.user.get(address, "qi" if wide else "ww")
    require(seconds >= 0 and 0 <= fraction * unit < SECOND)
    return seconds * SECOND + fraction * unit


def offer_times(process: Process, address: int, *times: int, wide: bool, unit: int = 1) -> None:
    """The opposite of `read_time`, for consecutive structures."""
    most = (1 << 63 if wide else 1 << process.arch.bits - 1) - 1
    fields = [n for time in times for n in (min(time // SECOND, most), time % SECOND // unit)]
    process.user.offer(address, ("q" if wide else "w") * len(fields), *fields)
