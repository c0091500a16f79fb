import os

import pytest

SUBMISSION = os.path.abspath(os.environ["SUBMISSION"])
EXERCISE = {"prototype": "int sum(const int *a, int n)", "max_steps": 1_000_000}


@pytest.mark.parametrize("numbers", [[], [5], [1, -2, 30]], ids=str)
def test_result(stack, numbers):
    run = stack(SUBMISSION, entry=f"sum({numbers}, {len(numbers)})", **EXERCISE)
    assert run.returned.value == sum(numbers)
    assert run.returned.arguments[0] == numbers


def test_convention(stack):
    stack(SUBMISSION, entry="sum({1, 2}, 2)", **EXERCISE).assert_no_bugs()
