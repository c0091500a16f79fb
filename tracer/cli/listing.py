"""The listing of `tracer run`, apart from it so that storing a trace imports none of this."""

import argparse
import os
import sys
from dataclasses import replace

from tracer.analysis.selection import Selection
from tracer.cli.messages import tell
from tracer.cli.session import Session, StandardInput
from tracer.errors import UsageError
from tracer.record.events import Detail
from tracer.render.listing.lister import entries_of
from tracer.render.listing.tree import draw_listing
from tracer.render.returned import breach_lines, returned_lines
from tracer.text import counted, decode, printable
from tracer.trace.trace import Trace

_LIMIT, _LIMIT_WITH_LIBRARIES = 2_000, 50_000
"""The loader alone makes over 20,000 events."""
_PROMPT_BYTES = 2_000


def list_run(session: Session, arguments: argparse.Namespace) -> Trace:
    if os.isatty(0):
        keyboard = _Keyboard()
        session.host = replace(session.host, stdin=keyboard, echo=keyboard.hold)
    wanted = Detail[(arguments.detail or "writes").upper()]
    selection = _selection(arguments, wanted)
    any_will_do = session.request.is_stored and not arguments.detail
    trace = session.trace(Detail.FRAMES if any_will_do else wanted)
    if trace.detail < wanted:
        tell("this trace holds frames alone, so only its calls are listed")
        selection = replace(selection, detail=trace.detail)
    if selection.steps.start > trace.steps:
        raise UsageError(
            f"there is no step {selection.steps.start:,}", f"The last is {trace.steps:,}."
        )
    for line in draw_listing(entries_of(trace, selection), trace.program, session.terminal):
        sys.stdout.write(line + "\n")
    functions = (f for program in trace.processes.programs for f in program.functions)
    if not arguments.only and not any(map(selection.unfolds, functions)):
        print("No user code ran. --all lists the libraries' code.")
    if trace.returned:
        print(*returned_lines(trace.returned), *breach_lines(trace.returned), sep="\n")
    if trace.outcome.reason == "exited":
        print(f"exit status {trace.status}, after {counted(trace.steps, 'step')}")
    return trace


def _selection(arguments: argparse.Namespace, detail: Detail) -> Selection:
    first = arguments.first or 0
    stop = Selection.steps.stop if arguments.last is None else arguments.last + 1
    if stop <= first and arguments.last is not None:
        raise UsageError("--to comes before --from", "Swap them.")
    if arguments.depth == 0:
        raise UsageError("--depth 0 would list nothing", "--depth 1 unfolds `main` alone.")
    usual = _LIMIT_WITH_LIBRARIES if arguments.all else _LIMIT
    return Selection(
        detail=detail,
        library=arguments.all,
        only=tuple(arguments.only or ()),
        depth=arguments.depth or Selection.depth,
        steps=range(first, stop),
        limit=usual if arguments.limit is None else arguments.limit,
        syntax=arguments.syntax,
        old_values=bool(arguments.old),
    )


class _Keyboard(StandardInput):
    """The listing comes after the run, so a program's prompts are shown as it waits for input."""

    _held = b""

    def hold(self, _: int, data: bytes) -> None:
        self._held = (self._held + data)[-_PROMPT_BYTES:]

    def fetch(self, end: int, seconds: float | None = 0) -> bool:
        prompt, self._held = decode(self._held), b""
        print("\n".join(map(printable, prompt.split("\n"))), end="", file=sys.stderr, flush=True)
        return super().fetch(end, seconds)
