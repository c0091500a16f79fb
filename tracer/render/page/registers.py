"""The general registers at each moment, kept as the moments at which they change."""

import numpy as np

from tracer.render.page._timeline import Timeline
from tracer.render.page.packing import Columns, Pool
from tracer.trace.trace import Trace


def register_table(
    trace: Trace, timeline: Timeline, names: list[str], pool: Pool[bytes]
) -> Columns:
    arch, last = trace.arch, len(timeline.moments) - 1
    noted = np.asarray(timeline.registers).reshape(-1, 3)
    parts = []
    for number, name in enumerate(arch.registers):
        if name not in names:
            continue
        _, moments, values = noted[noted[:, 0] == number].T
        if timeline.ends and name != arch.sp and name in trace.recording.registers:
            earlier = moments < last
            moments = np.append(moments[earlier], np.uint64(last))
            values = np.append(values[earlier], np.uint64(trace.recording.registers[name]))
        changes = np.append(True, values[1:] != values[:-1])
        moments, values = moments[changes].astype(np.int64), values[changes]
        parts.append((np.full(len(moments), names.index(name)), moments, values))
    slots, moments, values = map(np.concatenate, zip(*parts, strict=True))
    # Numbered in the order of time, new values get numbers that compress well.
    by_time = np.argsort(moments, kind="stable")
    numbers = np.empty(len(values), np.int64)
    numbers[by_time] = [pool[v.to_bytes(arch.word, "little")] for v in values[by_time].tolist()]
    return {"register": slots, "moment": moments, "value": numbers}
