"""Calls that make, move, remove and alter files. The host follows only under --allow-write."""

import errno
import os
import stat
from functools import partial

from tracer.linux.clock import EPOCH, SECOND
from tracer.linux.fs.nodes import Directory, File, Node, Symlink
from tracer.linux.fs.pipes import Pipe
from tracer.linux.fs.tree import Place
from tracer.linux.ids import UID
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Long, Offset, Path, require, support
from tracer.linux.syscalls.paths import (
    AT_EMPTY_PATH,
    AT_REMOVEDIR,
    AT_SYMLINK_NOFOLLOW,
    find,
    locate,
    openat,
)
from tracer.linux.userspace import Unsupported, failure

AT_SYMLINK_FOLLOW = 0x400
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_KEEP_SIZE, _PUNCH_HOLE, _ZERO_RANGE = 1, 2, 16
_UTIME_NOW, _UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2


def mkdirat(process: Process, at: Int, path: Path, mode: Int) -> int:
    place, mode = _vacant(process, at, path), mode & 0o1777 & ~process.tree.umask
    if host := place.on_host():
        os.mkdir(host, mode)
    process.tree.create(place, Directory(mode, host))
    return 0


def symlinkat(process: Process, target: Path, at: Int, path: Path) -> int:
    require(target, errno.ENOENT)
    place = _vacant(process, at, path)
    if host := place.on_host():
        os.symlink(target, host)
    process.tree.create(place, Symlink(target, host))
    return 0


def mknodat(process: Process, at: Int, path: Path, mode: Int, device: Int) -> int:
    """A named pipe is always private: the host's would lead outside."""
    place = _vacant(process, at, path)
    if stat.S_IFMT(mode & 0xFFFF) in (0, stat.S_IFREG):
        process.descriptors.close(openat(process, at, path, os.O_CREAT | os.O_EXCL, mode))
        return 0
    support(not stat.S_ISSOCK(mode & 0xFFFF), "sockets", errno.EPERM)
    require(stat.S_ISFIFO(mode & 0xFFFF), errno.EPERM)
    place.on_host()
    process.tree.create(place, Pipe(mode & 0o777 & ~process.tree.umask))
    return 0


def linkat(process: Process, old_at: Int, old: Path, at: Int, path: Path, flags: Int) -> int:
    node, place = linked_node(process, old_at, old, flags), _vacant(process, at, path)
    require(not isinstance(node, Directory), errno.EPERM)
    _require_same_layer(node.writes_through == place.directory.writes_through)
    require(node.host or not node.writes_through, errno.ENOENT)
    if (host := place.on_host()) and node.host:
        os.link(node.host, host, follow_symlinks=False)
        if not isinstance(node, File):
            # The new name gets a node of its own when it is first looked up.
            return 0
    process.tree.attach(place, node)
    node.links += 1
    return 0


def unlinkat(process: Process, at: Int, path: Path, flags: Int) -> int:
    require(not flags & ~AT_REMOVEDIR)
    require(os.path.basename(path) != ".", errno.EINVAL if flags else errno.EISDIR)
    place, node = _occupied(process, at, path)
    _require_removable(process, node, as_directory=bool(flags))
    if (host := place.on_host()) and node.host:
        (os.rmdir if flags else os.unlink)(host)
    _remove(process, place, node)
    return 0


def renameat2(process: Process, old_at: Int, old: Path, at: Int, path: Path, flags: Int) -> int:
    support(flags != _RENAME_EXCHANGE, "RENAME_EXCHANGE")
    require(not flags & ~_RENAME_NOREPLACE)
    (source, node), target = _occupied(process, old_at, old), locate(process, at, path)
    require(target.name not in (".", ".."), errno.EBUSY)
    _require_same_layer(source.directory.writes_through == target.directory.writes_through)
    require(isinstance(node, Directory) or not path.endswith("/"), errno.ENOTDIR)
    require(not (flags and target.node), errno.EEXIST)
    if target.node is node:
        return 0
    ancestor: Directory | None = target.directory
    while ancestor:
        require(ancestor is not node)
        ancestor = ancestor.parent
    if target.node:
        _require_removable(process, target.node, as_directory=isinstance(node, Directory))
    old_host, host = source.on_host(), target.on_host()
    _require_same_layer(node.host or not host)
    if old_host and host:
        os.rename(old_host, host)
        _moved_on_host(node, host)
    if target.node:
        _remove(process, target, target.node)
    process.tree.detach(source)
    process.tree.attach(target, node)
    return 0


def truncate64(process: Process, path: Path, size: Offset) -> int:
    node = process.tree.find(path)
    require(not isinstance(node, Directory), errno.EISDIR)
    node.require_rights(os.W_OK)
    return _resize(process, node, size)


def truncate(process: Process, path: Path, size: Long) -> int:
    return truncate64(process, path, size)


def ftruncate64(process: Process, descriptor: Int, size: Offset) -> int:
    require(process.descriptors[descriptor].writes)
    return _resize(process, process.descriptors[descriptor].node, size)


def ftruncate(process: Process, descriptor: Int, size: Long) -> int:
    return ftruncate64(process, descriptor, size)


