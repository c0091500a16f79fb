"""On the page of two builds, a shared line is in the same call and round in both."""

import tempfile
from pathlib import Path

from tests.support.in_step import check_in_step
from tests.sweeps.sweep import sweep


def check(seed):
    with tempfile.TemporaryDirectory() as directory:
        return check_in_step(seed, Path(directory))


if __name__ == "__main__":
    sweep(check, list(range(1000)), 100)
