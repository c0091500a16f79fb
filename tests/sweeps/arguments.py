"""Arguments and results against gdb, over a slice of the torture programs at -O0."""

from functools import partial

from tests.listing.against_gdb import compare_calls
from tests.support.corpus import torture_cases
from tests.sweeps.sweep import on_build, sweep

BEYOND_GDB = {
    "20041011-1": "its functions come from one macro, so no line marks a prologue's end",
    "920726-1": "returns a variable that it never set",
    "pr22061-4": "gdb reads a parameter before it is copied for a nested function",
    "pr84169": "gdb cannot read an __int128 result",
}


def check(program):
    return {**compare_calls(program.path), "programs": 1}


if __name__ == "__main__":
    cases = [
        case for case in torture_cases() if case.level == "-O0" and case.name not in BEYOND_GDB
    ]
    sweep(partial(on_build, check), cases, count=400)
