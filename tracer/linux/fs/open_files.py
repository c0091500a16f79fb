"""What a descriptor refers to: Linux's open file descriptions."""

import errno
import os
from collections.abc import Callable
from select import POLLIN, POLLOUT

from tracer.linux.fs.nodes import Directory, File, Node
from tracer.linux.fs.tree import Tree
from tracer.linux.mappings import Mappings
from tracer.linux.userspace import failure
from tracer.machine.arena import SharedPages

_LARGEST_OFFSET = (1 << 63) - 1
_SEEK_DATA, _SEEK_HOLE = 3, 4


class OpenFile:
    """`read` and `write` raise BlockingIOError where the guest would have to wait."""

    writes_whole = False
    """Whether a write waits until all of it has gone."""
    after_patience = 0
    """The result of a read that has waited for as long as `patience` says."""
    is_outside = False
    """Whether it leads to a stream of the host's."""
    position = 0

    def __init__(self, node: Node, flags: int) -> None:
        self.node = node
        self.flags = flags
        self.descriptors = 0
        access = flags & (os.O_ACCMODE | os.O_PATH)
        self.reads = access in (os.O_RDONLY, os.O_RDWR)
        self.writes = access in (os.O_WRONLY, os.O_RDWR)

    def set_flags(self, flags: int) -> None:
        self.flags = flags

    def read(self, size: int) -> bytes:
        raise failure(errno.EINVAL)

    def write(self, data: bytes) -> int:
        raise failure(errno.EINVAL)

    def seek(self, offset: int, whence: int) -> int:
        raise failure(errno.ESPIPE)

    def events(self, wanted: int) -> int:
        """The POLL* bits that hold now. Those that are not wanted may be left out."""
        return POLLIN | POLLOUT

    def edges(self, wanted: int) -> object:
        """What changes whenever Linux would wake a waiter, or None if that is not known."""
        return None

    def unread(self) -> int:
        """The bytes that are known to be waiting."""
        return 0

    def patience(self) -> int | None:
        """How long a read waits before it gives up, if not for ever."""
        return None

    def close(self) -> None:
        """Its last descriptor is gone."""


class Special(Node):
    """A device, a pipe or a generated file."""

    def __init__(self, mode: int, open: Callable[[int], OpenFile] | None = None) -> None:
        super().__init__(mode)
        self.open = open


class Seekable(OpenFile):
    def seek(self, offset: int, whence: int) -> int:
        size = self.node.size
        if whence in (_SEEK_DATA, _SEEK_HOLE):
            if not 0 <= offset < size:
                raise failure(errno.ENXIO)
            offset, whence = offset if whence == _SEEK_DATA else size, os.SEEK_SET
        base = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: size}.get(whence)
        if base is None or not 0 <= base + offset <= _LARGEST_OFFSET:
            raise failure(errno.EINVAL)
        self.position = base + offset
        return self.position


class OpenRegular(Seekable):
    def __init__(self, mappings: Mappings, tree: Tree, file: File, flags: int) -> None:
        super().__init__(file, flags)
        self.file = file
        self._mappings, self._tree = mappings, tree
        file.hold()

    def read(self, size: int) -> bytes:
        data = self.read_at(self.position, size)
        self.position += len(data)
        return data

    def write(self, data: bytes) -> int:
        if self.flags & os.O_APPEND:
            self.position = self.file.size
        count = self.write_at(self.position, data)
        self.position += count
        return count

    def read_at(self, offset: int, size: int) -> bytes:
        if self.file.is_shown:
            self._mappings.save(self.file, offset, size)
        return self.file.read(offset, size)

    def write_at(self, offset: int, data: bytes) -> int:
        if not data:
            return 0
        count = self._mappings.write(self.file, offset, data)
        self._tree.touch(self.file)
        return count

    def unread(self) -> int:
        return self.file.size - self.position

    def host_pages(self) -> SharedPages | None:
        """What a shared mapping shows, if that is not to be a copy."""
        return None

    def close(self) -> None:
        self.file.release()


class OpenDirectory(Seekable):
    def __init__(self, directory: Directory, flags: int) -> None:
        super().__init__(directory, flags)
        self.directory = directory
        self.listing: list[tuple[str, Node]] = []

    def read(self, size: int) -> bytes:
        raise failure(errno.EISDIR)
