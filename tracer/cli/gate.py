"""What the gates share: their options, one watched run, and the last words."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Generic

from tracer import launch
from tracer.analysis.verdict import Expectation, Verdict, judge_run
from tracer.analysis.witness import Witness
from tracer.cli.messages import tell
from tracer.cli.session import Session
from tracer.interruption import signal_behind
from tracer.record.events import Batch, Detail
from tracer.record.recording import Recording
from tracer.record.session import interrupted_by
from tracer.render.verdict import notice_lines, output_lines
from tracer.trace.processes import AnyFold, Processes


def add_expectations(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--expect-status",
        metavar="N|any",
        help="the status that a good run exits with (default: 0)",
    )
    parser.add_argument(
        "--expect-refused",
        metavar="GLOB",
        action="append",
        default=[],
        help="a system call, file or library that the program can do without",
    )


def expectation(arguments: argparse.Namespace) -> Expectation:
    return Expectation.of(arguments.expect_status, arguments.expect_refused)


def judged_fold(
    session: Session, detail: Detail, start: Callable[[Processes], AnyFold], expected: Expectation
) -> tuple[AnyFold, Processes, Recording, Verdict]:
    """Feed the target to an analysis. After Ctrl-C or SIGTERM, it has what came before."""
    run, number = _Watched(start), 0
    try:
        recording = launch.fold(
            session.request.with_detail(detail), session.host, run, session.purpose
        )[1]
    except KeyboardInterrupt as interrupt:
        if not run.started:
            raise
        number = signal_behind(interrupt)
        recorded = isinstance(interrupt, launch.RunInterrupted) and interrupt.recording
        recording = recorded or Recording(interrupted_by(number), 0, 0, 0, {}, ())
    verdict = judge_run(run.processes, recording, lambda: run.witness, expected)
    return run.analysis, run.processes, recording, replace(verdict, stopped_by=number)


def conclude(verdict: Verdict) -> int:
    """Say on stderr what there is to know of the run, and give the exit status."""
    sys.stdout.flush()
    for line in notice_lines(verdict):
        tell(line)
    for line in output_lines(verdict):
        print(line, file=sys.stderr)
    return verdict.status


class _Watched(Generic[AnyFold]):
    """An analysis with a witness beside it."""

    def __init__(self, start: Callable[[Processes], AnyFold]) -> None:
        self.started = False
        self._start = start

    def __call__(self, processes: Processes) -> "_Watched[AnyFold]":
        self.processes, self.witness = processes, Witness(processes.program)
        self.analysis = self._start(processes)
        self.started = True
        return self

    def feed(self, batch: Batch) -> None:
        self.analysis.feed(batch)
        self.witness.feed(batch)
