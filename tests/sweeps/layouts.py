"""Slots tile each frame, sizes equal gcc's -fstack-usage, and variables equal gdb's."""

import random

import tracer
from tests.support.corpus import torture_cases
from tests.support.layouts import check_optimised_variables, check_sizes, check_variables
from tests.support.totals import skipped
from tests.sweeps.sweep import sweep

PROGRAMS = 330
MOST_STEPS = 20_000_000
# Their variables have gdb's places, but values that no two hosts share.
UNSTEADY = {
    "20090113-1": "sums an array that it never set",
    "pr39501": "keeps what cpuid returns",
    "pr43629": "masks a variable that it never set",
    "pr70566": "sets only two of three bit-fields",
    "pr86659-1": "sets only one of three bit-fields",
}


def check(case):
    program = case.build()
    if program is None:
        return skipped("do not pass natively")
    trace = tracer.run(program.path, max_steps=MOST_STEPS)
    if trace.outcome.reason == "limit":
        return skipped("run too long")
    assert trace.status == 0, trace.outcome
    counts = check_sizes(trace, program.stack_usage)
    assert repr(tracer.stack(trace))
    level = [flag for flag in program.flags if flag.startswith("-O")][-1]
    compare, kind = (
        (check_variables, "-O0") if level == "-O0" else (check_optimised_variables, "optimised")
    )
    compared = compare(trace, program.path, values=case.name not in UNSTEADY)
    variables = {f"{kind}: {name}": n for name, n in compared.items()}
    return {"builds": 1, **counts, **variables}


if __name__ == "__main__":
    cases = torture_cases()
    names = set(random.Random(0).sample(sorted({case.name for case in cases}), PROGRAMS))
    sweep(check, [case for case in cases if case.name in names])
