"""The host resolves the guest's paths, except those into the guest's own parts of /proc."""

import errno
import os
import stat
import struct
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakValueDictionary

from tracer.linux.clock import Clock
from tracer.linux.fs.nodes import Directory, File, Node, Status, Symlink
from tracer.linux.fs.tree import MOST_LINKS, Tree, names_in
from tracer.linux.real.host import Watch, call, link_to, open_at
from tracer.linux.real.nodes import HostDirectory, HostNode, node_with
from tracer.linux.syscalls.paths import AT_FDCWD, DIRENT
from tracer.linux.userspace import Unsupported, failure
from tracer.linux.world import World

_STATFS = struct.Struct("<7Q8x3Q32x")
_OF_TRACER_ITSELF = frozenset(
    {"auxv", "cwd", "fdinfo", "map_files", "mem", "pagemap", "smaps", "smaps_rollup", "syscall"}
)
"""The files in a process's directory that would say nothing true of the guest."""


class Spot(NamedTuple):
    """A path as the host's `*at` calls take it."""

    directory: int
    path: str


class RealTree(Tree):
    """Each process has a directory of its own, so tracer's never changes."""

    def __init__(
        self, watch: Watch, world: World, clock: Clock, refused: Callable[[str, bool], None]
    ) -> None:
        self.watch = watch
        self._nodes = WeakValueDictionary[tuple[int, int], HostNode]()
        self._sockets: dict[Node, Node] = {}
        super().__init__(world, clock, refused)

    def _furnish(self, world: World) -> None:
        self.home = Directory()
        cwd = self.node_at(Spot(AT_FDCWD, "."))
        assert isinstance(cwd, HostDirectory)
        self.cwd, self.umask = cwd, os.umask(0)
        self._own_umask = self.umask
        os.umask(self.umask)

    def close(self) -> None:
        super().close()
        os.umask(self._own_umask)

    def resolve(self, path: str, start: Directory | None, follow: bool) -> Spot | Node:
        """Links are followed here only to see whether they lead into /proc."""
        if not path:
            raise failure(errno.ENOENT)
        start = start or self.cwd
        here = "/" if path.startswith("/") else self.path_of(start)
        if not isinstance(start, HostNode):
            path, here = os.path.join(here, path), "/"
        names, links, slash = names_in(path), 0, "/" * path.endswith("/")
        while names and links <= MOST_LINKS:
            name = "self" if here == "/proc" and names[-1] == "thread-self" else names[-1]
            names.pop()
            if here == "/proc" and (name in self._processes.entries or name in self._gone):
                return self._in_process([*names, name], follow or bool(slash))
            parent, here = here, os.path.normpath(os.path.join(here, name))
            if (names or follow or slash) and (target := _target_of(here)):
                names += names_in(target)
                here, links = "/" if target.startswith("/") else parent, links + 1
        return Spot(start.handle if isinstance(start, HostNode) else AT_FDCWD, path)

    def find(self, path: str, start: Directory | None = None, follow: bool = True) -> Node:
        found = self.resolve(path, start, follow)
        return self.node_at(found, follow) if isinstance(found, Spot) else found

    def node_at(self, spot: Spot, follow: bool = True) -> HostNode:
        handle = open_at(*spot, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        status = os.fstat(handle)
        if node := self._nodes.get(key := (status.st_dev, status.st_ino)):
            os.close(handle)
        else:
            node = self._nodes[key] = node_with(handle, status.st_mode, self.quota)
        node.refresh()
        return node

    def node_of(self, descriptor: int) -> HostNode:
        return self.node_at(Spot(AT_FDCWD, link_to(descriptor)))

    def library(self, path: str, is_trusted: bool) -> File:
        return super().library(path, is_trusted=False)

    def path_of(self, node: Node) -> str:
        return os.readlink(node.link) if isinstance(node, HostNode) else super().path_of(node)

    def touch(self, node: Node) -> None:
        node.modified = node.changed = self._clock.epoch + self._clock.now()

    def status(self, node: Node) -> Status:
        if not isinstance(node, HostNode):
            return super().status(node)._replace(owner=(os.geteuid(), os.getegid()))
        it = os.fstat(node.handle)
        identity = it.st_dev, it.st_ino, it.st_nlink, it.st_mode, (it.st_uid, it.st_gid)
        sizes = it.st_size, it.st_blksize, it.st_blocks
        times = it.st_atime_ns, it.st_mtime_ns, it.st_ctime_ns
        return Status(*identity, it.st_rdev, *sizes, times)

    def file_system(self, node: Node) -> tuple[int, ...]:
        if not isinstance(node, HostNode):
            return super().file_system(node)
        call("fstatfs", node.handle, fields := bytearray(_STATFS.size))
        return _STATFS.unpack(fields)

    def contents(self, directory: Directory) -> list[tuple[str, Node]]:
        """In the host's order. Each node has only a type and a number."""
        if not isinstance(directory, HostNode):
            return [(".", directory), ("..", directory), *self.listing(directory)]
        descriptor, records, found = open_at(AT_FDCWD, directory.link, 0), bytearray(1 << 15), []
        try:
            while end := call("getdents64", descriptor, records, len(records)):
                start = 0
                while start < end:
                    number, _, length, kind = DIRENT.unpack_from(records, start)
                    name = records[start + DIRENT.size : start + length].partition(b"\0")[0]
                    found.append((os.fsdecode(bytes(name)), node := Node(kind << 12)))
                    node.number, start = number, start + length
        finally:
            os.close(descriptor)
        return found

    def bind(self, path: str, socket: Node) -> None:
        """The name is real, and the socket behind it is the guest's own."""
        spot = self.name(path, None)
        try:
            call("mknodat", *spot, stat.S_IFSOCK | 0o777, 0)
        except FileExistsError:
            raise failure(errno.EADDRINUSE) from None
        self._sockets[self.node_at(spot)] = socket

    def bound(self, path: str) -> Node:
        node = self.find(path)
        if stat.S_ISSOCK(node.mode) and node not in self._sockets:
            raise Unsupported("reaching the sockets of other programs", errno.ECONNREFUSED)
        return self._sockets.get(node, node)

    def name(self, path: str, start: Directory | None) -> Spot:
        """A name that is about to be made or removed, under the guest's umask."""
        if not isinstance(spot := self.resolve(path, start, follow=False), Spot):
            raise failure(errno.EPERM)
        os.umask(self.umask)
        return spot

    def _in_process(self, names: list[str], follow: bool) -> Spot | Node:
        node: Node = self._processes
        while names:
            if not isinstance(node, Directory):
                raise failure(errno.ENOTDIR)
            child = self._child(node, name := names.pop())
            rest = "".join(f"/{later}" for later in reversed(names))
            if name == "cwd" and node.name == self._self.target:
                child = self.cwd
            if isinstance(child, HostNode):
                return Spot(AT_FDCWD, child.link + rest)
            if isinstance(child, Symlink) and (names or follow):
                target = os.path.join(self.path_of(node), child.target)
                return self.resolve(target + rest, None, follow)
            if child is None and node.parent is self._processes:
                if name in _OF_TRACER_ITSELF:
                    raise Unsupported(f"/proc/PID/{name}", errno.ENOENT)
                return Spot(AT_FDCWD, f"/proc/{node.name}/{name}{rest}")
            if child is None:
                raise failure(errno.ENOENT)
            node = child
        return node


def real(tree: Tree) -> RealTree:
    assert isinstance(tree, RealTree)
    return tree


def _target_of(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
