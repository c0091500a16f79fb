"""Torture programs for Cortex-M and RV32 run in plain Unicorn, within their models and bounds."""

import statistics
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import tracer
from tests.support.bare_runs import run_bare
from tests.support.firmware_models import (
    check_against_run,
    check_against_unwind_tables,
    check_bounds,
)
from tests.support.frame_sizes import compilers_sizes
from tests.support.machines import torture_builds
from tests.support.totals import skipped
from tests.sweeps.sweep import sweep
from tracer.binary.elf import load_image
from tracer.code.module import Code

PROGRAMS = 360


def check(log, build):
    if not (path := build.path()):
        return skipped("do not build")
    code, run, report = Code.of(load_image(path)), run_bare(path), tracer.bound(path)
    compiled = [function.start for function, _ in compilers_sizes(path, code.symbols)]
    counts = check_against_run(code, run) + check_against_unwind_tables(code, compiled)
    counts += check_bounds(report, run)
    ending = {0: "pass", None: "were cut short"}.get(run.status, "abort")
    counts[f"programs that {ending}"] += 1
    main, peak = report["main"], run.peaks[code.symbols.find("main").start]
    kinds = " and ".join(sorted({place.kind for place in main.open}))
    counts[f"programs open for: {kinds}" if kinds else "programs with a bound"] += 1
    if not kinds and peak:
        with log.open("a") as file:
            print(build.target, main.bound / peak, file=file)
    return {f"{build.target}: {name}": count for name, count in counts.items()}


def print_ratios(log):
    ratios = defaultdict(list)
    for target, ratio in map(str.split, log.read_text().splitlines()):
        ratios[target].append(float(ratio))
    for target, found in ratios.items():
        exact = f"{found.count(1)} of the {len(found)} that use the stack are exact"
        print(f"{statistics.median(found):12.2f} {target}: median bound / peak; {exact}")


if __name__ == "__main__":
    builds = [*torture_builds("Cortex-M", PROGRAMS), *torture_builds("RV32", PROGRAMS)]
    with tempfile.NamedTemporaryFile() as file:
        try:
            sweep(partial(check, Path(file.name)), builds)
        finally:
            print_ratios(Path(file.name))
