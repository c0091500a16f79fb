"""Resolves the guest's paths. Links and `..` are followed here, never by the host."""

import errno
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from tracer.linux.clock import EPOCH, Clock
from tracer.linux.fs.libraries import Libraries
from tracer.linux.fs.nodes import (
    BLOCK,
    MOST_PRIVATE_BYTES,
    NODE_BYTES,
    Directory,
    File,
    Node,
    Quota,
    Status,
    Symlink,
)
from tracer.linux.fs.policy import Policy
from tracer.linux.ids import UID
from tracer.linux.userspace import failure
from tracer.linux.world import World
from tracer.notices import Notice, Topic

WORKING_DIRECTORY = "guest"
"""The host's working directory is also /guest, and that is the name which the guest is told."""

MOST_LINKS = 40
_DISK = os.makedev(8, 1)
_TMPFS_MAGIC, _ST_VALID = 0x0102_1994, 0x20
_NAME_MAX = 255
_MOST_NAMED = 8
_VIRTUAL = ("/proc/", "/sys/")
_OF_A_PROCESS = re.compile(r"/proc/(self|\d+)(/task/\d+)?(/.*|$)")
_SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
"""The guest finds these empty, as a new machine has them."""


class Place(NamedTuple):
    """Where a path leads: a name in a directory, and what is there."""

    directory: Directory
    name: str
    node: Node | None

    def on_host(self) -> str | None:
        """Where a change to the name must be made on the host too, if anywhere."""
        directory = self.directory
        if directory.supply or not directory.mode & stat.S_IWUSR:
            raise failure(errno.EACCES)
        is_real = directory.writes_through
        return os.path.join(directory.host, self.name) if is_real and directory.host else None


