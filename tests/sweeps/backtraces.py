"""At -O2, the frames of `tracer stack`, with the inlined ones, equal gdb's backtrace."""

import random

import tracer
from tests.support.backtraces import check_backtraces
from tests.support.corpus import torture_cases
from tests.support.totals import skipped
from tests.sweeps.sweep import sweep

PROGRAMS = 330
MOST_STEPS = 2_000_000


def check(case):
    program = case.build()
    if program is None:
        return skipped("do not pass natively")
    trace = tracer.run(program.path, detail="steps", max_steps=MOST_STEPS)
    assert trace.outcome.reason == "limit" or trace.status == 0, trace.outcome
    return {"builds": 1, **check_backtraces(trace, program.path)}


if __name__ == "__main__":
    cases = [case for case in torture_cases() if case.level == "-O2"]
    names = set(random.Random(0).sample(sorted({case.name for case in cases}), PROGRAMS))
    sweep(check, [case for case in cases if case.name in names])
