"""Accounts for the part of a long run that a listing leaves out."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tracer.record.events import Batch, Kind
from tracer.record.recording import Function
from tracer.render.listing.entries import Entry, Gap, Printed, Switched

_BYTES_PER_LINE = 80


class Skipped:
    """Counts events and calls, and lets about `lines` lines of the program's output through."""

    def __init__(self, functions: Sequence[Function], lines: int) -> None:
        self._functions = functions
        self._calls = np.zeros(len(functions), np.int64)
        self._lines, self._bytes = lines, lines * _BYTES_PER_LINE
        self._events = self._first_step = self._last_step = self._unprinted = 0
        self._has_printed = False

    def add(self, batch: Batch, picks: NDArray[np.uint64]) -> Iterator[Entry]:
        if not len(picks):
            return
        rows = picks[:, 0].astype(np.intp)
        kinds = np.asarray(batch.kind)[rows]
        called = np.asarray(batch.old)[rows[kinds == Kind.ENTER]].astype(np.intp)
        self._calls += np.bincount(called, minlength=len(self._calls))
        self._first_step = self._first_step or batch.step[rows[0]]
        self._last_step = batch.step[rows[-1]]
        self._events += len(rows)
        for row in rows[kinds == Kind.OUTPUT].tolist():
            yield from self._print(batch.flag[row], batch.payload(row))

    def gap(self) -> Iterator[Gap]:
        if self._events:
            busiest = np.argsort(-self._calls, kind="stable")[: np.count_nonzero(self._calls)]
            calls = tuple((self._functions[n].name, int(self._calls[n])) for n in busiest)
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
