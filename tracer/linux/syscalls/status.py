"""The `stat` family. Owners, devices, inode numbers and the host's times are all fixed."""

import os

from tracer.linux.clock import SECOND
from tracer.linux.fs.console import Terminal
from tracer.linux.fs.nodes import MOST_PRIVATE_BYTES, Node
from tracer.linux.ids import UID
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Path, require
from tracer.linux.syscalls.paths import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, find

_DISK = os.makedev(8, 1)
_BLOCK = 4096
_STATX_BASIC_STATS = 0x7FF
_AT_NO_AUTOMOUNT, _AT_STATX_SYNC_TYPE = 0x800, 0x6000
_STAT_FLAGS = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | _AT_NO_AUTOMOUNT | _AT_STATX_SYNC_TYPE
_TMPFS_MAGIC = 0x0102_1994


def newfstatat(process: Process, at: Int, path: Path, buffer: int, flags: Int) -> int:
    """x86-64's `struct stat`, or i386's `struct stat64`."""
    require(not flags & ~_STAT_FLAGS)
    node, mask = find(process, at, path, flags), process.arch.mask
    number, (size, block_size, blocks) = process.tree.number_of(node), _sizes(node)
    links = process.tree.links_of(node)
    times = [part & mask for time in _times(node) for part in time]
    rest = UID, UID, node.device, size, block_size, blocks, *times
    if process.arch.word == 8:
        process.user.put(buffer, "3Q3I4x4Q6Q24x", _DISK, number, links, node.mode, *rest)
    else:
        fields = _DISK, number, node.mode, links, *rest, number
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
    node = find(process, at, path, flags)
    size, block_size, blocks = _sizes(node)
    links, (accessed, modified, changed) = process.tree.links_of(node), _times(node)
    head = _STATX_BASIC_STATS, block_size, links, UID, UID, node.mode
    devices = (part(device) for device in (node.device, _DISK) for part in (os.major, os.minor))
    fields = *head, process.tree.number_of(node), size, blocks, *accessed, *changed, *modified
    process.user.put(buffer, "2I8x3IH2x3Q8x qI4x16xqI4xqI4x 4I112x", *fields, *devices)
    return 0


def statfs(process: Process, path: Path, buffer: int) -> int:
    process.tree.find(path)
    return _describe_file_system(process, buffer, "W")


def fstatfs(process: Process, descriptor: Int, buffer: int) -> int:
    find(process, descriptor, "", AT_EMPTY_PATH)
    return _describe_file_system(process, buffer, "W")


def statfs64(process: Process, path: Path, size: int, buffer: int) -> int:
    process.tree.find(path)
    return _describe_file_system(process, buffer, "Q")


def fstatfs64(process: Process, descriptor: Int, size: int, buffer: int) -> int:
    find(process, descriptor, "", AT_EMPTY_PATH)
    return _describe_file_system(process, buffer, "Q")


def _sizes(node: Node) -> tuple[int, int, int]:
    """Its size, its block size, and the sectors that it takes."""
    size = node.size
    return size, 1024 if isinstance(node, Terminal) else _BLOCK, -(-size // _BLOCK) * 8


def _times(node: Node) -> list[tuple[int, int]]:
    return [divmod(time, SECOND) for time in (node.accessed, node.modified, node.changed)]


def _describe_file_system(process: Process, buffer: int, count: str) -> int:
    total, free = MOST_PRIVATE_BYTES // _BLOCK, max(process.tree.quota.left, 0) // _BLOCK
    counts = total, free, free, total, free
    fields = _TMPFS_MAGIC, _BLOCK, *counts, 255, _BLOCK, 0x20, 0, 0, 0, 0
    process.user.put(buffer, f"2W5{count}8x7W", *fields)
    return 0
