"""The calls that open and change files, as the host answers them."""

import errno
import os
import stat
from contextlib import suppress
from functools import partial

from tracer.linux.fs.nodes import Node, Symlink
from tracer.linux.process import Process
from tracer.linux.real.fifos import Meeting
from tracer.linux.real.host import call, open_at
from tracer.linux.real.nodes import HostFile, HostNode
from tracer.linux.real.open_files import adopted
from tracer.linux.real.tree import Spot, real
from tracer.linux.syscalls import changes, paths
from tracer.linux.syscalls.arguments import Int, Path, require
from tracer.linux.syscalls.paths import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, find, start_of
from tracer.linux.userspace import layout

SERVED = """
    openat readlinkat mkdirat mknodat symlinkat linkat unlinkat renameat2 fchmodat2 fchownat
    utimensat utimensat_time64
"""

_EXCLUSIVE = os.O_CREAT | os.O_EXCL
_WITHOUT_PARTNER = os.O_NONBLOCK | os.O_PATH | os.O_RDWR | os.O_EXCL | os.O_DIRECTORY


def openat(process: Process, at: Int, path: Path, flags: Int, mode: Int) -> int:
    tree, table = real(process.tree), process.descriptors
    table.lowest_free()
    flags &= paths.PATH_FLAGS if flags & os.O_PATH else -1
    follow = not flags & os.O_NOFOLLOW and flags & _EXCLUSIVE != _EXCLUSIVE
    spot, kept = (
        tree.resolve(path, start_of(process, at, path), follow),
        flags & ~paths.CREATION_FLAGS,
    )
    if isinstance(spot, Node):
        paths.prepare(process, spot, flags)
        file = paths.opened(process, spot, kept)
        return table.install(table.lowest_free(), file, flags & os.O_CLOEXEC)

    def install(descriptor: int) -> int:
        file = adopted(process, descriptor, kept)
        return table.install(table.lowest_free(), file, flags & os.O_CLOEXEC)

    node: Node | None = None
    with suppress(OSError):
        node = tree.node_at(spot, follow)
    # The host sees no program running in the file.
    require(node is not process.program.file or not flags & os.O_ACCMODE, errno.ETXTBSY)
    # Python's buffers are not aligned for it.
    flags &= ~os.O_DIRECT
    if isinstance(node, HostNode) and stat.S_ISFIFO(node.mode) and not flags & _WITHOUT_PARTNER:
        raise Meeting(node, flags & os.O_ACCMODE, tree.watch).wait(install)
    if isinstance(node, HostFile) and node.is_shown and flags & os.O_TRUNC:
        descriptor = install(open_at(*spot, flags & ~os.O_TRUNC))
        process.mappings.truncate(node, 0)
        return descriptor
    os.umask(tree.umask)
    return install(open_at(*spot, flags, mode & 0o7777))


def readlinkat(process: Process, at: Int, path: Path, buffer: int, size: Int) -> int:
    require(size > 0)
    node = find(process, at, path, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)
    if isinstance(node, Symlink):
        target = node.target
    else:
        # What is left are the links to descriptors that have no path.
        require(
            not isinstance(node, HostNode) and not node.parent,
            errno.EINVAL if path else errno.ENOENT,
        )
        kind = {stat.S_IFIFO: "pipe", stat.S_IFSOCK: "socket"}.get(stat.S_IFMT(node.mode))
        target = f"{kind or 'anon_inode'}:[{process.tree.number_of(node)}]"
    process.memory.write(buffer, text := os.fsencode(target)[:size])
    return len(text)


def mkdirat(process: Process, at: Int, path: Path, mode: Int) -> int:
    return call("mkdirat", *_name(process, at, path), mode)


def mknodat(process: Process, at: Int, path: Path, mode: Int, device: Int) -> int:
    return call("mknodat", *_name(process, at, path), mode, device)


def symlinkat(process: Process, target: Path, at: Int, path: Path) -> int:
    return call("symlinkat", target, *_name(process, at, path))


def linkat(process: Process, old_at: Int, old: Path, at: Int, path: Path, flags: Int) -> int:
    node = changes.linked_node(process, old_at, old, flags)
    if not isinstance(node, HostNode):
        return -errno.EXDEV
    return call("linkat", AT_FDCWD, node.link, *_name(process, at, path), changes.AT_SYMLINK_FOLLOW)


def unlinkat(process: Process, at: Int, path: Path, flags: Int) -> int:
    return call("unlinkat", *_name(process, at, path), flags)


def renameat2(process: Process, old_at: Int, old: Path, at: Int, path: Path, flags: Int) -> int:
    return call("renameat2", *_name(process, old_at, old), *_name(process, at, path), flags)


def fchmodat2(process: Process, at: Int, path: Path, mode: Int, flags: Int) -> int:
    require(not flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
    node = find(process, at, path, flags)
    if not isinstance(node, HostNode) or isinstance(node, Symlink):
        return changes.fchmodat2(process, at, path, mode, flags)
    return call("chmod", node.link, mode)


def fchownat(process: Process, at: Int, path: Path, owner: Int, group: Int, flags: Int) -> int:
    require(not flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
    if not isinstance(node := find(process, at, path, flags), HostNode):
        return changes.fchownat(process, at, path, owner, group, flags)
    return call("chown", node.link, owner, group)


def utimensat(
    process: Process, at: Int, name: int, times: int, flags: Int, *, wide: bool = False
) -> int:
    if not isinstance(node := changes.timed_node(process, at, name, flags), HostNode):
        return changes.utimensat(process, at, name, times, flags, wide=wide)
    fields = layout("4q", 8).pack(*changes.read_times(process, times, wide))
    return call("utimensat", AT_FDCWD, node.link, fields, 0)


utimensat_time64 = partial(utimensat, wide=True)


def _name(process: Process, at: int, path: str) -> Spot:
    return real(process.tree).name(path, start_of(process, at, path))
