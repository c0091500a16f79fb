"""Files, directories and links. Each starts as what the host has, and takes changes privately."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tracer.linux.clock import EPOCH
from tracer.linux.userspace import Unsupported, failure
from tracer.machine.arena import SharedPages

END = 1 << 63
"""The end of a lock that covers the file however it grows."""

BLOCK = 4096
MOST_PRIVATE_BYTES = 1 << 30
NODE_BYTES = 1024
"""What each name in the private layer counts towards that."""


class Quota:
    """The room left in the private layer."""

    def __init__(self) -> None:
        self.left = MOST_PRIVATE_BYTES

    def take(self, size: int) -> None:
        if size > self.left:
            what = f"more than {MOST_PRIVATE_BYTES >> 30} GiB of private files"
            raise Unsupported(what, errno.ENOSPC, "--allow-write DIR makes them real")
        self.left -= size


class Lock(NamedTuple):
    type: int
    """F_RDLCK or F_WRLCK. A request may also be F_UNLCK."""
    owner: object
    """An open file description, or the descriptors of a process."""
    start: int = 0
    end: int = END
    is_flock: bool = False

    @property
    def length(self) -> int:
        """As `struct flock` gives it."""
        return 0 if self.end == END else self.end - self.start

    def overlaps(self, other: "Lock") -> bool:
        return self.is_flock == other.is_flock and self.start < other.end and other.start < self.end


class Status(NamedTuple):
    """What stat(2) gives."""

    disk: int
    number: int
    links: int
    mode: int
    owner: tuple[int, int]
    device: int
    size: int
    block_size: int
    sectors: int
    times: tuple[int, int, int]
    """When it was accessed, modified and changed."""


class Node:
    block_size = BLOCK

    def __init__(self, mode: int, host: str | None = None) -> None:
        self.mode = mode
        self.host = host
        """Its path on the host, with no symbolic link in it."""
        self.name = os.path.basename(host or "")
        self.parent: Directory | None = None
        self.hidden = False
        """It is outside what the guest may read, and serves only to reach other paths."""
        self.writes_through = False
        self.number = 0
        """Its inode number, given when it is first asked for."""
        self.links = 1
        self.device = 0
        self.accessed = self.modified = self.changed = EPOCH
        self.locks: list[Lock] = []

    @property
    def has_name(self) -> bool:
        """False for what is not of a file system, such as a pipe."""
        return bool(self.parent) or stat.S_ISREG(self.mode) or stat.S_ISDIR(self.mode)

    @property
    def size(self) -> int:
        return 0

    def refresh(self) -> None:
        """Catch up with the host."""

    def require_rights(self, rights: int) -> None:
        """The guest owns every file that it can see."""
        if self.mode >> 6 & rights != rights:
            raise failure(errno.EACCES)

    def lock_holder(self) -> int | None:
        """The host's descriptor that holds the guest's locks, if other processes may use it."""
        return None

    def contention(self) -> OSError:
        """What to raise when one of those has a lock that the guest wants."""
        what = f"sharing {self.name} with another process that has locked it"
        return Unsupported(what, errno.ENOLCK)


class Symlink(Node):
    def __init__(self, target: str, host: str | None = None) -> None:
        super().__init__(stat.S_IFLNK | 0o777, host)
        self.target = target

    @property
    def size(self) -> int:
        return len(os.fsencode(self.target))


class Directory(Node):
    def __init__(self, mode: int = 0o755, host: str | None = None) -> None:
        super().__init__(stat.S_IFDIR | mode, host)
        self.links = 2
        self.entries: dict[str, Node | None] = {}
        """The names looked up or changed so far. None is a name that was removed."""
        self.supply: Callable[[], dict[str, Node]] | None = None
        """Makes up the entries of a directory such as /proc/self/fd."""

    @property
    def size(self) -> int:
        return 4096

    def add(self, name: str, node: Node) -> None:
        self.entries[name] = node
        node.name, node.parent = name, self


class File(Node):
    """Its bytes are the host's, until the guest changes them without leave to write through."""

    def __init__(self, mode: int, quota: Quota, host: str | None = None, data: bytes = b"") -> None:
        super().__init__(stat.S_IFREG | mode, host)
        self.is_shown = False
        """Whether it was ever mapped."""
        self.pages: SharedPages | None = None
        """What its shared mappings show, once there are two of a page."""
        self.is_memory = False
        """Whether memfd_create(2) made it."""
        self.seals = 0
        self._quota = quota
        self._data = None if host else bytearray(data)
        self._holders = 0
        self._descriptor: int | None = None

    def __del__(self) -> None:
        self._quota.left += len(self._data or b"")
        self._close()

    def hold(self) -> None:
        """Keep the host's file open, so that it can be used after its name is gone."""
        if self._data is None and self._descriptor is None:
            self._descriptor = self._open()
        self._holders += 1

    def release(self) -> None:
        self._holders -= 1
        if not self._holders and not (self.is_shown and self.writes_through):
            self._close()

    def refresh(self) -> None:
        if self.writes_through and self.host:
            # The guest may have changed it by another of its names.
            status = os.lstat(self.host)
            self.mode, self.links = status.st_mode, status.st_nlink

    def lock_holder(self) -> int | None:
        return self._descriptor if self.writes_through else None

    @contextmanager
    def opened(self, to_write: bool = False) -> Iterator[int]:
        self.hold()
        try:
            assert self._descriptor is not None
            yield self._descriptor
        finally:
            self.release()

    @property
    def size(self) -> int:
        if self._data is not None:
            return len(self._data)
        return os.stat(self._descriptor or self.host or "").st_size

    def read(self, offset: int, size: int) -> bytes:
        if self._data is not None:
            return bytes(self._data[offset : offset + size])
        with self.opened() as descriptor:
            return os.pread(descriptor, size, offset)

    def read_into(self, window: memoryview, offset: int) -> None:
        if self._data is not None:
            data = self._data[offset : offset + len(window)]
            window[: len(data)] = data
            return
        with self.opened() as descriptor:
            while window and (count := os.preadv(descriptor, [window], offset)):
                window, offset = window[count:], offset + count

    def write(self, offset: int, data: bytes) -> int:
        if self.writes_through:
            with self.opened(to_write=True) as descriptor:
                return os.pwrite(descriptor, data, offset)
        own, end = self._data, offset + len(data)
        if data:
            own = self._private(max(self.size, end)) if own is None or len(own) < end else own
            own[offset:end] = data
        return len(data)

    def truncate(self, size: int) -> None:
        if self.writes_through:
            with self.opened(to_write=True) as descriptor:
                os.ftruncate(descriptor, size)
        else:
            self._private(size)

    def _private(self, size: int) -> bytearray:
        """The guest's own copy, at a new size."""
        self._quota.take(size - len(self._data or b""))
        data = bytearray(self.read(0, size)) if self._data is None else self._data
        del data[size:]
        data += bytes(size - len(data))
        self._data = data
        return data

    def _open(self) -> int:
        if self.host is None:
            raise failure(errno.ESTALE)
        writable = self.writes_through and os.access(self.host, os.W_OK)
        return os.open(self.host, os.O_NOFOLLOW | (os.O_RDWR if writable else os.O_RDONLY))

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class Segment(NamedTuple):
    """What shmget(2) makes."""

    file: File
    key: int
    size: int
    creator: int
    is_removed: bool = False
