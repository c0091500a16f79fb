"""Arguments and results against gdb, over a slice of the torture programs at -O0."""

from functools import partial

from tests.listing.against_gdb import compare_calls
from tests.support.alarms import real_bugs
from tests.support.corpus import torture_cases
from tests.support.totals import skipped
from tests.sweeps.sweep import on_build, sweep

BEYOND_GDB = {
    "20041011-1": "its functions come from one macro, so no line marks a prologue's end",
    "930208-1": "passes a union that it set only in part",
    "960521-1": "falls off the end of a function that returns int",
    "980506-1": "gdb reads a register parameter before it is loaded",
    "pr22061-4": "gdb reads a parameter before it is copied for a nested function",
    "pr30185": "passes a struct with a member that it never set",
}


def check(program):
    if program.source.stem in BEYOND_GDB | real_bugs():
        return skipped("left out")
    return {**compare_calls(program.path), "programs": 1}


if __name__ == "__main__":
    cases = [case for case in torture_cases() if case.level == "-O0"]
    sweep(partial(on_build, check), cases, count=400)
