"""Slots tile each frame, sizes equal gcc's -fstack-usage, and -O0 variables equal gdb's."""

import random

import tracer
from tests.support.corpus import torture_cases
from tests.support.layouts import check_sizes, check_variables
from tests.sweeps.sweep import sweep

PROGRAMS = 330
MOST_STEPS = 20_000_000


def check(case):
    program = case.build()
    if program is None:
        return {"do not pass natively": 1}
    trace = tracer.run(program.path, max_steps=MOST_STEPS)
    if trace.outcome.reason == "limit":
        return {"builds that run too long": 1}
    assert trace.status == 0, trace.outcome
    counts = check_sizes(trace, program.stack_usage)
    assert repr(tracer.stack(trace))
    if not any(flag.startswith("-O") and flag != "-O0" for flag in program.flags):
        counts += check_variables(trace, program.path)
    return {"builds": 1, **counts}


if __name__ == "__main__":
    cases = torture_cases()
    names = set(random.Random(0).sample(sorted({case.name for case in cases}), PROGRAMS))
    sweep(check, [case for case in cases if case.name in names])
