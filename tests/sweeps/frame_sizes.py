"""On all four targets, `bound`'s frame sizes equal -fstack-usage, or differ for a known cause."""

from tests.support.frame_sizes import check_frame_sizes
from tests.support.machines import torture_builds
from tests.support.totals import skipped
from tests.sweeps.sweep import sweep

PROGRAMS = {"i386": 150, "x86-64": 150, "Cortex-M": 360, "RV32": 360}


def check(build):
    if not (path := build.path()):
        return skipped("do not build")
    counts = check_frame_sizes(path, is_clang=bool(build.machine.clang))
    return {f"{build.target}: {verdict}": count for verdict, count in counts.items()}


if __name__ == "__main__":
    sweep(check, [build for pair in PROGRAMS.items() for build in torture_builds(*pair)])
