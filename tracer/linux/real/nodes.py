"""The host's files as nodes. A descriptor holds each, so it stays the same file if it moves."""

import errno
import os
import stat
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracer.linux.fs.nodes import Directory, File, Node, Quota, Symlink
from tracer.linux.real.host import link_to, open_at
from tracer.linux.userspace import Unsupported, failure


class HostNode(Node):
    handle: int
    """From O_PATH, which neither reads, writes nor holds a pipe open."""
    _lock_holder: int | None = None

    @property
    def link(self) -> str:
        return link_to(self.handle)

    def refresh(self) -> None:
        status = os.fstat(self.handle)
        self.mode, self.links, self.number = status.st_mode, status.st_nlink, status.st_ino
        self.modified = status.st_mtime_ns

    def require_rights(self, rights: int) -> None:
        if not os.access(self.link, rights):
            raise failure(errno.EACCES)

    def lock_holder(self) -> int | None:
        if self._lock_holder is None and self.has_name:
            # A lock for writing needs a descriptor for writing.
            for flags in os.O_RDWR, os.O_RDONLY, os.O_WRONLY:
                with suppress(OSError):
                    self._lock_holder = self.owning(open_at(self.handle, self.link, flags))
                    return self._lock_holder
            raise Unsupported("locking a file that it may not open again", errno.ENOLCK)
        return self._lock_holder

    def contention(self) -> OSError:
        return failure(errno.EAGAIN)

    def owning(self, descriptor: int) -> int:
        weakref.finalize(self, os.close, descriptor)
        return descriptor


class HostDirectory(HostNode, Directory):
    pass


class HostSymlink(HostNode, Symlink):
    pass


class HostFile(HostNode, File):
    def __init__(self, quota: Quota, path: str) -> None:
        File.__init__(self, 0, quota, path)
        self.writes_through = True
        self.openings: set[int] = set()
        """The descriptors of those of the guest's that can read and write it anywhere."""

    def hold(self) -> None:
        pass

    def release(self) -> None:
        pass

    @property
    def size(self) -> int:
        return os.fstat(self.handle).st_size

    @contextmanager
    def opened(self, to_write: bool = False) -> Iterator[int]:
        # Its mode may no longer allow what it was opened for.
        if self.openings:
            yield min(self.openings)
            return
        try:
            descriptor = open_at(self.handle, self.link, os.O_WRONLY if to_write else os.O_RDONLY)
        except PermissionError:
            raise Unsupported(f"this, since it may not open {self.name}", errno.EACCES) from None
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def node_with(handle: int, mode: int, quota: Quota) -> HostNode:
    """A new node, which owns `handle`."""
    node: HostNode
    path = os.readlink(link_to(handle))
    if stat.S_ISREG(mode):
        node = HostFile(quota, path)
    elif stat.S_ISDIR(mode):
        node = HostDirectory(host=path)
    elif stat.S_ISLNK(mode):
        node = HostSymlink(os.readlink("", dir_fd=handle), path)
    else:
        node = HostNode(mode, path)
    node.handle = node.owning(handle)
    return node
