"""A seeded slice of `make sweep-agreement`."""

import pytest

from tests.support.agreement import check_agreement
from tests.support.generated import Generated


@pytest.mark.parametrize("seed", [4, 23])
def test_every_command_names_each_address_alike(browser, tmp_path, seed):
    assert check_agreement(Generated(seed), tmp_path, browser, samples=4)["moments"] == 4
