"""Calls that find, open and list files."""

import errno
import os
import stat

from tracer.linux.fs.nodes import Directory, File, Node, Special, Symlink
from tracer.linux.fs.open_files import OpenDirectory, OpenFile, OpenRegular
from tracer.linux.fs.tree import Place
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Path, require
from tracer.linux.userspace import failure, layout

AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x1000

_CREATION_FLAGS = os.O_CREAT | os.O_EXCL | os.O_TRUNC | os.O_NOCTTY | os.O_CLOEXEC
_NEEDED_RIGHTS = {os.O_RDONLY: os.R_OK, os.O_WRONLY: os.W_OK}
_DIRENT = layout("QqHB", 8)


def start_of(process: Process, at: int, path: str) -> Directory | None:
    """The directory that the `*at` calls resolve a relative path from."""
    if at == AT_FDCWD or path.startswith("/"):
        return None
    if not isinstance(node := process.descriptors[at].node, Directory):
        raise failure(errno.ENOTDIR)
    return node


def find(process: Process, at: int, path: str, flags: int = 0) -> Node:
    if not path and flags & AT_EMPTY_PATH:
        node = process.tree.cwd if at == AT_FDCWD else process.descriptors[at].node
    else:
        node = process.tree.find(path, start_of(process, at, path), not flags & AT_SYMLINK_NOFOLLOW)
    if node.writes_through and node.host and isinstance(node, File):
        # The guest may have changed it by another of its names.
        status = os.lstat(node.host)
        node.mode, node.links = status.st_mode, status.st_nlink
    return node


def locate(process: Process, at: int, path: str, follow: bool = False) -> Place:
    return process.tree.locate(path, start_of(process, at, path), follow)


def host_path(place: Place) -> str | None:
    """Where a change to a name must be made on the host too, if anywhere."""
    directory = place.directory
    require(directory.mode & stat.S_IWUSR and not directory.supply, errno.EACCES)
    return (
        os.path.join(directory.host, place.name)
        if directory.writes_through and directory.host
        else None
    )


def create(process: Process, place: Place, node: Node) -> None:
    node.writes_through = node.host is not None
    process.tree.attach(place, node)
    process.tree.touch(node)
    node.accessed = node.modified


def openat(process: Process, at: Int, path: Path, flags: Int, mode: Int) -> int:
    descriptor, mode = process.descriptors.lowest_free(), mode & 0o777 & ~process.tree.umask
    follow = not flags & os.O_NOFOLLOW
    node: Node
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        require(flags & os.O_ACCMODE)
        require(isinstance(find(process, at, path), Directory), errno.ENOTDIR)
        node = _nameless(process, mode)
    elif (
        flags & os.O_CREAT
        and not (place := locate(process, at, path, follow and not flags & os.O_EXCL)).node
    ):
        require(not path.endswith("/"), errno.EISDIR)
        if host := host_path(place):
            os.close(os.open(host, os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW, mode))
        create(process, place, node := File(mode, process.tree.quota, host))
    else:
        require(not (flags & os.O_CREAT and flags & os.O_EXCL), errno.EEXIST)
        node = find(process, at, path, 0 if follow else AT_SYMLINK_NOFOLLOW)
        _prepare(process, node, flags)
    file = _opened(process, node, flags & ~_CREATION_FLAGS)
    return process.descriptors.install(descriptor, file, flags & os.O_CLOEXEC)


def open(process: Process, path: Path, flags: Int, mode: Int) -> int:
    return openat(process, AT_FDCWD, path, flags, mode)


def creat(process: Process, path: Path, mode: Int) -> int:
    return open(process, path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode)


def memfd_create(process: Process, name: Path, flags: Int) -> int:
    file = OpenRegular(process, _nameless(process, 0o777), os.O_RDWR)
    return process.descriptors.install(process.descriptors.lowest_free(), file, flags & 1)


def faccessat2(process: Process, at: Int, path: Path, rights: Int, flags: Int) -> int:
    require(not rights & ~0o7)
    _require_rights(find(process, at, path, flags), rights)
    return 0


