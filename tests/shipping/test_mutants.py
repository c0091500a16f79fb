"""A slice of `make sweep-mutants`."""

import pytest

from tests.support.mutants import check_mutant


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_damaged_programs():
    endings = {ending for seed in range(80) for ending in check_mutant(seed)}
    assert endings == {"results", "refusals"}
