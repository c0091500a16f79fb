"""At -O1 and -O2, `diff` gives each variable of a torture program the fate that gdb does."""

from collections import Counter
from dataclasses import replace

from tests.support.corpus import torture_cases
from tests.support.fates import check_program
from tests.support.programs import BITS, LEVELS
from tests.support.totals import skipped
from tests.sweeps.sweep import sweep


def check(case):
    """One program, at both bitnesses."""
    builds = [[replace(case, bits=b, level=level).build() for level in LEVELS] for b in BITS]
    if not all(map(all, builds)):
        return skipped("do not pass natively")
    counts = (check_program([build.path for build in levels]) for levels in builds)
    return sum(counts, Counter({"programs": 1}))


if __name__ == "__main__":
    sweep(check, list({case.name: case for case in torture_cases()}.values()), count=330)
