"""What a run may read from, and show to, the person who started it."""

import os
import select
from collections.abc import Callable
from dataclasses import dataclass, field

_PATIENCE = 0.2
"""Seconds to give a pipe's writer, so that a trace is free of its timing."""
_CHUNK = 1 << 16


class Input:
    """Standard input, read only on demand and kept, so that every run gets the same bytes."""

    def __init__(self, data: bytes = b"", descriptor: int | None = None) -> None:
        self.data = bytearray(data)
        self._descriptor = descriptor
        self._stalled = False

    def terminal(self) -> int | None:
        is_typed = self._descriptor is not None and os.isatty(self._descriptor)
        return self._descriptor if is_typed else None

    def fetch(self, end: int, seconds: float | None = 0) -> bool:
        """Try to have `end` bytes, waiting so long for each part. True also at the input's end."""
        while self._descriptor is not None and len(self.data) < end:
            try:
                patient = not self._stalled and not os.isatty(self._descriptor)
                wait = None if seconds is None else max(seconds, _PATIENCE * patient)
                self._stalled = not select.select([self._descriptor], [], [], wait)[0]
                if self._stalled:
                    return False
                more = os.read(self._descriptor, min(end - len(self.data), _CHUNK))
            except OSError:
                more = b""
            self.data += more
            if not more:
                self._descriptor = None
        return True


class Reader:
    """One run's place in the input."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self._position = 0

    def wait(self, seconds: float | None) -> bool:
        return self._source.fetch(self._position + 1, seconds)

    def read(self, size: int) -> bytes:
        self._source.fetch(self._position + size)
        data = bytes(self._source.data[self._position : self._position + size])
        self._position += len(data)
        return data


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
