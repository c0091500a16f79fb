"""A run in which the C++ library's templates are library code, as a page shows it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.writes import merged
from tracer.analysis.objects.history import share_objects
from tracer.binary.names import is_standard_template
from tracer.record.events import Batch, Kind
from tracer.trace.processes import Processes
from tracer.trace.program import Program
from tracer.trace.trace import Trace

_ONLY_REGISTERS = max(Kind) + 1
"""What becomes of a step in such code. Later registers are given as changes from its own."""


def with_templates_folded(trace: Trace) -> Trace:
    old = trace.program
    folded = {f for f in old.functions if f.user and is_standard_template(f.name)}
    if not folded:
        return trace
    functions = [replace(f, user=False) if f in folded else f for f in old.functions]
    program = Program(old.header, replace(old.catalog, functions=functions), {}, old.inputs)
    edges = np.array(merged([(f.start, f.end) for f in folded]), np.uint64).ravel()

    def batches() -> Iterator[Batch]:
        for batch in trace.batches():
            kinds = np.array(batch.kind)
            steps = np.flatnonzero(kinds == Kind.STEP)
            inside = np.searchsorted(edges, np.asarray(batch.pc)[steps], "right") % 2 == 1
            kinds[steps[inside]] = _ONLY_REGISTERS
            yield replace(batch, kind=kinds.data)

    shown = Trace(program, trace.recording, batches, Processes(program, trace.executions))
    # The templates' own variables tell what their blocks hold.
    share_objects(trace, Layouts.of(trace), shown)
    return shown
