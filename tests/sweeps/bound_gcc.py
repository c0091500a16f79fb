"""Where gcc's own call graph is complete, a bound is no looser than the sum along it."""

from dataclasses import replace
from functools import partial

from tests.support.bounds import check_against_gcc
from tests.support.corpus import torture_cases
from tests.sweeps.sweep import on_build, sweep

if __name__ == "__main__":
    cases = [replace(c, level="-Os") if c.level == "-O1" else c for c in torture_cases()]
    sweep(partial(on_build, check_against_gcc), cases, count=600)
