"""Holds one run to its budgets."""

from collections.abc import Iterable
from dataclasses import replace

from tracer.analysis.report.budget import Budget, Reading, measured, readings
from tracer.analysis.report.figures import Figure, FunctionId, Step, Table
from tracer.analysis.usage.inlined import inlined_runs
from tracer.analysis.usage.measure import FunctionUse, Usage
from tracer.analysis.usage.paths import folded
from tracer.errors import UsageError


def hold(usage: Usage, budgets: Iterable[Budget], run_passed: bool) -> list[Reading]:
    """Of a run that did not do its work, only those that fail: the others prove nothing."""
    pairs = [(_of(use), use) for use in usage.functions]
    uses = {id(figure): (figure, use) for figure, use in pairs}
    table = Table(
        functions=[figure for figure, use in pairs if use.function.user],
        roots=[Figure(FunctionId(p.start), 0, p.peak, thread=p.name) for p in usage.threads],
        library=[figure for figure, use in pairs if not use.function.user],
    )
    found = []
    for budget in budgets:
        for reading in measured(budget, table) or _unmeasured(usage, budget, table, run_passed):
            if not reading.passed and not budget.is_frame and id(reading.figure) in uses:
                reading = Reading(budget, _with_path(*uses[id(reading.figure)]))
            found.append(reading)
    return [reading for reading in found if run_passed or not reading.passed]


def _of(use: FunctionUse) -> Figure:
    return Figure(FunctionId(use.name), use.size, use.peak, red_zone=use.red_zone)


def _with_path(figure: Figure, use: FunctionUse) -> Figure:
    rows = folded(use.path)
    path = (Step(FunctionId(f.name), f.share, times, f.user) for f, times, _ in rows)
    return replace(figure, path=tuple(path))


def _unmeasured(usage: Usage, budget: Budget, table: Table, run_passed: bool) -> list[Reading]:
    def is_meant(name: str) -> bool:
        return budget.names(name) or budget.matches(name)

    for host in (p.function_at(pc) for p in usage.programs for _, pc in inlined_runs(p, is_meant)):
        raise UsageError(
            f"there is a budget for {budget.function!r}, which ran inlined and has no frame",
            f"Give the budget to {host.name!r}, which holds its variables." if host else "",
        )
    if not run_passed and not any(map(is_meant, usage.never_ran)):
        # The function may be in a library that was never loaded.
        return []
    return readings(budget, replace(table, never_ran=list(map(FunctionId, usage.never_ran))))
