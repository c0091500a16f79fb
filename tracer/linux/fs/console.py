"""The guest's standard input, output and error, which lead to the host's."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from select import POLLHUP, POLLIN, POLLOUT
from typing import NamedTuple

from tracer.linux.clock import SECOND
from tracer.linux.fs.nodes import Node
from tracer.linux.fs.open_files import OpenFile, Special
from tracer.linux.ids import PID
from tracer.linux.userspace import failure
from tracer.linux.world import Console

_LONGEST_WAIT = 365 * 24 * 3600
_PSEUDO_TERMINAL = os.makedev(136, 0)
_MOST_UNREAD = 65536
_ICANON, _VTIME, _VMIN = 2, 5, 6


class Settings(NamedTuple):
    """The kernel's `struct termios2`. A new pseudo-terminal is canonical, with echo."""

    input: int = 0x500
    output: int = 0x5
    control: int = 0xBF
    local: int = 0x8A3B
    discipline: int = 0
    characters: bytes = b"\x03\x1c\x7f\x15\x04\0\x01\0\x11\x13\x1a\0\x12\x0f\x17\x16"
    input_speed: int = 38400
    output_speed: int = 38400


class Terminal(Special):
    block_size = 1024

    def __init__(self) -> None:
        super().__init__(stat.S_IFCHR | 0o620)
        self.device = _PSEUDO_TERMINAL
        self.settings = Settings()
        self.window: tuple[int, ...] = 24, 80, 0, 0


class Link:
    """Input is the one thing that comes in real time."""

    def __init__(self, console: Console, wrote: Callable[[int, bytes], None]) -> None:
        self._console, self._wrote = console, wrote
        self.foreground = PID
        """The process group that has the terminal."""
        self.is_awaited = False
        """Set when the guest looks for input and finds none."""
        self._ahead = b""
        self._restore: Callable[[], None] | None = None

    def configure(self, settings: Settings) -> None:
        """If the input is typed at a terminal, that terminal echoes and edits as the guest asks."""
        import termios

        if (descriptor := self._console.terminal()) is None:
            return
        old = termios.tcgetattr(descriptor)
        self._restore = self._restore or partial(
            termios.tcsetattr, descriptor, termios.TCSANOW, old
        )
        characters = list(settings.characters.ljust(termios.NCCS, b"\0"))
        # The guest's reads time out on the guest's clock.
        characters[_VMIN], characters[_VTIME] = 1, 0
        new = [settings.input, settings.output, old[2], settings.local, *old[4:6], characters]
        termios.tcsetattr(descriptor, termios.TCSANOW, new)

    def close(self) -> None:
        if self._restore:
            import termios

            # The terminal may have hung up.
            with suppress(termios.error):
                self._restore()

    def peek(self, size: int) -> bytes:
        """The input that is at hand, which may be more or less than `size`."""
        if len(self._ahead) < size and self._console.wait(0):
            self._ahead += self._console.read(size - len(self._ahead))
        return self._ahead

    def has_input(self) -> bool:
        found = bool(self._ahead) or self._console.wait(0)
        self.is_awaited |= not found
        return found

    def await_input(self, duration: int | None) -> bool:
        """Really wait, for up to so much of the guest's time."""
        return self._console.wait(duration and min(max(duration, 0) / SECOND, _LONGEST_WAIT))

    def read(self, size: int) -> bytes:
        if size and not self.has_input():
            raise failure(errno.EAGAIN)
        data = self.peek(size)
        self._ahead = data[size:]
        return data[:size]

    def write(self, stream: int, data: bytes) -> int:
        if data:
            self._console.write(stream, data)
            self._wrote(stream, data)
        return len(data)


class ConsoleStream(OpenFile):
    """One of the three, under whatever descriptor the guest has moved it to."""

    is_outside = True

    def __init__(self, node: Node, flags: int, link: Link, stream: int) -> None:
        super().__init__(node, flags)
        self._link, self._stream = link, stream

    def read(self, size: int) -> bytes:
        return self._link.read(size)

    def write(self, data: bytes) -> int:
        return self._link.write(self._stream, data)

    def events(self, wanted: int) -> int:
        readable = wanted & POLLIN and self.reads and self._link.has_input()
        ended = readable and not isinstance(self.node, Terminal) and not self._link.peek(1)
        return POLLIN * readable | POLLHUP * ended | POLLOUT * self.writes

    def unread(self) -> int:
        return len(self._link.peek(_MOST_UNREAD)) if self.reads else 0

    def patience(self) -> int | None:
        settings = self.node.settings if isinstance(self.node, Terminal) else Settings()
        if settings.local & _ICANON or settings.characters[_VMIN]:
            return None
        return settings.characters[_VTIME] * SECOND // 10
