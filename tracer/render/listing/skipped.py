"""Accounts for the part of a long run that a listing leaves out."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tracer.record.events import Batch, Kind
from tracer.record.executions import Execution
from tracer.render.listing.entries import Entry, Gap, Printed, Switched

_BYTES_PER_LINE = 80


class Skipped:
    """Counts events and calls, and lets about `lines` lines of the program's output through."""

    def __init__(self, executions: list[Execution], lines: int) -> None:
        self._executions = executions
        self._calls = Counter[tuple[int, str]]()
        """By each function's index and name."""
        self._lines, self._bytes = lines, lines * _BYTES_PER_LINE
        self._events = self._first_step = self._last_step = self._unprinted = 0
        self._has_printed = False

    def add(self, batch: Batch, picks: NDArray[np.uint64]) -> Iterator[Entry]:
        if not len(picks):
            return
        rows = picks[:, 0].astype(np.intp)
        kinds = np.asarray(batch.kind)[rows]
        called = np.asarray(batch.old)[rows[kinds == Kind.ENTER]].astype(np.intp)
        functions, counts = self._executions[batch.execution].catalog.functions, np.bincount(called)
        for index in np.flatnonzero(counts).tolist():
            self._calls[index, functions[index].name] += int(counts[index])
        self._first_step = self._first_step or batch.step[rows[0]]
        self._last_step = batch.step[rows[-1]]
        self._events += len(rows)
        for row in rows[kinds == Kind.OUTPUT].tolist():
            yield from self._print(batch.flag[row], batch.payload(row))

    def gap(self) -> Iterator[Gap]:
        if self._events:
            busiest = sorted(self._calls.items(), key=lambda item: (-item[1], item[0]))
            calls = tuple((name, count) for (_, name), count in busiest)
            yield Gap(self._events, self._first_step, self._last_step, calls, self._unprinted)

    def _print(self, descriptor: int, data: memoryview) -> Iterator[Entry]:
        if self._lines <= 0 or self._bytes <= 0:
            self._unprinted += len(data)
            return
        if not self._has_printed:
            self._has_printed = True
            yield Switched("skipping ahead, with only the program's output")
        self._lines -= max(bytes(data).count(b"\n"), 1)
        self._bytes -= len(data)
        yield Printed(0, descriptor, bytes(data))
