"""A run as profilers see it: calls that nest on tracks, one for each thread and coroutine."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from tracer.record.events import COLUMN_FORMATS, Batch
from tracer.render.export._marks import Marker
from tracer.trace._encode import Piece, json_lines
from tracer.trace.program import Program

_BLANK = Batch.of(bytes(8) for _ in COLUMN_FORMATS)
_LONGEST_BUT_NAME = 1024


class Mark(IntEnum):
    OPEN = 0
    CLOSE = 1
    DEPTH = 2


@dataclass(frozen=True)
class Marks:
    """Columns. On each track, OPEN and CLOSE marks are in order of step, and so are DEPTH marks."""

    kind: memoryview
    track: memoryview
    step: memoryview
    value: memoryview
    """A function's index, or for DEPTH the bytes in use from then on."""
    size: memoryview
    """For CLOSE, the frame's size."""

    def take(self, rows: NDArray[np.intp]) -> "Marks":
        return Marks(*(np.asarray(column)[rows].data for column in vars(self).values()))

    def write_json(
        self,
        pieces: Mapping[Mark, list[Piece]],
        write: Callable[[memoryview], object],
        longest_name: int = 0,
    ) -> None:
        """A line for each mark: its kind's pieces, and a closing brace."""
        by_kind = [pieces.get(kind, []) for kind in Mark]
        longest = _LONGEST_BUT_NAME + longest_name
        json_lines(replace(_BLANK, kind=self.kind), by_kind, longest, lambda *_: b"", write)


@dataclass(frozen=True)
class Track:
    number: int
    thread: int
    coroutine: int
    """0 for the thread itself."""

    @property
    def name(self) -> str:
        thread = f"thread {self.thread}"
        return f"{thread}, coroutine {self.coroutine}" if self.coroutine else thread


class Timeline:
    """Follows one run, whose batches it must be given in order.

    `reaches` are those of `UsageFold`. If it is empty, depths leave out the red zone.
    """

    def __init__(self, program: Program, reaches: list[int]) -> None:
        self.tracks: list[Track] = []
        self._marker = Marker(program, reaches)
        self._tracks_of_thread = Counter[int]()

    def marks(self, batch: Batch) -> Marks:
        marks = Marks(*self._marker.mark(batch))
        for thread in self._marker.threads[len(self.tracks) :]:
            self.tracks.append(Track(len(self.tracks), thread, self._tracks_of_thread[thread]))
            self._tracks_of_thread[thread] += 1
        return marks
