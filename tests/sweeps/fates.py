"""At -O1 and -O2, `diff` gives each variable of a torture program the fate that gdb does."""

from dataclasses import replace

from tests.support.corpus import torture_cases
from tests.support.fates import check_program
from tests.support.programs import LEVELS
from tests.sweeps.sweep import sweep


def check(case):
    builds = [replace(case, level=level).build() for level in LEVELS]
    if not all(builds):
        return {"do not pass natively": 1}
    return check_program([build.path for build in builds])


if __name__ == "__main__":
    sweep(check, [case for case in torture_cases() if case.level == "-O0"], count=700)
