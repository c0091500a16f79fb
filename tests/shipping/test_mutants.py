"""A slice of `make sweep-mutants`."""

import pytest

from tests.support.mutants import FORMS, check_form_mutant, check_mutant


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_damaged_programs():
    # With gcc 12, the last are a huge function, a struct in itself, a variable below address 0,
    # and an FDE that starts elsewhere than its index says.
    seeds = *range(60), 1290, 1753, 3568, 259
    endings = {ending for seed in seeds for ending in check_mutant(seed)}
    assert endings == {"results", "refusals"}


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_damaged_firmware_and_debug_files():
    # With gcc 12, the last are an argument of gigabytes and an ARM attribute section with no end.
    seeds = *range(2 * len(FORMS)), 1775, 2647
    endings = {ending for seed in seeds for ending in check_form_mutant(seed)}
    assert endings == {"results", "refusals"}
