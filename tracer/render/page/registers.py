"""The registers at each moment, kept as the moments at which they change."""

import numpy as np

from tracer.render.page._timeline import Timeline
from tracer.render.page.packing import Columns, halves
from tracer.trace.schema import slot_names
from tracer.trace.trace import Trace

FLAGS = "flags"


def names_in_use(trace: Trace, instructions: str) -> dict[str, list[str]]:
    """The first eight general registers, and of the others those that the code names."""
    general, recorded = trace.arch.registers, slot_names(trace.arch)
    vectors = (name for name in recorded if name in trace.program.target.vector_registers)
    return {
        "registers": [*general[:8], *(name for name in general[8:] if f"%{name}" in instructions)],
        "vectors": [name for name in vectors if f"%{name}" in instructions],
    }


def register_table(trace: Trace, timeline: Timeline, names: dict[str, list[str]]) -> Columns:
    """Numbered in this order: the general registers, both halves of each vector, and the flags."""
    slots, last = slot_names(trace.arch), timeline.count - 1
    wide = [name + half for name in names["vectors"] for half in ("", "_high")]
    parts = []
    for number, name in enumerate([*names["registers"], *wide, FLAGS]):
        moments, values = timeline.take_register(-1 if name == FLAGS else slots.index(name))
        if timeline.ends and name != trace.arch.sp and name in trace.recording.registers:
            earlier, final = moments < last, np.uint64(trace.recording.registers[name])
            moments = np.append(moments[earlier], np.int32(last))
            values = np.append(values[earlier], final.astype(np.int64))
        changes = np.append(True, values[1:] != values[:-1])
        parts.append((np.full(changes.sum(), number, np.int8), moments[changes], values[changes]))
    numbers, moments, values = map(np.concatenate, zip(*parts, strict=True))
    return {"register": numbers, "moment": moments, **halves(values)}
