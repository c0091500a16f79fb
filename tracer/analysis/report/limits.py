"""Holds a table of figures to its budgets and its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, TypedDict

from tracer.analysis.report.baseline import Baseline, DamagedBaseline, read_baseline, write_baseline
from tracer.analysis.report.budget import Budget, Reading, measured, readings
from tracer.analysis.report.figures import FunctionId, Table
from tracer.analysis.report.growth import Comparison, Tolerance, compare
from tracer.config import Config, listed
from tracer.config import Table as Settings
from tracer.errors import TracerError, UsageError


class LimitOptions(TypedDict, total=False):
    """As on the command line. Each that is given takes the place of the configuration's."""

    budget: int | str | Sequence[int | str] | None
    baseline: str | Path | None
    tolerance: int | str | None
    omit: str | Sequence[str] | None
    update: bool


@dataclass(frozen=True)
class Limits:
    budgets: tuple[Budget, ...] = ()
    baseline: Path | None = None
    tolerance: Tolerance = Tolerance()  # noqa: RUF009
    omit: tuple[str, ...] = ()
    """Globs for the source files whose functions are left out."""
    update: bool = False

    @classmethod
    def of(cls, given: LimitOptions, config: Config, settings: Settings) -> "Limits":
        """`settings` is the table of `config` that has the command's keys."""
        with config.explaining():
            limits = cls()._with(settings, config.path.parent if config.path else Path())
        limits = limits._with({k: v for k, v in given.items() if v not in (None, [], ())}, Path())
        if limits.update and not limits.baseline:
            raise UsageError("there is no baseline to update", "Name one with --baseline FILE.")
        return limits

    def _with(self, given: Settings, directory: Path) -> "Limits":
        return Limits(
            tuple(map(Budget.parse, listed(given.get("budget")))) or self.budgets,
            _shortest(directory / given["baseline"]) if "baseline" in given else self.baseline,
            Tolerance.parse(given["tolerance"]) if "tolerance" in given else self.tolerance,
            tuple(listed(given.get("omit"))) or self.omit,
            bool(given.get("update")),
        )

    def keeps(self, function: FunctionId) -> bool:
        globs = (each for glob in self.omit for each in (glob, f"{glob.rstrip('/')}/*"))
        return not any(fnmatchcase(function.file, glob) for glob in globs)


@dataclass(frozen=True)
class Judgement:
    table: Table
    """Without what is omitted."""
    limits: Limits
    readings: tuple[Reading, ...]
    baseline: Literal["held", "failed", "missing", "written", "updated", "unjudged"] | None
    comparison: Comparison | None = None

    @property
    def passed(self) -> bool:
        return self.baseline not in ("failed", "missing") and all(r.passed for r in self.readings)


def judge(whole: Table, limits: Limits, is_complete: bool = True) -> Judgement:
    """Incomplete figures can fail a limit, but can meet none, and are never written."""
    table = replace(
        whole,
        functions=[figure for figure in whole.functions if limits.keeps(figure.function)],
        never_ran=list(filter(limits.keeps, whole.never_ran)),
    )
    hold = readings if is_complete else measured
    found = (reading for budget in limits.budgets for reading in hold(budget, table))
    kept = tuple(reading for reading in found if is_complete or not reading.passed)
    if not (path := limits.baseline):
        return Judgement(table, limits, kept, None)
    old = _earlier(path, table, limits.update)
    comparison = compare(old, table, limits.tolerance) if old else None
    if not is_complete and not (comparison and comparison.growths):
        return Judgement(table, limits, kept, "unjudged")
    if limits.update and is_complete:
        if (new := Baseline.of(table, old)) != old:
            write_baseline(path, new)
        return Judgement(table, limits, kept, "updated" if old else "written", comparison)
    if comparison is None:
        return Judgement(table, limits, kept, "missing")
    return Judgement(table, limits, kept, "held" if comparison.passed else "failed", comparison)


def _earlier(path: Path, table: Table, update: bool) -> Baseline | None:
    try:
        old = read_baseline(path)
    except DamagedBaseline:
        if update:
            return None
        raise
    if old and old.kind != table.kind:
        owner = "report" if old.kind == "measured" else "bound"
        raise TracerError(
            f"{path} is a baseline of `tracer {owner}`", "Give each a file of its own."
        )
    return old


def _shortest(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
