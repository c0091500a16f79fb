"""Damaged traces give a result or a refusal: no traceback, hang or crash."""

from tests.support.trace_mutants import check_trace_mutant
from tests.sweeps.sweep import sweep


def check(name):
    return check_trace_mutant(int(name.strip("<>")))


if __name__ == "__main__":
    sweep(check, [f"<{seed}>" for seed in range(2500)])
