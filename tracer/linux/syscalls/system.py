"""Calls that ask about the machine and the process. Every answer is fixed."""

import errno
import resource
from mmap import PROT_WRITE

from tracer.linux.clock import SECOND
from tracer.linux.fs.descriptors import MOST_DESCRIPTORS
from tracer.linux.ids import UID
from tracer.linux.mappings import MOST_WRITABLE
from tracer.linux.process import Process
from tracer.linux.signals import MOST_QUEUED
from tracer.linux.syscalls.arguments import Int, process_of, require, support
from tracer.linux.threads import MOST_THREADS
from tracer.machine.memory import PAGE
from tracer.notices import Topic

_UNLIMITED = (1 << 64) - 1
_RESOURCES = 16
_MOST_RANDOM_BYTES = (1 << 25) - 1
_GRND_RANDOM_AND_INSECURE = 6
_ADDR_NO_RANDOMIZE = 0x4_0000


def getpid(process: Process) -> int:
    return process.pid


def getppid(process: Process) -> int:
    return process.parent_pid


def getuid(process: Process) -> int:
    return UID


def getresuid(process: Process, real: int, effective: int, saved: int) -> int:
    for address in (real, effective, saved):
        process.user.put(address, "I", UID)
    return 0


def setresuid(process: Process, real: Int, effective: Int, saved: Int) -> int:
    """The guest has no privilege, so it can only become who it is."""
    require({real, effective, saved} <= {-1, UID}, errno.EPERM)
    return 0


def setreuid(process: Process, real: Int, effective: Int) -> int:
    return setresuid(process, real, effective, -1)


def setuid(process: Process, user: Int) -> int:
    require(user != -1)
    return setresuid(process, user, user, user)


def getgroups(process: Process, size: Int) -> int:
    require(size >= 0)
    return 0


def personality(process: Process, wanted: Int) -> int:
    support(wanted in (-1, _ADDR_NO_RANDOMIZE), f"the personality {wanted:#x}")
    return _ADDR_NO_RANDOMIZE


def sync(process: Process) -> int:
    return 0


def syncfs(process: Process, descriptor: Int) -> int:
    process.descriptors.usable(descriptor)
    return 0


getgroups32 = getgroups
geteuid = getgid = getegid = getuid32 = geteuid32 = getgid32 = getegid32 = getuid
getresgid = getresuid32 = getresgid32 = getresuid
setgid = setuid32 = setgid32 = setuid
setregid = setreuid32 = setregid32 = setreuid
setresgid = setresuid32 = setresgid32 = setresuid


def uname(process: Process, result: int) -> int:
    machine = b"x86_64" if process.arch.word == 8 else b"i686"
    process.user.put(result, "65s" * 6, b"Linux", b"tracer", b"6.1.0", b"#1", machine, b"(none)")
    return 0


def sysinfo(process: Process, result: int) -> int:
    pages, uptime = MOST_WRITABLE // PAGE, process.clock.now() // SECOND & process.arch.mask
    fields = "W3W6WQ2WI4x" if process.arch.word == 8 else "W3W6WI2WI8x"
    process.user.put(result, fields, uptime, 0, 0, 0, pages, pages, 0, 0, 0, 0, 1, 0, 0, PAGE)
    return 0


def getrandom(process: Process, buffer: int, size: int, flags: Int) -> int:
    require(not flags & ~7 and flags & _GRND_RANDOM_AND_INSECURE != _GRND_RANDOM_AND_INSECURE)
    usable = process.memory.extent(buffer, min(size, _MOST_RANDOM_BYTES), PROT_WRITE)
    require(usable or not size, errno.EFAULT)
    process.memory.write(buffer, process.random.read(usable))
    return usable


def prlimit64(process: Process, pid: Int, which: Int, new: int, old: int) -> int:
    target = process_of(process, pid)
    previous = _limit(target, which)
    if new:
        _set_limit(target, which, *process.user.get(new, "QQ"))
    process.user.offer(old, "QQ", *previous)
    return 0


def getrlimit(process: Process, which: Int, result: int) -> int:
    limits = (min(limit, process.arch.mask) for limit in _limit(process, which))
    process.user.put(result, "WW", *limits)
    return 0


ugetrlimit = getrlimit


def setrlimit(process: Process, which: Int, new: int) -> int:
    limits = process.user.get(new, "WW")
    _set_limit(process, which, *(_UNLIMITED if n == process.arch.mask else n for n in limits))
    return 0


def _limit(process: Process, which: int) -> tuple[int, int]:
    require(0 <= which < _RESOURCES)
    start, end = process.mappings.stack
    fixed = {
        resource.RLIMIT_STACK: (end - start, _UNLIMITED),
        resource.RLIMIT_NOFILE: (MOST_DESCRIPTORS, MOST_DESCRIPTORS),
        resource.RLIMIT_NPROC: (MOST_THREADS, MOST_THREADS),
        resource.RLIMIT_SIGPENDING: (MOST_QUEUED, MOST_QUEUED),
        resource.RLIMIT_CORE: (0, _UNLIMITED),
        resource.RLIMIT_NICE: (0, 0),
        resource.RLIMIT_RTPRIO: (0, 0),
    }
    return (fixed | process.limits).get(which, (_UNLIMITED, _UNLIMITED))


def _set_limit(process: Process, which: int, soft: int, hard: int) -> None:
    require(soft <= hard)
    if which == resource.RLIMIT_NOFILE:
        support(hard <= MOST_DESCRIPTORS, f"over {MOST_DESCRIPTORS:,} descriptors", errno.EPERM)
    require(hard <= _limit(process, which)[1], errno.EPERM)
    if which == resource.RLIMIT_NOFILE:
        process.descriptors.limit = soft
    elif which != resource.RLIMIT_CORE and soft != _limit(process, which)[0]:
        fix = "--stack-size sets the stack's" if which == resource.RLIMIT_STACK else ""
        cause = "the program set a resource limit, which tracer does not enforce"
        process.note(Topic.SYSTEM_CALL, "setrlimit", cause, fix)
    process.limits[which] = soft, hard
