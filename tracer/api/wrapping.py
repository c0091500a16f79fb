"""Runs one test in the host's own surroundings, and saves its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from resource import RLIMIT_STACK
from typing import TYPE_CHECKING

from tracer import launch
from tracer.analysis.report.store import data_directory
from tracer.analysis.usage.measure import RunUsage
from tracer.analysis.verdict import Verdict, judge_test
from tracer.api.saving import RunFile
from tracer.errors import TracerError
from tracer.linux.mappings import nearest_stack_size
from tracer.linux.real.command import find_command
from tracer.linux.real.inheritance import Inheritance
from tracer.linux.real.surroundings import RealSurroundings
from tracer.linux.world import Outcome, World
from tracer.notices import Topic
from tracer.record.events import Batch, Detail
from tracer.record.run import UNLIMITED, Settings
from tracer.trace.processes import Processes

if TYPE_CHECKING:
    from tracer.render.check.checker import Checker

_TRACERS_OWN = Topic.SYSTEM_CALL, Topic.FILE, Topic.DEBUG_INFO, Topic.ERROR, Topic.LIMIT
"""The test's status, an overflow and a lack of user code are left to the report."""


@dataclass(frozen=True)
class Wrapping:
    data: str | None = None
    checks: bool = False
    expect_refused: tuple[str, ...] = ()
    user: tuple[str, ...] = ()
    not_user: tuple[str, ...] = ()


def run_test(words: Sequence[str], given: Inheritance, how: Wrapping) -> tuple[Outcome, Verdict]:
    """How the test ended, and what tracer did to it that its user must hear of at once."""
    directory = data_directory(how.data or given.variable("TRACER_DATA"))
    file = RunFile(directory, Path(words[0]), words[1:])
    try:
        return _run(words, given, how, file)
    except (TracerError, MemoryError) as error:
        failure = error if isinstance(error, TracerError) else TracerError("out of memory")
        # Any other status could pass for the test's own.
        failure.status = TracerError.status
        file.save_failure(failure)
        raise failure from None


def _run(
    words: Sequence[str], given: Inheritance, how: Wrapping, file: RunFile
) -> tuple[Outcome, Verdict]:
    command = find_command(words, given.variable("PATH"))
    outside = RealSurroundings(command, given)
    request = launch.Request(
        targets=(Path(command.program),),
        world=World(
            command.arguments[1:], stack_size=nearest_stack_size(given.limits[RLIMIT_STACK][0])
        ),
        settings=Settings(
            Detail.STEPS if how.checks else Detail.FRAMES,
            UNLIMITED,
            how.user,
            how.not_user,
            objects=False,
        ),
        finds_sources=False,
    )
    folds, recording = launch.fold_in(outside, request, partial(_Folds, checks=how.checks))
    findings = folds.checker.finish(recording) if folds.checker else None
    usage, status = folds.usage.finish(recording), recording.outcome.status
    verdict = judge_test(folds.processes, recording, how.expect_refused)
    unread = file.save(status, verdict.notices, folds.processes, usage, findings)
    told = (
        n for n in (*verdict.notices, *unread) if n.kind in _TRACERS_OWN or n.subject == "survivors"
    )
    return recording.outcome, replace(verdict, notices=tuple(told))


class _Folds:
    def __init__(self, processes: Processes, checks: bool) -> None:
        self.processes, self.usage = processes, RunUsage(processes)
        self.checker: Checker | None = None
        if checks:
            from tracer.render.check import checker

            self.checker = checker.Checker(processes)

    def feed(self, batch: Batch) -> None:
        self.usage.feed(batch)
        if self.checker:
            self.checker.feed(batch)
