"""Stores, stack contents and open frames against Lackey and gdb, over a slice of the corpus."""

from functools import partial

from tests.support.comparisons import check_against_tools
from tests.support.corpus import csmith_cases, torture_cases
from tests.sweeps.sweep import on_build, sweep

if __name__ == "__main__":
    sweep(partial(on_build, check_against_tools), torture_cases() + csmith_cases(), count=400)
