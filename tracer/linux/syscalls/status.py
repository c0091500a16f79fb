"""The `stat` family."""

import errno
import os

from tracer.linux.clock import SECOND
from tracer.linux.fs.nodes import Node, Status
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Path, require
from tracer.linux.syscalls.paths import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, find

_STATX_BASIC_STATS = 0x7FF
_AT_NO_AUTOMOUNT, _AT_STATX_SYNC_TYPE = 0x800, 0x6000
_STAT_FLAGS = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | _AT_NO_AUTOMOUNT | _AT_STATX_SYNC_TYPE


def newfstatat(process: Process, at: Int, path: Path, buffer: int, flags: Int) -> int:
    """x86-64's `struct stat`, or i386's `struct stat64`."""
    require(not flags & ~_STAT_FLAGS)
    status, mask = process.tree.status(find(process, at, path, flags)), process.arch.mask
    disk, number, links, mode, owner, device, *sizes, _ = status
    rest = *owner, device, *sizes, *(part & mask for time in _times(status) for part in time)
    if process.arch.word == 8:
        process.user.put(buffer, "3Q3I4x4Q6Q24x", disk, number, links, mode, *rest)
    else:
        fields = disk, number & mask, mode, links, *rest, number
        process.user.put(buffer, "Q4x5IQ4xQIQ6IQ", *fields)
    return 0


def stat(process: Process, path: Path, buffer: int) -> int:
    return newfstatat(process, AT_FDCWD, path, buffer, 0)


def lstat(process: Process, path: Path, buffer: int) -> int:
    return newfstatat(process, AT_FDCWD, path, buffer, AT_SYMLINK_NOFOLLOW)


def fstat(process: Process, descriptor: Int, buffer: int) -> int:
    return newfstatat(process, max(descriptor, -1), "", buffer, AT_EMPTY_PATH)


stat64, lstat64, fstat64, fstatat64 = stat, lstat, fstat, newfstatat


def statx(process: Process, at: Int, path: Path, flags: Int, wanted: int, buffer: int) -> int:
    require(not flags & ~_STAT_FLAGS)
    status = process.tree.status(find(process, at, path, flags))
    accessed, modified, changed = _times(status)
    head = _STATX_BASIC_STATS, status.block_size, status.links, *status.owner, status.mode
    devices = (part(d) for d in (status.device, status.disk) for part in (os.major, os.minor))
    fields = *head, status.number, status.size, status.sectors, *accessed, *changed, *modified
    process.user.put(buffer, "2I8x3IH2x3Q8x qI4x16xqI4xqI4x 4I112x", *fields, *devices)
    return 0


def statfs(process: Process, path: Path, buffer: int) -> int:
    return _describe_file_system(process, process.tree.find(path), buffer, "W")


def fstatfs(process: Process, descriptor: Int, buffer: int) -> int:
    return _describe_file_system(process, find(process, descriptor, "", AT_EMPTY_PATH), buffer, "W")


def statfs64(process: Process, path: Path, size: int, buffer: int) -> int:
    return _describe_file_system(process, process.tree.find(path), buffer, "Q")


def fstatfs64(process: Process, descriptor: Int, size: int, buffer: int) -> int:
    return _describe_file_system(process, find(process, descriptor, "", AT_EMPTY_PATH), buffer, "Q")


def _times(status: Status) -> list[tuple[int, int]]:
    return [divmod(time, SECOND) for time in status.times]


def _describe_file_system(process: Process, node: Node, buffer: int, count: str) -> int:
    fields = process.tree.file_system(node)
    require(count == "Q" or max(fields) <= process.arch.mask, errno.EOVERFLOW)
    process.user.put(buffer, f"2W5{count}8x7W", *fields, 0, 0, 0, 0)
    return 0
