"""Every sample, at each bitness, level and link mode, ends as it does natively."""

from tests.support.comparisons import check_sample
from tests.support.samples import ALL_SAMPLES
from tests.sweeps.sweep import sweep

CASES = {
    f"{sample.file} {' '.join(flags)}": (sample, flags)
    for sample in ALL_SAMPLES
    for flags in sample.builds()
}


def check(name):
    return check_sample(*CASES[name])


if __name__ == "__main__":
    sweep(check, list(CASES))
