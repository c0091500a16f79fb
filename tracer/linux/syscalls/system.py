"""Calls that ask about the machine and the process."""

import errno
import resource
from functools import partial
from mmap import PROT_WRITE

from tracer.linux.clock import SECOND
from tracer.linux.fs.descriptors import MOST_DESCRIPTORS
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


def getuid(process: Process, *, of: str = "user") -> int:
    return int(getattr(process.ids, of))


def getresuid(process: Process, real: int, effective: int, saved: int, *, of: str = "user") -> int:
    for address in (real, effective, saved):
        process.user.put(address, "I", getuid(process, of=of))
    return 0


def setresuid(process: Process, real: Int, effective: Int, saved: Int, *, of: str = "user") -> int:
    """The guest can only become who it is."""
    is_same = {real, effective, saved} <= {-1, getuid(process, of=of)}
    require(is_same or not process.ids.user, errno.EPERM)
    support(is_same, "changing the user or the group", errno.EPERM)
    return 0


def setreuid(process: Process, real: Int, effective: Int, *, of: str = "user") -> int:
    return setresuid(process, real, effective, -1, of=of)


def setuid(process: Process, user: Int, *, of: str = "user") -> int:
    require(user != -1)
    return setresuid(process, user, user, user, of=of)


def getgroups(process: Process, size: Int, result: int) -> int:
    groups = process.ids.other_groups
    require(not size or size >= len(groups))
    if size and groups:
        process.user.put(result, f"{len(groups)}I", *groups)
    return len(groups)


def personality(process: Process, wanted: Int) -> int:
    support(wanted in (-1, _ADDR_NO_RANDOMIZE), f"the personality {wanted:#x}")
    return _ADDR_NO_RANDOMIZE


def sync(process: Process) -> int:
    return 0


def syncfs(process: Process, descriptor: Int) -> int:
    process.descriptors.usable(descriptor)
    return 0


getgroups32 = getgroups
geteuid = getuid32 = geteuid32 = getuid
getresuid32, setuid32, setreuid32, setresuid32 = getresuid, setuid, setreuid, setresuid
getgid = getegid = getgid32 = getegid32 = partial(getuid, of="user_group")
getresgid = getresgid32 = partial(getresuid, of="user_group")
setgid = setgid32 = partial(setuid, of="user_group")
setregid = setregid32 = partial(setreuid, of="user_group")
setresgid = setresgid32 = partial(setresuid, of="user_group")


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
    if which == resource.RLIMIT_NOFILE and (most := process.descriptors.ceiling):
        support(hard <= most, f"over {most:,} descriptors", errno.EPERM)
    require(hard <= _limit(process, which)[1], errno.EPERM)
    if which == resource.RLIMIT_NOFILE:
        process.descriptors.limit = soft
    elif which == resource.RLIMIT_STACK and not process.program.user:
        # A shell's `ulimit -s` is meant for the programs that it runs, and holds for those.
        pass
    elif which != resource.RLIMIT_CORE and soft != _limit(process, which)[0]:
        fix = "--stack-size sets the stack's" if which == resource.RLIMIT_STACK else ""
        cause = "the program set a resource limit, which tracer does not enforce"
        process.note(Topic.SYSTEM_CALL, "setrlimit", cause, fix)
    process.limits[which] = soft, hard