def faccessat(process: Process, at: Int, path: Path, rights: Int) -> int:
    return faccessat2(process, at, path, rights, 0)


def access(process: Process, path: Path, rights: Int) -> int:
    return faccessat(process, AT_FDCWD, path, rights)


def readlinkat(process: Process, at: Int, path: Path, buffer: int, size: Int) -> int:
    require(size > 0)
    node = find(process, at, path, AT_SYMLINK_NOFOLLOW)
    if not isinstance(node, Symlink):
        raise failure(errno.EINVAL)
    process.memory.write(buffer, target := os.fsencode(node.target)[:size])
    return len(target)


def readlink(process: Process, path: Path, buffer: int, size: Int) -> int:
    return readlinkat(process, AT_FDCWD, path, buffer, size)


def getcwd(process: Process, buffer: int, size: int) -> int:
    require(process.tree.cwd.links, errno.ENOENT)
    path = os.fsencode(process.tree.path_of(process.tree.cwd)) + b"\0"
    require(len(path) <= size, errno.ERANGE)
    process.memory.write(buffer, path)
    return len(path)


def chdir(process: Process, path: Path) -> int:
    return _change_directory(process, process.tree.find(path))


def fchdir(process: Process, descriptor: Int) -> int:
    return _change_directory(process, process.descriptors[descriptor].node)


def getdents64(process: Process, descriptor: Int, buffer: int, size: Int) -> int:
    file, tree = process.descriptors[descriptor], process.tree
    if not isinstance(file, OpenDirectory):
        raise failure(errno.ENOTDIR)
    if not file.position:
        dots = (".", file.directory), ("..", file.directory.parent or file.directory)
        file.listing = [*dots, *tree.listing(file.directory)]
    records, position = bytearray(), file.position
    while position < len(file.listing):
        name, node = file.listing[position]
        text = os.fsencode(name)
        length = (_DIRENT.size + len(text) + 8) & -8
        if len(records) + length > size:
            require(records)
            break
        position += 1
        head = _DIRENT.pack(tree.number_of(node), position, length, stat.S_IFMT(node.mode) >> 12)
        records += (head + text).ljust(length, b"\0")
    process.memory.write(buffer, bytes(records))
    file.position = position
    return len(records)


def umask(process: Process, mask: Int) -> int:
    old, process.tree.umask = process.tree.umask, mask & 0o777
    return old


def _nameless(process: Process, mode: int) -> File:
    file = File(mode, process.tree.quota)
    file.links = 0
    return file


def _require_rights(node: Node, rights: int) -> None:
    """The guest owns every file that it can see."""
    require(node.mode >> 6 & rights == rights, errno.EACCES)


def _prepare(process: Process, node: Node, flags: int) -> None:
    require(isinstance(node, Directory) or not flags & os.O_DIRECTORY, errno.ENOTDIR)
    if flags & os.O_PATH:
        return
    require(not isinstance(node, Symlink), errno.ELOOP)
    changes = flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
    require(not (isinstance(node, Directory) and changes), errno.EISDIR)
    _require_rights(node, _NEEDED_RIGHTS.get(flags & os.O_ACCMODE, os.R_OK | os.W_OK))
    if flags & os.O_TRUNC and isinstance(node, File):
        node.truncate(0)
        process.tree.touch(node)


def _opened(process: Process, node: Node, flags: int) -> OpenFile:
    if isinstance(node, Directory):
        return OpenDirectory(node, flags)
    if flags & os.O_PATH:
        return OpenFile(node, flags)
    if isinstance(node, File):
        return OpenRegular(process, node, flags)
    if isinstance(node, Special) and node.open:
        return node.open(flags)
    raise failure(errno.ENXIO)


def _change_directory(process: Process, node: Node) -> int:
    if not isinstance(node, Directory):
        raise failure(errno.ENOTDIR)
    process.tree.cwd = node
    return 0
