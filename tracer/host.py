"""What a run may read from, and show to, the person who started it."""

import os
import select
from collections.abc import Callable
from dataclasses import dataclass, field

_PATIENCE = 0.2
"""Seconds to wait for a pipe to fill a read that it has begun to answer."""


class Input:
    """Standard input, read only on demand and kept, so that every run gets the same bytes."""

    def __init__(self, data: bytes = b"", descriptor: int | None = None) -> None:
        self._data = bytearray(data)
        self._descriptor = descriptor

    def reader(self) -> Callable[[int], bytes]:
        """A function that reads from the start."""
        position = 0

        def read(size: int) -> bytes:
            nonlocal position
            self._fetch(position, position + size)
            data = bytes(self._data[position : position + size])
            position += len(data)
            return data

        return read

    def _fetch(self, start: int, end: int) -> None:
        """Fill the read if that takes no long wait, so that a trace is free of a pipe's timing."""
        while self._descriptor is not None and len(self._data) < end:
            try:
                patience = 0 if os.isatty(self._descriptor) else _PATIENCE
                waiting = None if len(self._data) == start else patience
                if not select.select([self._descriptor], [], [], waiting)[0]:
                    return
                more = os.read(self._descriptor, min(end - len(self._data), 1 << 20))
            except OSError:
                more = b""
            self._data += more
            if not more:
                self._descriptor = None


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Host:
    """By default a run reads nothing and shows nothing."""

    stdin: Input = field(default_factory=Input)
    echo: Callable[[int, bytes], None] = _ignore
    """Gets the program's output as it is written, with its descriptor."""
    diagnose: Callable[[str], None] = _ignore
    """Gets the compiler's warnings."""
    progress: Callable[[int | None], None] = _ignore
    """Gets the step count from time to time, and None at the end."""
