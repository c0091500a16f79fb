"""Limits on a run's peak and on its functions' frames."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from tracer.analysis.usage.inlined import inlined_runs
from tracer.analysis.usage.measure import FunctionUse, Usage
from tracer.binary.names import spellings
from tracer.errors import UsageError
from tracer.text import parse_size


class Budget(NamedTuple):
    limit: int
    function: str | None = None
    """Whose own frame, with its red zone, is limited. None limits every thread's peak."""

    @classmethod
    def parse(cls, text: str | int) -> "Budget":
        """`4096`, `8K` or `FUNCTION=BYTES`."""
        function, equals, size = str(text).rpartition("=")
        limit = parse_size(size)
        if limit is None or (equals and not function.strip()):
            raise UsageError(
                f"{text!r} is not a budget",
                "Give a size such as 4096 or 8K, or FUNCTION=BYTES as in parse=256.",
            )
        return cls(limit, function.strip() or None)


class Reading(NamedTuple):
    """A budget beside what was measured."""

    budget: Budget
    subject: str
    used: int | None
    """None if the subject never ran, which does not pass: nothing was measured."""

    @property
    def passed(self) -> bool:
        return self.used is not None and self.used <= self.budget.limit

    def __str__(self) -> str:
        limit = self.budget.limit
        if self.used is None:
            return f"{self.subject} never ran, so its budget of {limit:,} bytes is untested"
        margin = "within" if self.passed else f"{self.used - limit:,} over"
        return f"{self.subject} uses {self.used:,} bytes, {margin} its budget of {limit:,}"


def hold(usage: Usage, budgets: Iterable[Budget], run_passed: bool) -> list[Reading]:
    """Of a run that did not do its work, only those that fail: the others prove nothing."""
    readings = (reading for budget in budgets for reading in _readings(usage, budget, run_passed))
    return [reading for reading in readings if run_passed or not reading.passed]


def _readings(usage: Usage, budget: Budget, run_passed: bool) -> list[Reading]:
    if budget.function is None:
        if not usage.deepest:
            return [Reading(budget, "user code", None)]
        over = [peak for peak in usage.threads if peak.peak > budget.limit]
        return [Reading(budget, p.name, p.peak) for p in over or [usage.deepest]]
    uses: list[FunctionUse] = [use for use in usage.functions if _means(budget.function, use.name)]
    uses = [use for use in uses if use.function.user] or uses
    if uses:
        return [Reading(budget, f"`{use.name}`", use.size + use.red_zone) for use in uses]
    is_meant = partial(_means, budget.function)
    for host in (p.function_at(pc) for p in usage.programs for _, pc in inlined_runs(p, is_meant)):
        raise UsageError(
            f"there is a budget for {budget.function!r}, which ran inlined and has no frame",
            f"Give the budget to {host.name!r}, which holds its variables." if host else "",
        )
    if any(_means(budget.function, name) for name in usage.never_ran):
        return [Reading(budget, f"`{budget.function}`", None)]
    if not run_passed:
        # The function may be in a library that was never loaded.
        return []
    from difflib import get_close_matches

    known = [use.name for use in usage.functions if use.function.user] + usage.never_ran
    close = get_close_matches(budget.function, known, n=1)
    raise UsageError(
        f"there is a budget for {budget.function!r}, but the program has no such function",
        f"Did you mean {close[0]!r}?" if close else "`tracer usage --all` lists them.",
    )


def _means(wanted: str, name: str) -> bool:
    """Whatever follows a dot is gcc's mark on a clone, such as `f.isra.0` or `f.avx2`."""
    return wanted in spellings(name) or (name.startswith(f"{wanted}.") and ".resolver" not in name)
