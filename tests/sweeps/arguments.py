"""Arguments and results against gdb, over a slice of the torture programs at -O0."""

from functools import partial

from tests.listing.against_gdb import compare_calls
from tests.support.corpus import torture_cases
from tests.sweeps.sweep import on_build, sweep


def check(program):
    return {**compare_calls(program.path), "programs": 1}


if __name__ == "__main__":
    cases = [case for case in torture_cases() if case.level == "-O0"]
    sweep(partial(on_build, check), cases, count=400)
