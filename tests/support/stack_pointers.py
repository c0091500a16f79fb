"""Holds the model of each function to what its calls did."""

from collections import Counter

import numpy as np

import tracer
from tests.support.totals import unchanged
from tracer.record.events import Kind
from tracer.trace.state import State

MOST_STEPS = 3_000_000


def check_stack_pointers(path, **options):
    """Before each user instruction, the model's stack pointer is the run's, if it claims one."""
    trace = unchanged(tracer.run(path, detail="steps", max_steps=MOST_STEPS, **options))
    program, frames, seen = trace.program, {}, Counter()
    state = State(trace.arch, program.functions, memory=False)
    for batch in trace.batches():
        done = 0
        for row in np.flatnonzero(np.asarray(batch.kind) == Kind.STEP).tolist():
            state.advance(batch, done, done := row + 1)
            if (id := batch.frame[row]) not in frames:
                frame = state.innermost()
                frames[id] = frame.function.start, frame.cfa
            seen[frames[id], state.pc, state.sp] += 1
        state.advance(batch, done, len(batch))
    counts, functions = Counter(), {function.start: function for function in program.functions}
    for ((start, cfa), pc, sp), times in seen.items():
        function = functions[start]
        model = program.model(function)
        if function.user and model.owns(pc):
            stated = model.sp_at(pc, cfa)
            place = f"{function.name}+{pc - function.start:#x}"
            assert stated in (None, sp), f"{place}: CFA{stated - cfa:+}, not {sp - cfa:+}"
            counts["steps with an unknown stack pointer" if stated is None else "steps"] += times
    return counts
