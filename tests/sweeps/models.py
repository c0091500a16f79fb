"""The model's stack pointer equals the trace's at every step at which the model claims one."""

import random
from functools import partial

from tests.support.corpus import torture_cases
from tests.support.stack_pointers import check_stack_pointers
from tests.sweeps.sweep import on_build, sweep

PROGRAMS = 300


def check(program):
    return {"builds": 1, **check_stack_pointers(program.path)}


if __name__ == "__main__":
    cases = torture_cases()
    names = set(random.Random(0).sample(sorted({case.name for case in cases}), PROGRAMS))
    sweep(partial(on_build, check), [case for case in cases if case.name in names])
