"""A slice of `make sweep-mutants`."""

import pytest

from tests.support.mutants import check_mutant


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_damaged_programs():
    # With gcc 12, the last are a huge function, a struct in itself and a variable below address 0.
    endings = {ending for seed in (*range(80), 1290, 1753, 3568) for ending in check_mutant(seed)}
    assert endings == {"results", "refusals"}
