"""A seeded slice of the sweeps that compare exit status and output with native runs."""

import random

import pytest

from tests.support.comparisons import check_outcome, check_sample
from tests.support.corpus import csmith_cases, seeded_slice, torture_cases
from tests.support.programs import SAMPLES
from tests.support.samples import ALL_SAMPLES


def test_the_table_lists_every_sample():
    assert {sample.path for sample in ALL_SAMPLES} == set(SAMPLES.glob("*.[csS]"))


@pytest.mark.parametrize("sample", ALL_SAMPLES, ids=str)
def test_sample(sample):
    for flags in random.Random(str(sample)).sample(sample.builds(), 2):
        check_sample(sample, flags)


@pytest.mark.parametrize("seed", range(40))
def test_torture(seed):
    check_outcome(*seeded_slice(torture_cases(), 1, seed))


@pytest.mark.parametrize("seed", range(4))
def test_csmith(seed):
    (program,) = seeded_slice(csmith_cases(), 1, seed)
    assert program.stdout.startswith(b"checksum = ")
    check_outcome(program)
