"""What a descriptor refers to: Linux's open file descriptions."""

import errno
import os
import stat
from select import POLLERR, POLLHUP, POLLIN, POLLOUT
from typing import TYPE_CHECKING

from tracer.linux.fs.nodes import Directory, File, Node, Special
from tracer.linux.userspace import failure

if TYPE_CHECKING:
    from tracer.linux.process import Process

PIPE_CAPACITY = 65536
_PIPE_BUF = 4096
_LARGEST_OFFSET = (1 << 63) - 1
_SEEK_DATA, _SEEK_HOLE = 3, 4


class OpenFile:
    """`read` and `write` raise BlockingIOError where the guest would have to wait."""

    def __init__(self, node: Node, flags: int) -> None:
        self.node = node
        self.flags = flags
        self.descriptors = 0
        self.position = 0
        access = flags & (os.O_ACCMODE | os.O_PATH)
        self.reads = access in (os.O_RDONLY, os.O_RDWR)
        self.writes = access in (os.O_WRONLY, os.O_RDWR)

    def read(self, size: int) -> bytes:
        raise failure(errno.EINVAL)

    def write(self, data: bytes) -> int:
        raise failure(errno.EINVAL)

    def seek(self, offset: int, whence: int) -> int:
        raise failure(errno.ESPIPE)

    def events(self, wanted: int) -> int:
        """The POLL* bits that hold now. Those that are not wanted may be left out."""
        return POLLIN | POLLOUT

    def unread(self) -> int:
        """The bytes that are known to be waiting."""
        return 0

    def close(self) -> None:
        """Its last descriptor is gone."""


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
    def __init__(self, process: "Process", file: File, flags: int) -> None:
        super().__init__(file, flags)
        self.file = file
        self._mappings, self._tree = process.mappings, process.tree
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
        for view in self._mappings.shared_views(self.file, offset, size):
            self._mappings.write_back(view)
        return self.file.read(offset, size)

    def write_at(self, offset: int, data: bytes) -> int:
        count = self.file.write(offset, data)
        self._tree.touch(self.file)
        if self._mappings.past_end:
            self._mappings.resized(self.file)
        for view in self._mappings.shared_views(self.file, offset, count):
            self._mappings.fill(view)
        return count

    def unread(self) -> int:
        return max(self.file.size - self.position, 0)

    def close(self) -> None:
        self.file.release()


class OpenDirectory(Seekable):
    def __init__(self, directory: Directory, flags: int) -> None:
        super().__init__(directory, flags)
        self.directory = directory
        self.listing: list[tuple[str, Node]] = []

    def read(self, size: int) -> bytes:
        raise failure(errno.EISDIR)


class Pipe(Special):
    def __init__(self, mode: int = 0o600) -> None:
        super().__init__(stat.S_IFIFO | mode, lambda flags: PipeEnd(self, flags))
        self.data = bytearray()
        self.readers = self.writers = 0


class PipeEnd(OpenFile):
    def __init__(self, pipe: Pipe, flags: int) -> None:
        super().__init__(pipe, flags)
        self._pipe = pipe
        pipe.readers += self.reads
        pipe.writers += self.writes

    def read(self, size: int) -> bytes:
        pipe = self._pipe
        if size and not pipe.data and pipe.writers:
            raise failure(errno.EAGAIN)
        data = bytes(pipe.data[:size])
        del pipe.data[:size]
        return data

    def write(self, data: bytes) -> int:
        room = PIPE_CAPACITY - len(self._pipe.data)
        if data and not self._pipe.readers:
            raise failure(errno.EPIPE)
        if room < min(len(data), _PIPE_BUF):
            raise failure(errno.EAGAIN)
        self._pipe.data += data[:room]
        return min(room, len(data))

    def events(self, wanted: int) -> int:
        pipe = self._pipe
        has_room = PIPE_CAPACITY - len(pipe.data) >= _PIPE_BUF
        reading = POLLIN * bool(pipe.data) | POLLHUP * (not pipe.writers)
        writing = POLLOUT * has_room | POLLERR * (not pipe.readers)
        return reading * self.reads | writing * self.writes

    def unread(self) -> int:
        return len(self._pipe.data)

    def close(self) -> None:
        self._pipe.readers -= self.reads
        self._pipe.writers -= self.writes


class EventCounter(OpenFile):
    """eventfd(2)."""

    _FULL = (1 << 64) - 1

    def __init__(self, count: int, is_semaphore: bool, flags: int) -> None:
        super().__init__(Node(0o600), flags)
        self._count, self._is_semaphore = count, is_semaphore

    def read(self, size: int) -> bytes:
        if size < 8 or not self._count:
            raise failure(errno.EINVAL if size < 8 else errno.EAGAIN)
        taken = 1 if self._is_semaphore else self._count
        self._count -= taken
        return taken.to_bytes(8, "little")

    def write(self, data: bytes) -> int:
        added = int.from_bytes(data[:8], "little")
        if len(data) != 8 or added == self._FULL:
            raise failure(errno.EINVAL)
        if self._count + added >= self._FULL:
            raise failure(errno.EAGAIN)
        self._count += added
        return 8

    def events(self, wanted: int) -> int:
        return POLLIN * bool(self._count) | POLLOUT * (self._count + 1 < self._FULL)
