"""Holds the model of each function to what its calls did."""

from collections import Counter

import numpy as np

import tracer
from tracer.record.events import Kind
from tracer.trace.context import Contexts

MOST_STEPS = 3_000_000


def check_stack_pointers(path, **options):
    """Before each user instruction, the model's stack pointer is the run's, if it claims one."""
    trace = tracer.run(path, detail="steps", max_steps=MOST_STEPS, **options)
    program, contexts, seen = trace.program, Contexts(trace.program), Counter()
    for batch in trace.batches():
        context, steps = contexts.of(batch), np.asarray(batch.kind) == Kind.STEP
        columns = context.function, np.asarray(batch.pc), context.cfa, context.sp
        seen.update(zip(*(column[steps].tolist() for column in columns), strict=True))
    counts = Counter()
    for (index, pc, cfa, sp), times in seen.items():
        function = program.functions[index]
        model = program.model(function)
        if function.user and model.owns(pc):
            stated = model.sp_at(pc, cfa)
            place = f"{function.name}+{pc - function.start:#x}"
            assert stated in (None, sp), f"{place}: CFA{stated - cfa:+}, not {sp - cfa:+}"
            counts["steps with an unknown stack pointer" if stated is None else "steps"] += times
    return counts
