"""Calls on paths that are short for more general ones, whichever module serves those."""

import os

from tracer.linux.process import Process
from tracer.linux.syscalls import table
from tracer.linux.syscalls.arguments import Int, Path
from tracer.linux.syscalls.paths import AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW


def open(process: Process, path: Path, flags: Int, mode: Int) -> int:
    return _as(process, "openat", AT_FDCWD, path, flags, mode)


def creat(process: Process, path: Path, mode: Int) -> int:
    return open(process, path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode)


def readlink(process: Process, path: Path, buffer: int, size: Int) -> int:
    return _as(process, "readlinkat", AT_FDCWD, path, buffer, size)


def mkdir(process: Process, path: Path, mode: Int) -> int:
    return _as(process, "mkdirat", AT_FDCWD, path, mode)


def rmdir(process: Process, path: Path) -> int:
    return _as(process, "unlinkat", AT_FDCWD, path, AT_REMOVEDIR)


def unlink(process: Process, path: Path) -> int:
    return _as(process, "unlinkat", AT_FDCWD, path, 0)


def renameat(process: Process, old_at: Int, old: Path, at: Int, path: Path) -> int:
    return _as(process, "renameat2", old_at, old, at, path, 0)


def rename(process: Process, old: Path, path: Path) -> int:
    return renameat(process, AT_FDCWD, old, AT_FDCWD, path)


def link(process: Process, old: Path, path: Path) -> int:
    return _as(process, "linkat", AT_FDCWD, old, AT_FDCWD, path, 0)


def symlink(process: Process, target: Path, path: Path) -> int:
    return _as(process, "symlinkat", target, AT_FDCWD, path)


def mknod(process: Process, path: Path, mode: Int, device: Int) -> int:
    return _as(process, "mknodat", AT_FDCWD, path, mode, device)


def fchmodat(process: Process, at: Int, path: Path, mode: Int) -> int:
    return _as(process, "fchmodat2", at, path, mode, 0)


def chmod(process: Process, path: Path, mode: Int) -> int:
    return fchmodat(process, AT_FDCWD, path, mode)


def fchmod(process: Process, descriptor: Int, mode: Int) -> int:
    process.descriptors.usable(descriptor)
    return _as(process, "fchmodat2", descriptor, "", mode, AT_EMPTY_PATH)


def chown(process: Process, path: Path, owner: Int, group: Int) -> int:
    return _as(process, "fchownat", AT_FDCWD, path, owner, group, 0)


def lchown(process: Process, path: Path, owner: Int, group: Int) -> int:
    return _as(process, "fchownat", AT_FDCWD, path, owner, group, AT_SYMLINK_NOFOLLOW)


def fchown(process: Process, descriptor: Int, owner: Int, group: Int) -> int:
    return _as(process, "fchownat", descriptor, "", owner, group, AT_EMPTY_PATH)


chown32, lchown32, fchown32 = chown, lchown, fchown


def _as(process: Process, name: str, *arguments: object) -> int:
    function = table.function(name, process.kernel.calls)
    assert function is not None
    return function(process, *arguments)
