"""Calls that find, open and list files."""

import errno
import os
import stat
from fcntl import F_SEAL_SEAL

from tracer.linux.fs.nodes import Directory, File, Node, Symlink
from tracer.linux.fs.open_files import OpenDirectory, OpenFile, OpenRegular, Special
from tracer.linux.fs.pipes import Pipe, PipeEnd
from tracer.linux.fs.tree import Place
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Path, require, support
from tracer.linux.threads import Wait
from tracer.linux.userspace import failure, layout

AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_EMPTY_PATH = -100, 0x100, 0x200, 0x1000

CREATION_FLAGS = os.O_CREAT | os.O_EXCL | os.O_TRUNC | os.O_NOCTTY | os.O_CLOEXEC
_NEEDED_RIGHTS = {os.O_RDONLY: os.R_OK, os.O_WRONLY: os.W_OK}
PATH_FLAGS = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_CLOEXEC
_AT_EACCESS = 0x200
_MFD_NOEXEC_SEAL, _MFD_EXEC = 8, 16
DIRENT = layout("QqHB", 8)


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
    node.refresh()
    return node


def locate(process: Process, at: int, path: str, follow: bool = False) -> Place:
    return process.tree.locate(path, start_of(process, at, path), follow)


def openat(process: Process, at: Int, path: Path, flags: Int, mode: Int) -> int:
    descriptor, mode = process.descriptors.lowest_free(), mode & 0o7777 & ~process.tree.umask
    flags &= PATH_FLAGS if flags & os.O_PATH else -1
    require(not (flags & os.O_CREAT and flags & os.O_DIRECTORY))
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
        # Replacing a file privately is as good as replacing the real one. A device is not a file.
        if not flags & os.O_TRUNC or process.tree.path_of(place.directory) == "/dev":
            process.tree.note_replaced(place)
        if host := place.on_host():
            os.close(os.open(host, os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW, mode & 0o777))
        process.tree.create(place, node := File(mode, process.tree.quota, host))
    else:
        require(not (flags & os.O_CREAT and flags & os.O_EXCL), errno.EEXIST)
        node = find(process, at, path, 0 if follow else AT_SYMLINK_NOFOLLOW)
        prepare(process, node, flags)
        if isinstance(node, File):
            process.loads.opened(node)
    file = opened(process, node, flags & ~CREATION_FLAGS)
    process.descriptors.install(descriptor, file, flags & os.O_CLOEXEC)
    if isinstance(file, PipeEnd) and node.has_name and not file.has_met_partner():
        _await_partner(process, file, descriptor)
    return descriptor


def memfd_create(process: Process, name: Path, flags: Int) -> int:
    support(not flags & (os.MFD_HUGETLB | _MFD_NOEXEC_SEAL), "MFD_HUGETLB or MFD_NOEXEC_SEAL")
    require(not flags & ~(os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING | _MFD_EXEC))
    table, node = process.descriptors, _nameless(process, 0o777)
    node.is_memory, node.seals = True, 0 if flags & os.MFD_ALLOW_SEALING else F_SEAL_SEAL
    file = OpenRegular(process.mappings, process.tree, node, os.O_RDWR)
    return table.install(table.lowest_free(), file, flags & os.MFD_CLOEXEC)


def faccessat2(process: Process, at: Int, path: Path, rights: Int, flags: Int) -> int:
    require(not rights & ~0o7 and not flags & ~(_AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
    find(process, at, path, flags).require_rights(rights)
    return 0


def faccessat(process: Process, at: Int, path: Path, rights: Int) -> int:
    return faccessat2(process, at, path, rights, 0)


def access(process: Process, path: Path, rights: Int) -> int:
    return faccessat(process, AT_FDCWD, path, rights)


def readlinkat(process: Process, at: Int, path: Path, buffer: int, size: Int) -> int:
    require(size > 0)
    node = find(process, at, path, AT_SYMLINK_NOFOLLOW)
    if not isinstance(node, Symlink):
        is_link = locate(process, at, path).directory.supply
        support(not is_link, "reading the link of a descriptor that has no path")
        raise failure(errno.EINVAL)
    process.memory.write(buffer, target := os.fsencode(node.target)[:size])
    return len(target)


def getcwd(process: Process, buffer: int, size: int) -> int:
    process.tree.cwd.refresh()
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
    file, tree = process.descriptors.usable(descriptor), process.tree
    if not isinstance(file, OpenDirectory):
        raise failure(errno.ENOTDIR)
    require(file.directory.links, errno.ENOENT)
    if not file.position or not file.listing:
        file.listing = tree.contents(file.directory)
    records, position = bytearray(), file.position
    while position < len(file.listing):
        name, node = file.listing[position]
        text = os.fsencode(name)
        length = (DIRENT.size + len(text) + 8) & -8
        if len(records) + length > size:
            require(records)
            break
        position += 1
        head = DIRENT.pack(tree.number_of(node), position, length, stat.S_IFMT(node.mode) >> 12)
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


def prepare(process: Process, node: Node, flags: int) -> None:
    require(isinstance(node, Directory) or not flags & os.O_DIRECTORY, errno.ENOTDIR)
    if flags & os.O_PATH:
        return
    require(not isinstance(node, Symlink), errno.ELOOP)
    changes = flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
    require(not (isinstance(node, Directory) and changes), errno.EISDIR)
    node.require_rights(_NEEDED_RIGHTS.get(flags & os.O_ACCMODE, os.R_OK | os.W_OK))
    require(node is not process.program.file or not changes & ~os.O_CREAT, errno.ETXTBSY)
    if flags & os.O_TRUNC and isinstance(node, File):
        process.mappings.truncate(node, 0)
        process.tree.touch(node)


def opened(process: Process, node: Node, flags: int) -> OpenFile:
    if isinstance(node, Directory):
        return OpenDirectory(node, flags)
    if flags & os.O_PATH:
        return OpenFile(node, flags)
    if isinstance(node, File):
        return OpenRegular(process.mappings, process.tree, node, flags)
    if isinstance(node, Pipe) and node.has_name and flags & os.O_ACCMODE == os.O_WRONLY:
        require(node.readers or not flags & os.O_NONBLOCK, errno.ENXIO)
    if isinstance(node, Special) and node.open:
        return node.open(flags)
    raise failure(errno.ENXIO)


def _await_partner(process: Process, end: PipeEnd, descriptor: int) -> None:
    """Opening a FIFO waits for its other end: see fifo(7)."""

    def give_up() -> None:
        if process.descriptors.files.get(descriptor) is end:
            process.descriptors.close(descriptor)

    if not end.flags & os.O_NONBLOCK:
        raise Wait(
            f"the other end of {end.node.name}",
            lambda: descriptor,
            ready=end.has_met_partner,
            restartable=True,
            abandon=give_up,
        )


def _change_directory(process: Process, node: Node) -> int:
    if not isinstance(node, Directory):
        raise failure(errno.ENOTDIR)
    node.require_rights(os.X_OK)
    process.tree.cwd = node
    return 0
