"""Stack use, budgets and snapshots."""

from pathlib import Path
from typing import Unpack

from tracer.analysis.cut_short import cut_short
from tracer.analysis.snapshot.capture import Capture
from tracer.analysis.snapshot.model import Level, LevelName, Snapshot
from tracer.analysis.snapshot.result import Result
from tracer.analysis.snapshot.verify import verify
from tracer.analysis.usage.budget import Budget, judge
from tracer.analysis.usage.measure import Usage, UsageFold, usage_of
from tracer.api.options import Options, StrPath
from tracer.api.targets import Target, fold
from tracer.errors import TracerError, UsageError
from tracer.record.events import Detail
from tracer.render.snapshot import result_lines
from tracer.render.terminal import Terminal
from tracer.render.usage import peak_lines
from tracer.text import printable
from tracer.trace.trace import Trace


def usage(*targets: Target, **options: Unpack[Options]) -> Usage:
    """Each thread's peak and each function's frame. See `Usage.outcome` for how the run ended."""
    measured, recording = fold(targets, options, Detail.FRAMES, UsageFold, "usage")
    return measured.finish(recording)


def snapshot(trace: Trace, level: LevelName = "writes") -> Snapshot:
    """The run's stack behaviour. `str()` gives the text of a snapshot file."""
    if crash := cut_short(trace.outcome):
        raise TracerError(crash, "Only a whole run has a snapshot.")
    return Capture(trace, Level.named(level)).snapshot()


def assert_snapshot(
    trace: Trace, file: StrPath, level: LevelName | None = None, update: bool = False
) -> None:
    """Raise AssertionError, with what changed, unless the run matches the file."""
    __tracebackhide__ = True
    result = verify(trace, Path(file), Level.named(level) if level else None, update)
    require_passed(result, "pass update=True")


def assert_budget(trace: Trace, *budgets: int | str) -> None:
    """Raise AssertionError unless the run is within each budget: 4096, "8K", "parse=256"."""
    __tracebackhide__ = True
    if not budgets:
        raise UsageError("there is no budget to hold the run to", 'Give one, such as "8K".')
    if failures := budget_failures(trace, [Budget.parse(budget) for budget in budgets]):
        raise AssertionError("\n".join(failures))


def require_passed(result: Result, accept: str) -> None:
    __tracebackhide__ = True
    if not result.passed:
        raise AssertionError("\n".join(result_lines(result, accept, Terminal())))


def budget_failures(trace: Trace, budgets: list[Budget]) -> list[str]:
    """Lines that say what is over its budget, and by which path; none if all is well."""
    if crash := cut_short(trace.outcome):
        return [crash]
    measured = usage_of(trace)
    failed = [verdict for verdict in judge(measured, budgets) if not verdict.passed]
    lines = [printable(str(verdict)) for verdict in failed]
    if measured.deepest and any(verdict.budget.function is None for verdict in failed):
        lines += peak_lines(measured.deepest, Terminal())
    return lines
