"""Stack use, budgets and snapshots."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from tracer.analysis.cut_short import cut_short
from tracer.analysis.report.budget import Budget, Reading
from tracer.analysis.snapshot.capture import Capture
from tracer.analysis.snapshot.model import Level, LevelName
from tracer.analysis.snapshot.result import Result
from tracer.analysis.snapshot.text import Snapshot
from tracer.analysis.usage.budget import hold
from tracer.analysis.usage.measure import RunUsage, Usage, usage_of
from tracer.analysis.verdict import Expectation, ExpectedStatus, Verdict, verdict_of
from tracer.api.assertions import require
from tracer.api.options import Options, StrPath
from tracer.api.snapshot_gate import verify
from tracer.api.targets import Target, fold
from tracer.errors import TracerError, UsageError
from tracer.record.events import Detail
from tracer.render.report.words import Names, reading_words, whereabouts
from tracer.render.snapshot import result_lines
from tracer.render.terminal import Terminal
from tracer.render.usage import peak_lines
from tracer.text import printable
from tracer.trace.trace import Trace


def usage(*targets: Target, **options: Unpack[Options]) -> Usage:
    """Each thread's peak and each function's frame. See `Usage.outcome` for how the run ended."""
    measured, recording = fold(
        targets, options, Detail.FRAMES, RunUsage, "usage", finds_sources=False
    )
    return measured.finish(recording)


def snapshot(trace: Trace, level: LevelName = "writes") -> Snapshot:
    """The run's stack behaviour. `str()` gives the text of a snapshot file."""
    if crash := cut_short(trace.outcome):
        raise TracerError(crash, "Only a whole run has a snapshot.")
    status = verdict_of(trace, Expectation("any")).program_status
    return replace(Capture(trace, Level.named(level)).snapshot(), status=status)


def assert_snapshot(
    trace: Trace,
    file: StrPath,
    level: LevelName | None = None,
    update: bool = False,
    *,
    expect_status: ExpectedStatus | None = None,
    expect_refused: str | Sequence[str] = (),
) -> None:
    """Raise AssertionError, with what changed, unless the run matches the file."""
    __tracebackhide__ = True
    expected = Expectation.of(expect_status, expect_refused)
    result = verify(trace, Path(file), Level.named(level) if level else None, update, expected)
    require_passed(result, "pass update=True")


def assert_budget(
    trace: Trace,
    *budgets: int | str,
    expect_status: ExpectedStatus | None = None,
    expect_refused: str | Sequence[str] = (),
) -> None:
    """Raise AssertionError unless the run is within each budget: "8K", "f()=4K", "f=256"."""
    __tracebackhide__ = True
    if not budgets:
        raise UsageError("there is no budget to hold the run to", 'Give one, such as "8K".')
    run = verdict_of(trace, Expectation.of(expect_status, expect_refused))
    failures = budget_failures(trace, [Budget.parse(budget) for budget in budgets], run)
    require(run.after_reading(trace.processes).finding(failures), failures)


def require_passed(result: Result, accept: str) -> None:
    __tracebackhide__ = True
    require(result.verdict, result_lines(result, accept, Terminal()))


def budget_failures(trace: Trace, budgets: Sequence[Budget], run: Verdict) -> list[str]:
    """Lines that say what is over its budget, and by which path; none if all is well."""
    if not budgets:
        return []
    measured = usage_of(trace)
    failed = [reading for reading in hold(measured, budgets, run.run_passed) if not reading.passed]
    lines = [line for reading in failed for line in _reading_lines(reading)]
    if measured.deepest and any(reading.budget.function is None for reading in failed):
        lines += peak_lines(measured.deepest, Terminal())
    return lines


def _reading_lines(reading: Reading) -> list[str]:
    path = whereabouts(reading.figure) if reading.figure else ()
    return [printable(reading_words(reading, Names())), *(f"  {printable(line)}" for line in path)]
