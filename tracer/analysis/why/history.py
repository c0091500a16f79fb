"""The writes to some bytes of a stack, latest first."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tracer.analysis.check.model import Access
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.moment import Moment, Where
from tracer.analysis.values import Values
from tracer.analysis.why.subjects import Subject, find_subject
from tracer.binary.dwarf.types import part_at
from tracer.record.events import Batch, Kind, Store
from tracer.trace.state import OpenFrame, State
from tracer.trace.trace import Trace

DEFAULT_LIMIT = 20
_MOST_BYTES = 256
_WIDEST_VALUE = 32
_PARTS_OF_A_CALL = 16
"""A library call folds into one entry, however many of its instructions write."""


@dataclass(frozen=True)
class Write:
    """A write, or the last of a series by one instruction or one library call."""

    step: int
    thread: int
    count: int
    function: str
    """The innermost user function, or if there is none the one that ran."""
    library: str | None
    """The library function that it had called."""
    by_kernel: bool
    file: str | None
    line: int | None
    pc: int
    instruction: str
    address: int
    size: int
    part: str
    """The member or element written; empty for the whole."""
    old: str
    new: str
    stale: bool
    """It was made before the variable's frame was opened."""


@dataclass(frozen=True)
class History:
    subject: Subject
    moment: Moment
    writes: tuple[Write, ...]
    """Latest first."""
    earlier: int
    """How many writes came before those."""


class _Series(NamedTuple):
    batch: int
    row: int
    length: int
    writer: tuple[int, int]


def history_of(trace: Trace, of: str | int, where: Where | None, limit: int) -> History:
    """`where` is by default the crash, or else the end of the last call that has the variable."""
    layouts, text = Layouts.of(trace), str(of).strip()
    moment, subject = find_subject(trace, layouts, text, where)
    series, total = _last_series(trace, subject, moment.step, limit * _PARTS_OF_A_CALL or None)
    writes = _described(trace, layouts, subject, series)[::-1][: limit or None]
    if limit:
        # Of the writes before the call, only the last left anything behind.
        writes = writes[: sum(not write.stale for write in writes) + 1]
    return History(subject, moment, tuple(writes), total - sum(write.count for write in writes))


def _last_series(
    trace: Trace, subject: Subject, step: int, most: int | None
) -> tuple[deque[_Series], int]:
    """The last writes, with those in a row by one instruction in one frame as one."""
    found: deque[_Series] = deque(maxlen=most)
    total = 0
    for number, batch in enumerate(trace.batches()):
        if len(batch) and batch.step[0] > step:
            break
        starts = np.asarray(batch.addr)
        touches = (starts < subject.address + subject.size) & (np.asarray(batch.kind) == Kind.WRITE)
        touches &= (starts + np.asarray(batch.size) > subject.address) & (
            np.asarray(batch.step) <= step
        )
        rows = np.flatnonzero(touches)
        total += len(rows)
        pcs, frames = np.asarray(batch.pc)[rows], np.asarray(batch.frame)[rows]
        ends = np.flatnonzero((np.diff(pcs) != 0) | (np.diff(frames) != 0)).tolist()
        ends = [-1, *ends, len(rows) - 1][-(most or len(rows)) - 1 :] if len(rows) else []
        for before, end in pairwise(ends):
            writer, count = (int(pcs[end]), int(frames[end])), end - before
            if found and before < 0 and found[-1].writer == writer:
                count += found.pop().length
            found.append(_Series(number, int(rows[end]), count, writer))
    return found, total


def _described(
    trace: Trace, layouts: Layouts, subject: Subject, series: deque[_Series]
) -> list[Write]:
    writes: list[Write] = []
    last_call = None
    for state, batch, each in _replayed(trace, series):
        frames = state.frames()
        write, call = _write(layouts, subject, state, frames, batch, each.row)
        folded = writes.pop().count if call and call == last_call else 0
        writes.append(replace(write, count=each.length + folded))
        last_call = call
    return writes


def _replayed(trace: Trace, series: deque[_Series]) -> Iterator[tuple[State, Batch, _Series]]:
    """The state just after each."""
    state = State(trace.arch, trace.program.functions)
    for number, batch in enumerate(trace.batches()):
        done = 0
        while series and series[0].batch == number:
            state.advance(batch, done, done := series[0].row + 1)
            yield state, batch, series.popleft()
        if not series:
            return
        state.advance(batch, done, len(batch))


def _write(
    layouts: Layouts,
    subject: Subject,
    state: State,
    frames: list[OpenFrame],
    batch: Batch,
    row: int,
) -> tuple[Write, int | None]:
    """The write in a row, and the id of the library call that made it, if one did."""
    program, address, size = layouts.program, batch.addr[row], batch.size[row]
    depth = max(
        (n for n, frame in enumerate(frames) if frame.function.user), default=len(frames) - 1
    )
    call = frames[depth + 1] if depth + 1 < len(frames) else None
    pc = call.caller_pc if call else batch.pc[row]
    line, values = program.line_at(pc), Values(layouts, state, lambda: frames)
    first, end = max(address, subject.address), min(address + size, subject.address + subject.size)
    stale = batch.step[row] < subject.since
    path, type, start, length = "", None, first, end - first
    if subject.type and not stale:
        path, type, offset, _ = part_at(subject.type, first - subject.address, end - first)
        start, length = subject.address + offset, min(type.size, _MOST_BYTES)
    new = state.read(start, length)
    old = Access(address, 0, 0, size, True).laid_over(new, start, batch.old[row])
    return Write(
        step=batch.step[row],
        thread=batch.thread[row],
        count=1,
        function=program.short_name(frames[depth].function) if frames else "the kernel",
        library=program.short_name(call.function) if call else None,
        by_kernel=batch.flag[row] == Store.KERNEL,
        file=line and program.path(line.file),
        line=line and line.line,
        pc=pc,
        instruction=program.instruction_text(pc),
        address=address,
        size=size,
        part=subject.name + path if path else "",
        old=values.text(type, old, _WIDEST_VALUE),
        new=values.text(type, new, _WIDEST_VALUE),
        stale=stale,
    ), call.id if call else None
