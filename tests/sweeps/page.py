"""In the browser, the page equals `tracer stack --at` for sound and buggy programs alike."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tracer
from tests.support.browser import chromium, opened
from tests.support.bugs import all_bugs, flags_of
from tests.support.corpus import seeded_slice, torture_cases
from tests.support.programs import BITS, LEVELS, ROOT
from tests.support.samples import ALL_SAMPLES
from tests.support.tours import check_tour
from tests.sweeps.sweep import sweep

_MOST_STEPS = 150
_KEPT_OPEN = ExitStack()


@dataclass(frozen=True)
class Build:
    path: Path
    flags: tuple[str, ...] = ()

    def __str__(self):
        return " ".join((str(self.path), *self.flags))


@cache
def _browser():
    """One for each process, which takes it down as it ends."""
    return _KEPT_OPEN.enter_context(chromium())


def check(case):
    # Loading the C++ library takes a million and a half steps.
    limit = 2_000_000 if case.path.suffix == ".cc" else 150_000
    trace = tracer.run(case.path, flags=case.flags, detail="steps", max_steps=limit)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "page.html")
        tracer.view(trace).save(path)
        with opened(_browser(), path) as tab:
            return {"pages": 1, "steps compared": len(check_tour(tab, trace, _MOST_STEPS))}


if __name__ == "__main__":
    builds = [
        Build(sample.path, (bits, level, *sample.flags))
        for sample in ALL_SAMPLES
        for bits in sample.bits
        for level in (LEVELS[:1] if sample.is_assembly else LEVELS)
    ]
    builds += [Build(bug.path, (bug.bits, "-w", *flags_of(bug.path))) for bug in all_bugs()[::3]]
    flows = sorted((ROOT / "tests/flow/programs").iterdir())
    builds += [
        Build(path, (bits, "-O1", "-pthread", "-DDEPTH=50")) for path in flows for bits in BITS
    ]
    builds += [Build(program.path) for program in seeded_slice(torture_cases(), 120)]
    sweep(check, builds)
