"""2,500 damaged snapshots and configurations, under a cap on memory and time."""

import resource
import signal

from tests.support.snapshot_mutants import check_config, check_snapshot
from tests.sweeps.sweep import sweep

CHECKS = {"snapshot": check_snapshot, "config": check_config}


def check(case):
    kind, seed = case
    signal.alarm(120)
    return CHECKS[kind](seed)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    sweep(check, [(kind, seed) for kind in CHECKS for seed in range(1250)])
