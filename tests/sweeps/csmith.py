"""Each csmith program that ends natively gives the same checksum under tracer."""

from functools import partial

from tests.support.comparisons import check_outcome
from tests.support.corpus import csmith_cases
from tests.support.programs import LEVELS
from tests.sweeps.sweep import on_build, sweep

if __name__ == "__main__":
    one_each = [case for case in csmith_cases() if case.level == LEVELS[int(case.name) % 3]]
    sweep(partial(on_build, check_outcome), one_each)
