"""No measured peak of a torture program, or of any of its functions, exceeds its bound."""

import statistics
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from tests.support.bounds import beside_a_run
from tests.support.corpus import torture_cases
from tests.sweeps.sweep import on_build, sweep


def check(log, program):
    report = beside_a_run(program.path)
    main, peak = report["main"], report.comparison.peak(report["main"])
    ran = [each for each in report.functions if report.comparison.ran(each.name)]
    counts = {"functions that ran within a bound": sum(each.bound is not None for each in ran)}
    if main.bound is None:
        is_exit = {place.function for place in main.open} == {"exit"}
        return counts | {"programs open only for exit" if is_exit else "programs open otherwise": 1}
    calls_library = any(not row.user for row in main.path)
    with log.open("a") as file:
        print(int(calls_library), main.bound / peak, file=file)
    return counts | {"programs with a bound": 1}


def print_ratios(log):
    ratios = defaultdict(list)
    for calls_library, ratio in map(str.split, log.read_text().splitlines()):
        where = "whose worst path " + ("enters" if int(calls_library) else "avoids") + " a library"
        ratios["with a bound"].append(float(ratio))
        ratios[where].append(float(ratio))
    for name, found in sorted(ratios.items(), reverse=True):
        print(f"{statistics.median(found):12.2f} median bound / peak, of {len(found):,} {name}")


if __name__ == "__main__":
    cases = [replace(c, level="-Os") if c.level == "-O1" else c for c in torture_cases()]
    with tempfile.NamedTemporaryFile() as file:
        try:
            sweep(partial(on_build, partial(check, Path(file.name))), cases)
        finally:
            print_ratios(Path(file.name))
