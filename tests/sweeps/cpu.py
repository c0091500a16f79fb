"""Every instruction form has its native result, from many seeded states."""

from tempfile import TemporaryDirectory

from tests.cpu.differential import comparable_forms, differences
from tests.cpu.states import make_states
from tests.sweeps.sweep import sweep

STATES = 64


def check(case):
    bits, seed = case
    runs = 0
    for forms in comparable_forms(bits):
        with TemporaryDirectory() as directory:
            reports = differences(directory, bits, forms, make_states(STATES, seed))
        assert not reports, "\n".join(reports)
        runs += len(forms) * STATES
    return {f"{bits}-bit instructions compared": runs}


if __name__ == "__main__":
    sweep(check, [(bits, seed) for bits in (32, 64) for seed in range(4)])
