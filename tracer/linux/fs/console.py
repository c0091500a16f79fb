"""The guest's standard input, output and error, which lead to the host's."""

import errno
import os
import stat
from select import POLLIN, POLLOUT

from tracer.linux.clock import SECOND
from tracer.linux.fs.nodes import Node, Special
from tracer.linux.fs.open_files import OpenFile
from tracer.linux.monitor import Monitor
from tracer.linux.userspace import failure, layout
from tracer.linux.world import Console

_LONGEST_WAIT = 365 * 24 * 3600
_PSEUDO_TERMINAL = os.makedev(136, 0)
# The kernel's `struct termios` of a new pseudo-terminal: cooked, with echo.
_TERMIOS = layout("4IB19s", 4).pack(
    0x500, 0x5, 0xBF, 0x8A3B, 0, b"\x03\x1c\x7f\x15\x04\0\x01\0\x11\x13\x1a\0\x12\x0f\x17\x16"
)


class Terminal(Special):
    def __init__(self) -> None:
        super().__init__(stat.S_IFCHR | 0o620)
        self.device = _PSEUDO_TERMINAL
        self.settings = _TERMIOS


class Link:
    """Input is the one thing that comes in real time."""

    def __init__(self, console: Console, monitor: Monitor) -> None:
        self._console, self._monitor = console, monitor
        self.is_awaited = False
        """Set when the guest looks for input and finds none."""

    def has_input(self) -> bool:
        found = self._console.wait(0)
        self.is_awaited |= not found
        return found

    def await_input(self, duration: int | None) -> bool:
        """Really wait, for up to so much of the guest's time."""
        return self._console.wait(duration and min(max(duration, 0) / SECOND, _LONGEST_WAIT))

    def read(self, size: int) -> bytes:
        if size and not self.has_input():
            raise failure(errno.EAGAIN)
        return self._console.read(size)

    def write(self, stream: int, data: bytes) -> int:
        if data:
            self._console.write(stream, data)
            self._monitor.wrote_output(stream, data)
        return len(data)


class ConsoleStream(OpenFile):
    """One of the three, under whatever descriptor the guest has moved it to."""

    def __init__(self, node: Node, flags: int, link: Link, stream: int) -> None:
        super().__init__(node, flags)
        self._link, self._stream = link, stream

    def read(self, size: int) -> bytes:
        return self._link.read(size)

    def write(self, data: bytes) -> int:
        return self._link.write(self._stream, data)

    def events(self, wanted: int) -> int:
        readable = wanted & POLLIN and self.reads and self._link.has_input()
        return POLLIN * readable | POLLOUT * self.writes
