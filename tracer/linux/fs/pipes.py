"""Pipes, FIFOs and event counters."""

import errno
import stat
from collections import deque
from select import PIPE_BUF, POLLERR, POLLHUP, POLLIN, POLLOUT

from tracer.linux.fs.nodes import Node
from tracer.linux.fs.open_files import OpenFile, Special
from tracer.linux.userspace import failure

MOST_PIPE_BYTES = 1 << 20
"""Linux's usual `pipe-max-size`."""


class Pipe(Special):
    """As in Linux, it has room for a number of pages, each of which may be partly filled."""

    def __init__(self, mode: int = 0o600) -> None:
        super().__init__(stat.S_IFIFO | mode, lambda flags: PipeEnd(self, flags))
        self.readers = self.writers = 0
        self.opened_to_read = self.opened_to_write = 0
        """How often it has been."""
        self.fillings = self.openings = 0
        """How often it has been written to, and has ceased to be full."""
        self.reset()

    def reset(self) -> None:
        self.pages: deque[bytes] = deque()
        self.taken = 0
        """The bytes of the first page that have been read."""
        self.most_pages = 16


class PipeEnd(OpenFile):
    writes_whole = True

    def __init__(self, pipe: Pipe, flags: int) -> None:
        super().__init__(pipe, flags)
        self.pipe = pipe
        pipe.readers += self.reads
        pipe.writers += self.writes
        self._lone = not (pipe.readers and pipe.writers)
        pipe.opened_to_read += self.reads
        pipe.opened_to_write += self.writes
        self._partners_before = self._partners()

    def has_met_partner(self) -> bool:
        """Whether the other end has been open at any time since this one was."""
        return not self._lone or self._partners() > self._partners_before

    def read(self, size: int) -> bytes:
        pipe, data = self.pipe, bytearray()
        if size and not pipe.pages and pipe.writers:
            raise failure(errno.EAGAIN)
        while pipe.pages and len(data) < size:
            data += (part := pipe.pages[0][pipe.taken : pipe.taken + size - len(data)])
            pipe.taken += len(part)
            if pipe.taken == len(pipe.pages[0]):
                pipe.openings += len(pipe.pages) == pipe.most_pages
                pipe.pages.popleft()
                pipe.taken = 0
        return bytes(data)

    def write(self, data: bytes) -> int:
        pages, done, odd = self.pipe.pages, 0, len(data) % PIPE_BUF
        if data and not self.pipe.readers:
            raise failure(errno.EPIPE)
        if pages and len(pages[-1]) + odd <= PIPE_BUF:
            pages[-1] += data[:odd]
            done = odd
        while done < len(data) and len(pages) < self.pipe.most_pages:
            pages.append(bytes(data[done : done + PIPE_BUF]))
            done += len(pages[-1])
        if data and not done:
            raise failure(errno.EAGAIN)
        self.pipe.fillings += 1
        return done

    def events(self, wanted: int) -> int:
        pipe = self.pipe
        hung_up = not pipe.writers and self.has_met_partner()
        reading = POLLIN * bool(pipe.pages) | POLLHUP * hung_up
        writing = POLLOUT * (len(pipe.pages) < pipe.most_pages) | POLLERR * (not pipe.readers)
        return reading * self.reads | writing * self.writes

    def edges(self, wanted: int) -> object:
        pipe = self.pipe
        reading, writing = (pipe.fillings, not pipe.writers), (pipe.openings, not pipe.readers)
        return self.reads and reading, self.writes and writing

    def unread(self) -> int:
        return sum(map(len, self.pipe.pages)) - self.pipe.taken

    def close(self) -> None:
        self.pipe.readers -= self.reads
        self.pipe.writers -= self.writes
        if not self.pipe.readers and not self.pipe.writers:
            self.pipe.reset()

    def _partners(self) -> int:
        return self.pipe.opened_to_write if self.reads else self.pipe.opened_to_read


class EventCounter(OpenFile):
    """eventfd(2)."""

    _FULL = (1 << 64) - 1

    def __init__(self, count: int, is_semaphore: bool, flags: int) -> None:
        super().__init__(Node(0o600), flags)
        self._count, self._is_semaphore = count, is_semaphore
        self._reads = self._writes = 0

    def read(self, size: int) -> bytes:
        if size < 8 or not self._count:
            raise failure(errno.EINVAL if size < 8 else errno.EAGAIN)
        taken = 1 if self._is_semaphore else self._count
        self._count -= taken
        self._reads += 1
        return taken.to_bytes(8, "little")

    def write(self, data: bytes) -> int:
        added = int.from_bytes(data[:8], "little")
        if len(data) != 8 or added == self._FULL:
            raise failure(errno.EINVAL)
        if self._count + added >= self._FULL:
            raise failure(errno.EAGAIN)
        self._count += added
        self._writes += 1
        return 8

    def edges(self, wanted: int) -> object:
        return wanted & POLLIN and self._writes, wanted & POLLOUT and self._reads

    def events(self, wanted: int) -> int:
        return POLLIN * bool(self._count) | POLLOUT * (self._count + 1 < self._FULL)
