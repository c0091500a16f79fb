"""Damaged ELF files and DWARF give a result or a refusal: no traceback, hang or crash."""

from tests.support.mutants import FORMS, check_form_mutant, check_mutant
from tests.sweeps.sweep import sweep

CHECKS = {"x86": check_mutant, "form": check_form_mutant}


def check(name):
    kind, seed = name.strip("<>").split()
    return CHECKS[kind](int(seed))


if __name__ == "__main__":
    counts = {"x86": 5000, "form": 200 * len(FORMS)}
    sweep(check, [f"<{kind} {seed}>" for kind in CHECKS for seed in range(counts[kind])])
