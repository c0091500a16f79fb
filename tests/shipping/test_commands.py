"""Every command works on programs that were built with uncommon flags."""

import random

import pytest

from tests.support.commands import builds, check_commands


@pytest.mark.parametrize("number", range(6))
def test_no_command_fails(number):
    assert check_commands(random.Random(number).choice(builds())).get("commands", 0) > 15
