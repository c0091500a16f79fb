"""3,750 damaged snapshots and configurations, under a cap on memory and time."""

import resource
import signal

from tests.support.snapshot_mutants import check_config, check_settings, check_snapshot
from tests.sweeps.sweep import sweep

CHECKS = {"snapshot": check_snapshot, "config": check_config, "settings": check_settings}


def check(case):
    kind, seed = case
    signal.alarm(120)
    ending = CHECKS[kind](seed)
    # No rlimit would do: a guest reserves gigabytes that it never touches.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 500_000, "over 500 MB"
    return ending


if __name__ == "__main__":
    sweep(check, [(kind, seed) for kind in CHECKS for seed in range(1250)])
