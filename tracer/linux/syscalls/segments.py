"""System V shared memory. A segment is a file with no name, which only the guest has."""

import errno
from mmap import MAP_SHARED, PROT_EXEC, PROT_READ, PROT_WRITE

from tracer.linux.fs.nodes import File, Segment
from tracer.linux.mappings import View
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, require, support
from tracer.linux.syscalls.memory import choose, show
from tracer.linux.userspace import failure
from tracer.machine.memory import PAGE, page_up

_PRIVATE, _CREATE, _EXCLUSIVE = 0, 0o1000, 0o2000
_READ_ONLY, _ROUND, _REMAP, _EXECUTE = 0o10000, 0o20000, 0o40000, 0o100000
_REMOVE, _STAT, _WIDE = 0, 2, 0x100
_DESTROYED = 0o1000
_MAP_FIXED_NOREPLACE = 0x10_0000
# `struct shmid64_ds`: key, owner, creator, mode, size, the creator's pid and the attachments.
_STATUS = {4: "i4II12xI24xi4xI8x", 8: "i4II24xQ24xi4xQ16x"}


def shmget(process: Process, key: Int, size: int, flags: Int) -> int:
    segments = process.kernel.segments
    for identity, segment in enumerate(segments):
        if segment and key == segment.key != _PRIVATE:
            require(not (flags & _CREATE and flags & _EXCLUSIVE), errno.EEXIST)
            require(size <= segment.size)
            return identity
    require(key == _PRIVATE or flags & _CREATE, errno.ENOENT)
    require(size)
    file = File(flags & 0o777, process.tree.quota)
    file.truncate(page_up(size))
    segments.append(Segment(file, key, size, process.pid))
    return len(segments) - 1


def shmat(process: Process, identity: Int, address: int, flags: Int) -> int:
    file, writes = _segment(process, identity).file, not flags & _READ_ONLY
    support(not flags & _REMAP, "SHM_REMAP")
    address -= address % PAGE if flags & _ROUND else 0
    require(not address or process.memory.is_free(address, file.size))
    address = choose(process, address, file.size, MAP_SHARED | _MAP_FIXED_NOREPLACE * bool(address))
    access = PROT_READ | PROT_WRITE * writes | PROT_EXEC * bool(flags & _EXECUTE)
    show(process, View(address, address + file.size, file, 0, access, True, writes))
    return address


def shmdt(process: Process, address: int) -> int:
    files = [segment.file for segment in process.kernel.segments if segment]
    views = process.mappings.views_in(address, address + 1)
    found = [view.file for view in views if view.file in files and not view.offset]
    require(found)
    process.mappings.unmap(address, found[0].size)
    _sweep(process)
    return 0


def shmctl(process: Process, identity: Int, command: Int, status: int) -> int:
    segment, command = _segment(process, identity), command & ~_WIDE
    if command == _REMOVE:
        process.kernel.segments[identity] = segment._replace(key=_PRIVATE, is_removed=True)
        _sweep(process)
        return 0
    support(command == _STAT, f"the command {command}")
    mode = segment.file.mode & 0o777 | _DESTROYED * segment.is_removed
    attached = sum(not view.offset for _, view in process.mappings.everywhere(segment.file))
    owner = process.ids.user, process.ids.user_group
    fields = segment.key, *owner, *owner, mode, segment.size, segment.creator, attached
    process.user.put(status, _STATUS[process.arch.word], *fields)
    return 0


def _segment(process: Process, identity: int) -> Segment:
    _sweep(process)
    segments = process.kernel.segments
    if not 0 <= identity < len(segments) or (segment := segments[identity]) is None:
        raise failure(errno.EINVAL)
    return segment


def _sweep(process: Process) -> None:
    """One that is removed lasts while it is attached."""
    segments = process.kernel.segments
    for identity, segment in enumerate(segments):
        if segment and segment.is_removed and not process.mappings.everywhere(segment.file):
            segments[identity] = None
