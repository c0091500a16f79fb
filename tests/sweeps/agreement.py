"""`run`, `stack`, `why`, the page and `check` name the objects of generated programs alike."""

import tempfile
from pathlib import Path

from tests.support.agreement import check_agreement
from tests.support.browser import chromium
from tests.support.generated import Generated
from tests.sweeps.sweep import sweep

PROGRAMS = 200


def check(name):
    program = Generated(int(name.removeprefix("seed-")))
    with tempfile.TemporaryDirectory() as directory, chromium() as browser:
        return check_agreement(program, Path(directory), browser, samples=12)


if __name__ == "__main__":
    sweep(check, [f"seed-{seed:03}" for seed in range(PROGRAMS)])
