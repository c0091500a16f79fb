"""Arguments and results against gdb, over a slice of the torture programs at -O0."""

from functools import partial

from tests.listing.against_gdb import compare_calls
from tests.support.alarms import real_bugs
from tests.support.corpus import torture_cases
from tests.sweeps.sweep import on_build, sweep

BEYOND_GDB = {
    "20041011-1": "its functions come from one macro, so no line marks a prologue's end",
    "930208-1": "passes a union that it set only in part",
    "980506-1": "gdb reads a register parameter before it is loaded",
    "pr30185": "passes a struct with a member that it never set",
    "pr71626-1": "gdb looks in memory for a one-word vector that is returned in eax",
    "pr22061-4": "gdb reads a parameter before it is copied for a nested function",
}


def check(program):
    return {**compare_calls(program.path), "programs": 1}


if __name__ == "__main__":
    left_out = BEYOND_GDB | real_bugs()
    cases = [case for case in torture_cases() if case.level == "-O0" and case.name not in left_out]
    sweep(partial(on_build, check), cases, count=400)
