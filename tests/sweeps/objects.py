"""At sampled steps, each heap block and global has the value that gdb finds in a native run."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.objects import check_objects
from tests.support.programs import BITS
from tests.sweeps.sweep import sweep

LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os")
SEEDS, STOPS = 3, 20


def check(case):
    seed, flags = case
    with TemporaryDirectory() as directory:
        return {"builds": 1, **check_objects(Path(directory), flags, seed, STOPS)}


if __name__ == "__main__":
    sweep(check, list(enumerate(list(product(BITS, LEVELS)) * SEEDS, 1)))