class Tree:
    """What the guest may not read does not exist for it."""

    def __init__(self, world: World, clock: Clock, refused: Callable[[str, bool], None]) -> None:
        """`refused` hears of each path that is kept from the guest, and if it could be allowed."""
        self._clock, self._refused = clock, refused
        self.libraries = Libraries(world.libraries)
        self._offered: dict[str, Node] = {}
        self._numbers = count(2)
        self._linked: dict[tuple[int, int, bool], File] = {}
        """The host's files that have several names, by device, inode and whether they are real."""
        self._changed: dict[tuple[Directory, str], bool] = {}
        self.quota = Quota()
        self.umask = 0o022
        self.root = self.home = self.cwd = Directory(host="/")
        self._processes, self._self = Directory(), Symlink("")
        self._gone: set[str] = set()
        self.root.add("proc", self._processes)
        self._processes.add("self", self._self)
        self._furnish(world)

    def _furnish(self, world: World) -> None:
        self._policy = Policy(world, os.getcwd())
        self.root.add("sys", Directory())
        self.root.add("dev", devices := Directory())
        # People work in /dev/shm as they do in /tmp.
        devices.add("shm", Directory(0o1777, "/dev/shm"))
        self.home = self.cwd = self._host_directory(os.getcwd())
        self.root.entries[WORKING_DIRECTORY] = self.home
        self._host_directory("/etc").entries["localtime"] = None
        for path in ("/tmp", "/var", "/var/tmp"):
            self._host_directory(path).hidden = False

    def close(self) -> None:
        """Drop every name, so that the files are freed although they refer to their parents."""
        self._linked.clear()
        nodes: list[Node | None] = [self.root]
        while nodes:
            if isinstance(node := nodes.pop(), Directory):
                nodes += node.entries.values()
                node.entries.clear()

    def serve(self, pid: int, cwd: Directory, umask: int) -> None:
        """Resolve paths for another process."""
        self._self.target, self.cwd, self.umask = str(pid), cwd, umask

    def forget_process(self, pid: int) -> None:
        self._processes.entries.pop(str(pid), None)
        self._gone.add(str(pid))

    def locate(self, path: str, start: Directory | None = None, follow: bool = True) -> Place:
        """Resolve a path whose last part need not exist."""
        if not path:
            raise failure(errno.ENOENT)
        try:
            place = self._walk(path, start or self.cwd, follow or path.endswith("/"))
        except FileNotFoundError:
            self._missed(path, start)
            raise
        if place.node and place.node.hidden:
            return place._replace(node=None)
        if place.node and path.endswith("/") and not isinstance(place.node, Directory):
            raise failure(errno.ENOTDIR)
        return place

    def find(self, path: str, start: Directory | None = None, follow: bool = True) -> Node:
        """Resolve a path that must exist."""
        try:
            node = self.locate(path, start, follow).node
        except FileNotFoundError:
            node = None
        node = node or self._for_loader(path, start)
        if node is None:
            self._missed(path, start)
            raise failure(errno.ENOENT)
        return node

    def library(self, path: str, is_trusted: bool) -> File:
        """A program's loader. That of one which the user named may be installed anywhere."""
        if is_trusted and os.path.basename(path).startswith("ld-"):
            self.libraries.allow(path)
        if not isinstance(node := self.find(path), File):
            raise failure(errno.EACCES)
        return node

    def listing(self, directory: Directory) -> list[tuple[str, Node]]:
        """In order of name, so that it is the same on every host."""
        if directory.supply:
            return list(directory.supply().items())
        is_readable = directory.host is not None and self._policy.may_read(directory.host)
        names = {*directory.entries, *(os.listdir(directory.host) if is_readable else ())}
        nodes = ((name, self._child(directory, name)) for name in sorted(names))
        return [
            (name, node)
            for name, node in nodes
            if node and not node.hidden and (node.host is None or self._policy.may_read(node.host))
            if node is not self.home or is_readable or name == WORKING_DIRECTORY
        ]

    def contents(self, directory: Directory) -> list[tuple[str, Node]]:
        """What the guest reads from a directory."""
        self._note_omissions(directory)
        return [(".", directory), ("..", directory.parent or directory), *self.listing(directory)]

    def _note_omissions(self, directory: Directory) -> None:
        """Report a listing that lacks what the host has there."""
        path = self.path_of(directory)
        if (directory.supply and directory.parent is not self._processes) or path in _SCRATCH:
            return
        if directory.host is None:
            if f"{path}/".startswith(("/dev/", *_VIRTUAL)) and not path.startswith("/dev/shm/"):
                self._refused(path, False)
        elif not self._policy.may_read(directory.host):
            self._refused(directory.host, True)
        else:
            for name in sorted({*os.listdir(directory.host)} - {*directory.entries}):
                if self._child(directory, name) is None:
                    self._missed(name, directory)

    def note_replaced(self, place: Place) -> None:
        """Report a file that the guest is about to make, though it meant the one kept from it."""
        directory, name, _ = place
        if name not in directory.entries and self.path_of(directory) not in _SCRATCH:
            self._missed(name, directory)

    def status(self, node: Node) -> Status:
        """Owners, devices, inode numbers and the host's times are all fixed."""
        sizes = (size := node.size), node.block_size, -(-size // BLOCK) * 8
        identity = _DISK, self.number_of(node), self._links_of(node), node.mode, (UID, UID)
        return Status(*identity, node.device, *sizes, (node.accessed, node.modified, node.changed))

    def file_system(self, node: Node) -> tuple[int, ...]:
        """The fields of `struct statfs`, without its id and its spare ones."""
        total, free = MOST_PRIVATE_BYTES // BLOCK, max(self.quota.left, 0) // BLOCK
        return _TMPFS_MAGIC, BLOCK, total, free, free, total, free, _NAME_MAX, BLOCK, _ST_VALID

    def _links_of(self, node: Node) -> int:
        """Each directory in another links back to it."""
        if not isinstance(node, Directory) or not node.links:
            return node.links
        count = sum(isinstance(n, Directory) and not n.hidden for n in node.entries.values())
        if node.host and self._policy.may_read(node.host):
            with suppress(OSError), os.scandir(node.host) as entries:
                unseen = (entry for entry in entries if entry.name not in node.entries)
                count += sum(entry.is_dir(follow_symlinks=False) for entry in unseen)
        return 2 + count

    def path_of(self, node: Node) -> str:
        parts = []
        while node.parent and node is not self.home:
            parts.append(node.name)
            node = node.parent
        return "/" + "/".join([WORKING_DIRECTORY] * (node is self.home) + parts[::-1])

    def number_of(self, node: Node) -> int:
        node.number = node.number or next(self._numbers)
        return node.number

    def touch(self, node: Node) -> None:
        """Note that the guest has changed a node."""
        node.modified = node.changed = EPOCH + self._clock.now()
        if node.parent and node.links and not node.writes_through and isinstance(node, File):
            self._changed.setdefault((node.parent, node.name), node.host is not None)

    def create(self, place: Place, node: Node) -> None:
        node.writes_through = node.host is not None
        self.attach(place, node)
        self.touch(node)
        node.accessed = node.modified

    def bind(self, path: str, socket: Node) -> None:
        """Like a named pipe, a socket stays private even where changes are real."""
        if (place := self.locate(path, follow=False)).node:
            raise failure(errno.EADDRINUSE)
        place.on_host()
        self.create(place, socket)

    def bound(self, path: str) -> Node:
        """What `bind` was given, if that made the path."""
        return self.find(path)

    def attach(self, place: Place, node: Node) -> None:
        """Put a node under a name. If the directory writes through, the host has it already."""
        directory = place.directory
        if not directory.links:
            raise failure(errno.ENOENT)
        self.quota.take(NODE_BYTES)
        directory.add(place.name, node)
        self.touch(directory)
        if not directory.writes_through:
            self._changed.setdefault((directory, place.name), False)

    def detach(self, place: Place) -> None:
        directory, name, node = place
        self.quota.left += NODE_BYTES
        self.touch(directory)
        if node and node.host is not None and not directory.writes_through:
            self._changed[directory, name] = True
        if directory.writes_through or not self._changed.get((directory, name)):
            self._changed.pop((directory, name), None)
            del directory.entries[name]
        else:
            directory.entries[name] = None

    def notices(self) -> Iterator[Notice]:
        if self._changed:
            paths = (os.path.join(self.path_of(parent), name) for parent, name in self._changed)
            names = _some(path.removeprefix(f"/{WORKING_DIRECTORY}/") for path in paths)
            cause = f"changes to {names} were kept private"
            yield Notice(Topic.REMARK, names, cause, "--allow-write DIR makes them real")

    def _walk(self, path: str, start: Directory, follow: bool) -> Place:
        directory = self.root if path.startswith("/") else start
        place = Place(directory, ".", directory)
        names, links = names_in(path), 0
        while names:
            if not isinstance(place.node, Directory):
                raise failure(errno.ENOTDIR if place.node else errno.ENOENT)
            directory, name = place.node, names.pop()
            if not directory.mode & stat.S_IXUSR:
                raise failure(errno.EACCES)
            place = Place(directory, name, self._child(directory, name))
            if isinstance(place.node, Symlink) and (names or follow):
                if (links := links + 1) > MOST_LINKS:
                    raise failure(errno.ELOOP)
                names += names_in(place.node.target)
                directory = self.root if place.node.target.startswith("/") else directory
                place = Place(directory, ".", directory)
        return place

    def _child(self, directory: Directory, name: str) -> Node | None:
        if name in (".", ".."):
            return directory if name == "." else directory.parent or directory
        if len(os.fsencode(name)) > _NAME_MAX:
            raise failure(errno.ENAMETOOLONG)
        if directory.supply:
            return directory.supply().get(name)
        if name not in directory.entries and directory.host is not None:
            node = self._from_host(os.path.join(directory.host, name))
            if node:
                directory.add(name, node)
        node = directory.entries.get(name)
        if isinstance(node, File) and node.writes_through and directory.writes_through:
            # The name by which it was last reached may have been removed.
            node.host = directory.host and os.path.join(directory.host, name)
        return node

    def _from_host(self, path: str) -> Node | None:
        readable = self._policy.may_read(path)
        try:
            mode = (status := os.lstat(path)).st_mode
        except OSError as error:
            if readable and error.errno != errno.ENOENT:
                raise
            return None
        node: Node
        if stat.S_ISLNK(mode):
            node = Symlink(os.readlink(path), path)
        elif stat.S_ISDIR(mode):
            node = Directory(stat.S_IMODE(mode) if readable else 0o755, path)
        elif stat.S_ISREG(mode) and readable:
            node = File(stat.S_IMODE(mode), self.quota, path)
            if status.st_nlink > 1:
                node.links = status.st_nlink
                key = status.st_dev, status.st_ino, self._policy.may_write(path)
                node = self._linked.setdefault(key, node)
        else:
            # The host's devices, pipes and sockets lead outside, wherever they are.
            return None
        node.hidden = not readable and not self._policy.leads_to_readable(path)
        node.writes_through = self._policy.may_write(path)
        return node

    def _host_directory(self, path: str) -> Directory:
        """The directory at one of the host's paths, or an empty one in its place."""
        directory = self.root
        for name in reversed(names_in(path)):
            child = self._walk(name, directory, follow=True).node
            if not isinstance(child, Directory):
                directory.add(name, child := Directory())
            directory = child
        return directory

    def _for_loader(self, path: str, start: Directory | None) -> Node | None:
        """What lies behind an alias, or where the guest may read only libraries."""
        path, directory = self._on_host(path, start)
        host = os.path.join(directory.host or "/dev/null", path)
        if not path or not os.path.exists(host):
            return None
        real = os.path.realpath(host)
        if self._policy.may_read(real):
            with suppress(FileNotFoundError):
                return self._walk(real, self.root, follow=True).node
        elif real not in self._offered and self.libraries.offers(host):
            is_file = os.path.isfile(real)
            self._offered[real] = File(0o755, self.quota, real) if is_file else Directory(host=real)
        return self._offered.get(real)

    def _on_host(self, path: str, start: Directory | None) -> tuple[str, Directory]:
        """The path without the names that only the guest has, and where it starts."""
        if path.startswith(f"/{WORKING_DIRECTORY}/"):
            return path.removeprefix(f"/{WORKING_DIRECTORY}").lstrip("/"), self.home
        return self.libraries.unaliased(path) or path, start or self.cwd

    def _missed(self, path: str, start: Directory | None) -> None:
        """Report a path that the guest did not find only because it is kept from it."""
        path, directory = self._on_host(path, start)
        if not directory.host and (base := f"{self.path_of(directory)}/").startswith(
            ("/dev/", *_VIRTUAL)
        ):
            path = os.path.join(base, path)
        host = os.path.join(directory.host or "/dev/null", path)
        if host.startswith("/dev/fd/"):
            return
        if match := _OF_A_PROCESS.match(host):
            if match[1] in self._gone or match[3].startswith("/fd/"):
                return
            if match[1] in self._processes.entries:
                host = f"/proc/self{match[3]}"
        if os.path.exists(host) and not self.libraries.offers(host):
            real, plain = os.path.realpath(host), os.path.isfile(host) or os.path.isdir(host)
            if not (plain and self._policy.may_read(real)):
                named = path if directory is self.home or os.path.isabs(path) else real
                self._refused(named, plain and not real.startswith(_VIRTUAL))


def names_in(path: str) -> list[str]:
    """The names in a path, last first."""
    return [name for name in reversed(path.split("/")) if name]


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:_MOST_NAMED]) + (" and more" if len(listed) > _MOST_NAMED else "")
