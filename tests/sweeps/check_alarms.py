"""`check` raises no false alarm on the torture programs, or on csmith's."""

from functools import partial

from tests.support.alarms import check_silence
from tests.support.corpus import csmith_cases, torture_cases
from tests.sweeps.sweep import on_build, sweep

if __name__ == "__main__":
    sweep(partial(on_build, check_silence), [*torture_cases(), *csmith_cases()])
