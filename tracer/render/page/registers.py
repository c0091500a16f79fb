"""The general registers at each moment, kept as the moments at which they change."""

from collections.abc import Iterator

import numpy as np

from tracer.record.events import Batch, Kind
from tracer.render.page._timeline import Timeline
from tracer.render.page.packing import Column, Columns, Pool
from tracer.trace.trace import Trace


def register_table(
    trace: Trace, timeline: Timeline, names: list[str], pool: Pool[bytes]
) -> Columns:
    arch, reports = trace.arch, np.asarray(timeline.reports)
    parts = []
    for slot, (rows, reported) in enumerate(_reports(trace, reports.min(), reports.max())):
        if (name := arch.registers[slot]) not in names:
            continue
        values = reported[np.searchsorted(rows, reports, "right") - 1]
        if name == arch.sp:
            values = np.array(timeline.sps, np.uint64)
        elif timeline.ends:
            values[-1] = trace.recording.registers.get(name, values[-1])
        moments = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        parts.append((np.full(len(moments), names.index(name)), moments, values[moments]))
    slots, moments, values = map(np.concatenate, zip(*parts, strict=True))
    # Numbered in the order of time, new values get numbers that compress well.
    by_time = np.argsort(moments, kind="stable")
    numbers = np.empty(len(values), np.int64)
    numbers[by_time] = [pool[v.to_bytes(arch.word, "little")] for v in values[by_time].tolist()]
    return {"register": slots, "moment": moments, "value": numbers}


def _reports(trace: Trace, first: int, last: int) -> Iterator[tuple[Column, np.ndarray]]:
    """For each register, the events from `first` to `last` that changed it, and their values."""
    found = [[(np.array([-1]), np.zeros(1, np.uint64))] for _ in trace.arch.registers]
    before = 0
    for batch in trace.batches():
        for slot, rows, values in _changes(batch, len(found)):
            if before + len(batch) <= first:
                found[slot] = [(rows[-1:] + before, values[-1:])]
            else:
                found[slot].append((rows + before, values))
        before += len(batch)
        if before > last:
            break
    for pieces in found:
        rows, values = map(np.concatenate, zip(*pieces, strict=True))
        yield rows, values


def _changes(batch: Batch, count: int) -> Iterator[tuple[int, Column, np.ndarray]]:
    """`events.changed_slots` for a whole batch: each slot, the rows that set it, and the values."""
    offsets, payloads = np.asarray(batch.offsets).astype(np.int64), np.asarray(batch.payloads)
    reporting = np.isin(np.asarray(batch.kind), (Kind.ENTER, Kind.LEAVE, Kind.STEP))
    rows = np.flatnonzero(reporting & (np.diff(offsets) > 0))
    if not len(rows):
        return
    # A word at every byte, since output leaves the payloads unaligned.
    words = np.ndarray(len(payloads) - 7, "<u8", payloads, strides=(1,))
    cursors = offsets[rows]
    masks = words[cursors]
    for slot in range(count):
        changed = np.flatnonzero(masks >> np.uint64(slot) & np.uint64(1))
        cursors[changed] += 8
        if len(changed):
            yield slot, rows[changed], words[cursors[changed]]
