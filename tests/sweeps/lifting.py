"""Random Thumb and RV32 instructions do in plain Unicorn what they are lifted to."""

from tests.support.lifted_forms import check_random_instructions
from tests.sweeps.sweep import sweep
from tracer.arch import CORTEX_M, RV32

ARCHES = {arch.name: arch for arch in (CORTEX_M, RV32)}


def check(case):
    name, seed = case
    return {name: check_random_instructions(ARCHES[name], seed, 5000)["instructions"]}


if __name__ == "__main__":
    sweep(check, [(name, seed) for name in ARCHES for seed in range(1, 11)])
