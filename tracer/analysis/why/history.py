"""Finds the writes to some bytes of a stack, a heap block or a global."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tracer.analysis.why.subjects import Subject
from tracer.record.events import Batch, Kind
from tracer.trace.state import State
from tracer.trace.trace import Trace


class Series(NamedTuple):
    """Writes in a row by one instruction in one frame, and where the last is in the trace."""

    batch: int
    row: int
    length: int
    writer: tuple[int, int]


def last_series(
    trace: Trace, subject: Subject, step: int, most: int | None
) -> tuple[deque[Series], int]:
    """The last series up to a step, and how many writes there were in all."""
    found: deque[Series] = deque(maxlen=most)
    total = first = 0
    if subject.held:
        first, step = subject.held.born, min(step, subject.held.replaced)
    for number, batch in enumerate(trace.history()):
        if len(batch) and batch.step[0] > step:
            break
        starts = np.asarray(batch.addr)
        kinds, steps = np.asarray(batch.kind), np.asarray(batch.step)
        touches = (
            ((kinds == Kind.WRITE) | (kinds == Kind.STORE)) & (first <= steps) & (steps <= step)
        )
        touches &= starts < subject.address + subject.size
        touches &= starts + np.asarray(batch.size) > subject.address
        rows = np.flatnonzero(touches)
        total += len(rows)
        pcs, frames = np.asarray(batch.pc)[rows], np.asarray(batch.frame)[rows]
        ends = np.flatnonzero((np.diff(pcs) != 0) | (np.diff(frames) != 0)).tolist()
        ends = [-1, *ends, len(rows) - 1][-(most or len(rows)) - 1 :] if len(rows) else []
        for before, end in pairwise(ends):
            writer, count = (int(pcs[end]), int(frames[end])), end - before
            if found and before < 0 and found[-1].writer == writer:
                count += found.pop().length
            found.append(Series(number, int(rows[end]), count, writer))
    return found, total


def replayed(trace: Trace, series: deque[Series]) -> Iterator[tuple[State, Batch, Series]]:
    """The state just after each."""
    state = State(trace.arch, trace.program.functions)
    for number, batch in enumerate(trace.history()):
        done = 0
        while series and series[0].batch == number:
            state.advance(batch, done, done := series[0].row + 1)
            yield state, batch, series.popleft()
        if not series:
            return
        state.advance(batch, done, len(batch))
