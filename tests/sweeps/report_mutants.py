"""3,000 damaged, foreign and half-written data files and baselines."""

import signal

from tests.support.report_mutants import check_baseline, check_data, check_foreign
from tests.sweeps.sweep import sweep

CHECKS = {"data": check_data, "foreign": check_foreign, "baseline": check_baseline}


def check(case):
    kind, seed = case
    signal.alarm(120)
    return CHECKS[kind](seed)


if __name__ == "__main__":
    sweep(check, [(kind, seed) for kind in CHECKS for seed in range(1000)])