def fallocate(process: Process, descriptor: Int, mode: Int, offset: Offset, size: Offset) -> int:
    file = process.descriptors[descriptor]
    require(offset >= 0 and size > 0)
    require(file.writes, errno.EBADF)
    if not isinstance(node := file.node, File):
        raise failure(errno.ESPIPE if stat.S_ISFIFO(node.mode) else errno.ENODEV)
    is_known = not mode & ~(_KEEP_SIZE | _PUNCH_HOLE | _ZERO_RANGE)
    support(is_known, f"the mode {mode:#x}", errno.EOPNOTSUPP)
    require(not mode & _PUNCH_HOLE or mode == _PUNCH_HOLE | _KEEP_SIZE, errno.EOPNOTSUPP)
    if mode & (_PUNCH_HOLE | _ZERO_RANGE):
        process.mappings.erase(node, offset, size)
    return _resize(process, node, max(node.size, 0 if mode & _KEEP_SIZE else offset + size))


def fchmodat2(process: Process, at: Int, path: Path, mode: Int, flags: Int) -> int:
    require(not flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
    return _set_mode(process, find(process, at, path, flags), mode)


def fchownat(process: Process, at: Int, path: Path, owner: Int, group: Int, flags: Int) -> int:
    require(not flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
    find(process, at, path, flags)
    require({owner, group} <= {-1, UID}, errno.EPERM)
    return 0


def setxattr(process: Process, file: int, name: Path) -> int:
    """Whoever copies a file's mode tries an access control list first, and then `chmod`."""
    support(name.startswith("system.posix_acl_"), "extended attributes", errno.EOPNOTSUPP)
    return -errno.EOPNOTSUPP


lsetxattr = fsetxattr = setxattr


def utimensat(
    process: Process, at: Int, name: int, times: int, flags: Int, *, wide: bool = False
) -> int:
    node, fields = timed_node(process, at, name, flags), read_times(process, times, wide)

    def chosen(old: int, seconds: int, fraction: int) -> int:
        special = {_UTIME_NOW: EPOCH + process.clock.now(), _UTIME_OMIT: old}
        require(fraction in special or 0 <= fraction < SECOND)
        return special.get(fraction, seconds * SECOND + fraction)

    node.accessed, node.modified = (
        chosen(node.accessed, *fields[:2]),
        chosen(node.modified, *fields[2:]),
    )
    node.changed = EPOCH + process.clock.now()
    if node.writes_through and node.host:
        os.utime(node.host, ns=(node.accessed, node.modified), follow_symlinks=False)
    return 0


utimensat_time64 = partial(utimensat, wide=True)


def linked_node(process: Process, at: int, path: str, flags: int) -> Node:
    require(not flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
    no_follow = 0 if flags & AT_SYMLINK_FOLLOW else AT_SYMLINK_NOFOLLOW
    return find(process, at, path, no_follow | flags & AT_EMPTY_PATH)


def timed_node(process: Process, at: int, name: int, flags: int) -> Node:
    path = process.user.path(name) if name else ""
    return find(process, at, path, flags if name else AT_EMPTY_PATH)


def read_times(process: Process, times: int, wide: bool) -> tuple[int, ...]:
    return process.user.get(times, "qi4xqi4x" if wide else "4w") if times else (0, _UTIME_NOW) * 2


def _vacant(process: Process, at: int, path: str) -> Place:
    place = locate(process, at, path)
    require(place.node is None and place.name not in (".", ".."), errno.EEXIST)
    return place


def _occupied(process: Process, at: int, path: str) -> tuple[Place, Node]:
    place = locate(process, at, path.rstrip("/") or path)
    if place.node is None:
        raise failure(errno.ENOENT)
    require(isinstance(place.node, Directory) or not path.endswith("/"), errno.ENOTDIR)
    require(place.name not in (".", "..") and place.node is not process.tree.home, errno.EBUSY)
    return place, place.node


def _require_same_layer(holds: object) -> None:
    if not holds:
        what = "moving or linking between real files and private ones"
        raise Unsupported(what, errno.EXDEV, "--allow-write can name both directories")


def _require_removable(process: Process, node: Node, as_directory: bool) -> None:
    if isinstance(node, Directory):
        require(as_directory, errno.EISDIR)
        require(not process.tree.listing(node), errno.ENOTEMPTY)
    else:
        require(not as_directory, errno.ENOTDIR)


def _remove(process: Process, place: Place, node: Node) -> None:
    process.tree.detach(place)
    node.links = 0 if isinstance(node, Directory) else node.links - 1
    if place.directory.writes_through or isinstance(node, Directory):
        # Whatever takes its name on the host, such as a link, must not be reached through it.
        node.host = None


def _moved_on_host(node: Node, host: str) -> None:
    pending = [(node, host)]
    while pending:
        node, host = pending.pop()
        node.host = host
        entries = node.entries.items() if isinstance(node, Directory) else ()
        pending += [(child, f"{host}/{name}") for name, child in entries if child and child.host]


def _resize(process: Process, node: Node, size: int) -> int:
    if not isinstance(node, File) or size < 0:
        raise failure(errno.EINVAL)
    process.mappings.truncate(node, size)
    process.tree.touch(node)
    return 0


def _set_mode(process: Process, node: Node, mode: int) -> int:
    require(not isinstance(node, Symlink), errno.EOPNOTSUPP)
    if node.writes_through and node.host:
        os.chmod(node.host, mode & 0o777)
    node.mode = stat.S_IFMT(node.mode) | mode & 0o7777
    node.changed = EPOCH + process.clock.now()
    return 0
