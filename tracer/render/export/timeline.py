"""A run as profilers see it: calls that nest on tracks, one for each thread and coroutine."""

from array import array
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from tracer.record.events import COLUMN_FORMATS, Batch
from tracer.record.executions import Execution
from tracer.record.recording import Function
from tracer.render.export._marks import Marker
from tracer.trace._encode import Piece, json_lines
from tracer.trace.processes import Processes
from tracer.trace.program import Program

_BLANK = Batch.of(bytes(8) for _ in COLUMN_FORMATS)
_LONGEST_BUT_NAME = 1024

Reaches = Mapping[Program, list[int]]
"""Those of each program's `UsageFold`."""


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
    """An index into `Timeline.functions`, or for DEPTH the bytes in use from then on."""
    size: memoryview
    """For CLOSE, the frame's size."""

    def take(self, rows: np.ndarray) -> "Marks":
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
    execution: Execution
    first: int
    """The number of the first track of its process."""

    @property
    def name(self) -> str:
        execution, name = self.execution, f"thread {self.thread}"
        if execution.via != "start":
            name += f" of process {execution.process} ({execution.program})"
        return f"{name}, coroutine {self.coroutine}" if self.coroutine else name


class Timeline:
    """Follows one run, whose batches it must be given in order.

    Without `reaches`, depths leave out the red zone.
    """

    def __init__(self, processes: Processes, reaches: Reaches) -> None:
        self.tracks: list[Track] = []
        self.functions: list[tuple[Program, Function]] = []
        self._processes, self._reaches = processes, reaches
        self._markers: dict[Program, tuple[Marker, array[int], array[int]]] = {}
        """With the run's number for each of a marker's tracks and functions."""
        self._tracks_of_thread = Counter[tuple[Program, int]]()
        self._firsts: dict[int, int] = {}

    def marks(self, batch: Batch) -> Marks:
        execution = self._processes.executions[batch.execution]
        program = self._processes.program_of(execution)
        if program not in self._markers:
            marker = Marker(program, self._reaches.get(program, []))
            self._markers[program] = marker, array("I"), array("Q")
        marker, tracks, functions = self._markers[program]
        marks = Marks(*marker.mark(batch))
        for thread in marker.threads[len(tracks) :]:
            tracks.append(number := len(self.tracks))
            earlier = self._tracks_of_thread[program, thread]
            first = self._firsts.setdefault(execution.process, number)
            self.tracks.append(Track(number, thread, earlier, execution, first))
            self._tracks_of_thread[program, thread] += 1
        values, calls = np.asarray(marks.value), np.asarray(marks.kind) != Mark.DEPTH
        # No more than these marks need: how far the recorder is ahead differs from run to run.
        needed = int(values.max(initial=0, where=calls)) + 1 if calls.any() else 0
        for function in program.functions[len(functions) : needed]:
            functions.append(len(self.functions))
            self.functions.append((program, function))
        if len(self._markers) > 1 and len(values):
            values[calls] = np.asarray(functions)[values[calls]]
            np.asarray(marks.track)[:] = np.asarray(tracks)[np.asarray(marks.track)]
        return marks

    def process_name(self, track: Track) -> str:
        """By the last program that it ran, once the run has ended."""
        process = track.execution.process
        return f"{self._last_programs[process]}{f' (process {process})' if process else ''}"

    @cached_property
    def _last_programs(self) -> dict[int, str]:
        return {each.process: each.program for each in self._processes.executions}
