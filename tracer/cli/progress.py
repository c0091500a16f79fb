"""The line on a terminal that shows that a long command is at work."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO, cast

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_ERASE = "\r\x1b[K"


class ProgressLine:
    """A thread draws it, so it also covers the compiler and analyses that report nothing."""

    def __init__(self) -> None:
        self.activity = ""
        self.mid_line = False
        """The cursor stands after some text, such as a prompt, which must not be drawn over."""
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._due = 0.0
        self._is_drawn = False

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Until the command's own output begins, since a pager may then have the terminal."""
        if not (sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
            yield
            return
        self._stopped.clear()
        # A forked worker must not inherit a lock that the thread holds.
        lock = self._lock
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
        threading.Thread(target=self._tick, daemon=True).start()
        try:
            with (
                redirect_stdout(cast(TextIO, _Watched(sys.stdout, self._write_output))),
                redirect_stderr(cast(TextIO, _Watched(sys.stderr, self._write_message))),
            ):
                yield
        finally:
            self.stop()

    def count_steps(self, steps: int | None) -> None:
        self.activity = "" if steps is None else f"{steps:,} steps so far"

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Keeps the line away while something else writes to the terminal or reads from it."""
        with self._lock:
            if self._is_drawn:
                self._is_drawn = False
                with suppress(OSError):
                    os.write(2, _ERASE.encode())
            try:
                yield
            finally:
                self._due = time.monotonic() + _QUIET_SECONDS

    def stop(self) -> None:
        if not self._stopped.is_set():
            with self.aside():
                self._stopped.set()

    def _write_output(self, stream: TextIO, text: str) -> int:
        self.stop()
        return stream.write(text)

    def _write_message(self, stream: TextIO, text: str) -> int:
        with self.aside():
            self.mid_line = not text.endswith("\n") if text else self.mid_line
            return stream.write(text)

    def _tick(self) -> None:
        start = time.monotonic()
        # A terminal that has gone is for the command's own output to report.
        with suppress(OSError):
            while not self._stopped.wait(_REDRAW_SECONDS):
                with self._lock:
                    now = time.monotonic()
                    is_due = now >= max(self._due, start + _QUIET_SECONDS)
                    if is_due and not (self.mid_line or self._stopped.is_set() or _is_background()):
                        self._draw(f"{self.activity or 'working'}, {now - start:.0f} s")

    def _draw(self, words: str) -> None:
        # A line that wrapped could not be erased.
        width = (os.get_terminal_size(2).columns or 80) - 1
        self._is_drawn = True
        os.write(2, f"{_ERASE}{f'tracer: {words}; Ctrl-C stops'[:width]}\r".encode())


class _Watched:
    """A stream whose writes go through a function."""

    def __init__(self, stream: TextIO, write: Callable[[TextIO, str], int]) -> None:
        self._stream, self._write = stream, write

    def write(self, text: str) -> int:
        return self._write(self._stream, text)

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


def _is_background() -> bool:
    try:
        return os.tcgetpgrp(2) != os.getpgrp()
    except OSError:
        return False


PROGRESS = ProgressLine()
"""A process has one standard error, and so one line."""
