"""Gets a command its traces, and keeps the person at the terminal informed meanwhile."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from tracer import launch
from tracer.api.options import Options, request_for
from tracer.cli.messages import show_diagnostics, tell
from tracer.cli.progress import PROGRESS
from tracer.file_kinds import FileKind
from tracer.files import Output
from tracer.host import Host, Input
from tracer.record.events import Detail
from tracer.record.recording import Recording
from tracer.render.terminal import Terminal
from tracer.trace.processes import AnyFold, Processes
from tracer.trace.trace import Trace


class Session:
    """One command's runs, which all read the same standard input."""

    def __init__(self, arguments: argparse.Namespace, *outputs: Output, tty: bool = False) -> None:
        """`outputs` are what the command will write, and `tty` is the default for --tty."""
        given = {k: v for k, v in vars(arguments).items() if k in Options.__annotations__}
        self.options = cast(
            Options, {"tty": tty} | {k: v for k, v in given.items() if v is not None}
        )
        request = request_for(arguments.targets, self.options)
        self.request = replace(request, other_inputs=_other_inputs(arguments)).writing(*outputs)
        self.terminal = Terminal.of(sys.stdout)
        self.purpose = f"`{arguments.parser.prog}`"
        self.host = Host(StandardInput(), diagnose=show_diagnostics, progress=PROGRESS.count_steps)

    def trace(
        self,
        detail: Detail,
        request: launch.Request | None = None,
        gains_by_steps: launch.StepsTest | None = None,
    ) -> Trace:
        """Record the target with this detail, or open it if it is a trace that has as much."""
        request = (request or self.request).with_detail(detail, gains_by_steps)
        trace = launch.trace_of(request, self.host, self.purpose)
        tell_notes(trace.recording)
        return trace

    def fold(
        self,
        detail: Detail,
        start: Callable[[Processes], AnyFold],
        request: launch.Request | None = None,
        objects: bool = False,
    ) -> tuple[AnyFold, Recording]:
        """As `trace`, for an analysis that needs only one pass: nothing is kept."""
        request = (request or self.request).with_detail(detail)
        analysis, recording = launch.fold(request, self.host, start, self.purpose, objects)
        tell_notes(recording)
        return analysis, recording

    def fold_or_read(
        self, start: Callable[[Processes], AnyFold], request: launch.Request
    ) -> tuple[AnyFold, Recording] | launch.Unrun:
        """As `fold`, for an analysis that can make do with the code where there can be no run."""
        result = launch.fold_or_read(request, self.host, start, self.purpose)
        for notice in result.notices if isinstance(result, launch.Unrun) else result[1].notices:
            tell(str(notice))
        return result

    def store(self, path: Path) -> Recording:
        """Record into a file, and pass the program's output through."""
        recording = launch.store(self.request, replace(self.host, echo=self._echo), path)
        tell_notes(recording)
        return recording

    def _echo(self, descriptor: int, data: bytes) -> None:
        with PROGRESS.aside():
            PROGRESS.mid_line = not data.endswith(b"\n")
            view = memoryview(data)
            while view:
                view = view[os.write(descriptor, view) :]


def _other_inputs(arguments: argparse.Namespace) -> tuple[Path, ...]:
    return (Path("/dev/stdin"), *arguments.response_files, *(vars(arguments).get("against") or ()))


def outputs_at(path: Path | None, kind: FileKind) -> list[Output]:
    """The output that an option names, if it was given."""
    return [Output(path, kind)] if path else []


def chosen_process(trace: Trace, arguments: argparse.Namespace) -> Trace:
    """The process that --process names, or else the whole run."""
    return trace if arguments.process is None else trace.process(arguments.process)


def describe_process(part: Trace) -> str:
    return f"process {part.executions[0].process} ({part.executions[0].program})"


def tell_choice(trace: Trace, part: Trace, can_pick: bool = True) -> None:
    if part is not trace:
        last = max(execution.process for execution in trace.executions)
        others = f"; --process picks another, from 0 to {last}" if can_pick and last else ""
        tell(f"this shows {describe_process(part)}{others}")


def tell_notes(recording: Recording) -> None:
    for note in recording.notes:
        tell(note)


class StandardInput(Input):
    """tracer's own, which the progress line must not draw over as it is typed."""

    def __init__(self) -> None:
        super().__init__(descriptor=0)

    def fetch(self, end: int, seconds: float | None = 0) -> bool:
        if self.terminal() is None:
            return super().fetch(end, seconds)
        with PROGRESS.aside():
            before, has_come = len(self.data), super().fetch(end, seconds)
            if len(self.data) > before:
                PROGRESS.mid_line = not self.data.endswith(b"\n")
            return has_come
