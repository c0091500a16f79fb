"""Holds cases to their snapshots, on all cores."""

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from tracer import launch
from tracer.analysis.snapshot.result import Result
from tracer.api.gates import budget_failures
from tracer.api.options import Options, host_for, request_for
from tracer.api.snapshot_gate import verify
from tracer.errors import TracerError
from tracer.file_kinds import SNAPSHOT
from tracer.files import Output, OutputRefused
from tracer.host import Host, Input
from tracer.interruption import signal_behind
from tracer.snapshot_files import SUFFIX
from tracer.suite.cases import Case

_PR_SET_PDEATHSIG = 1


class Ending(NamedTuple):
    result: Result
    status: int
    """What `tracer snapshot` would exit with for this case alone."""


class _Withheld(Input):
    """Stands for tracer's own standard input, which a worker cannot share."""

    wanted = False

    def fetch(self, end: int, seconds: float | None = 0) -> bool:
        self.wanted = True
        raise TracerError("the program reads standard input")


def run_cases(
    cases: Sequence[Case],
    update: bool,
    jobs: int | None,
    stdin: Callable[[], bytes],
    progress: Callable[[int], None],
) -> list[Ending]:
    """`stdin` is called only if a case with no input of its own tries to read some.

    `progress` gets the number of cases that have a result. After Ctrl-C or SIGTERM, the others are
    unfinished.
    """
    jobs = min(jobs or len(os.sched_getaffinity(0)), len(cases))
    # Forked workers start with everything imported.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker)
    futures: dict[int, Future[Ending | None]] = {}
    stopped_by = 0
    try:
        for number, case in enumerate(cases):
            futures[number] = pool.submit(_work, update, case)
        done = 0
        for future in as_completed(futures.values()):
            progress(done := done + (future.result() is not None))
        if waiting := [number for number, future in futures.items() if future.result() is None]:
            shared: Options = {"stdin": stdin()}
            for number in waiting:
                again = replace(cases[number], options=cases[number].options | shared)
                futures[number] = pool.submit(_work, update, again)
            for number in waiting:
                futures[number].result()
                progress(done := done + 1)
    except BrokenProcessPool:
        pass
    except KeyboardInterrupt as interrupt:
        stopped_by = signal_behind(interrupt)
        for worker in multiprocessing.active_children():
            os.kill(cast(int, worker.pid), signal.SIGINT)
    finally:
        pool.shutdown(cancel_futures=True)
    return [_ending(case, futures.get(number), stopped_by) for number, case in enumerate(cases)]


def _ending(case: Case, future: Future[Ending | None] | None, stopped_by: int) -> Ending:
    is_done = future and future.done() and not future.cancelled() and not future.exception()
    if future and is_done and (ending := future.result()):
        return ending
    if stopped_by:
        return Ending(Result(case.file, "unfinished"), 128 + stopped_by)
    words = "a worker process was killed", "If memory ran out, use fewer with --jobs."
    return Ending(Result(case.file, "failed", changes=words), TracerError.status)


def unused_files(cases: Sequence[Case]) -> list[Path]:
    """The snapshots that lie among those of the cases, and belong to none."""
    used = {case.file for case in cases}
    directories = {file.parent for file in used}
    return sorted(file for d in directories for file in d.glob(f"*{SUFFIX}") if file not in used)


def run_case(update: bool, case: Case) -> Ending | None:
    """None if the case needs tracer's standard input."""
    withheld = _Withheld()
    host = host_for(case.options) if "stdin" in case.options else Host(withheld)
    try:
        outputs = (*case.outputs, Output(case.file, SNAPSHOT)) if update else case.outputs
        request = request_for(case.targets, case.options).writing(*outputs)
        trace = launch.trace_of(request, host, "a snapshot")
        if withheld.wanted:
            return None
        over = partial(budget_failures, trace, case.budgets)
        result = verify(trace, case.file, case.level, update, case.expected, over)
    except OutputRefused:
        raise
    except TracerError as error:
        words, printed = (error.cause, *error.fix.splitlines()), error.diagnostics.splitlines()
        failure = Result(case.file, "failed", changes=words, diagnostics=tuple(printed))
        return Ending(failure, error.status)
    return Ending(result, result.verdict.status)


def _start_worker() -> None:
    """An idle worker ends quietly on Ctrl-C, and none outlives tracer, which answers SIGTERM."""
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGINT)


def _work(update: bool, case: Case) -> Ending | None:
    """A busy worker first removes what it has built."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return run_case(update, case)
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
