"""Every csmith build that passes natively passes under tracer, with the same output."""

from functools import partial

from tests.support.comparisons import check_outcome
from tests.support.corpus import csmith_cases
from tests.sweeps.sweep import on_build, sweep

if __name__ == "__main__":
    sweep(partial(on_build, check_outcome), csmith_cases())
