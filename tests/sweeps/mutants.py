"""Damaged ELF files and DWARF give a result or a refusal: no traceback, hang or crash."""

from tests.support.mutants import check_mutant
from tests.sweeps.sweep import sweep


def check(name):
    return check_mutant(int(name.strip("<>")))


if __name__ == "__main__":
    sweep(check, [f"<{seed}>" for seed in range(5000)])
