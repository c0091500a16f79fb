"""Under Ubuntu's and Fedora's flags, `check` finds what it does in plain builds, and no more."""

from typing import NamedTuple

from tests.support.bugs import Bug, all_bugs
from tests.support.hardening import HARDENED, check_hardened
from tests.sweeps.sweep import sweep


class Case(NamedTuple):
    bug: Bug
    build: str

    def __str__(self):
        return f"{self.bug} {self.build}"


def check(case):
    return check_hardened(*case)


if __name__ == "__main__":
    sweep(check, [Case(bug, build) for bug in all_bugs() for build in HARDENED])
