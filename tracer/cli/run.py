"""`tracer run`: list a run, or store it."""

import argparse
import sys
from pathlib import Path

from tracer.api.tracing import load
from tracer.cli.arguments import add_target, count
from tracer.cli.messages import tell
from tracer.cli.session import Session, describe_process
from tracer.errors import UsageError
from tracer.record.recording import Recording
from tracer.text import printable
from tracer.trace.trace import Trace

_MOST_STEPS_TO_RUN_AGAIN = 20_000_000
_LISTING_OPTIONS = {
    "only": "--only",
    "depth": "--depth",
    "first": "--from",
    "last": "--to",
    "limit": "--limit",
    "old": "--old",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="store the trace: .parquet or .jsonl"
    )
    parser.add_argument(
        "--detail",
        choices=("frames", "writes", "steps"),
        help="frames alone, writes too (the default), or each user instruction too",
    )
    add = parser.add_argument_group("the listing").add_argument
    add("--syntax", choices=("att", "intel"), default="att", help="of instructions (default: att)")
    add("--all", action="store_true", help="unfold libraries and start-up code too")
    add("--only", metavar="GLOB", action="append", help="unfold only functions of this name")
    add("--depth", metavar="N", type=count, help="unfold only N levels of calls")
    add("--from", dest="first", metavar="STEP", type=count, help="start at this step")
    add("--to", dest="last", metavar="STEP", type=count, help="stop after this step")
    add("--limit", metavar="N", type=count, help="skip to the end after N events; 0 lists all")
    add("--old", action="store_true", default=None, help="show what each write replaces")
    add_target(parser)


def main(arguments: argparse.Namespace) -> int:
    session = Session(arguments, tty=arguments.output is None)
    if arguments.output is None:
        from tracer.cli.listing import list_run

        trace: Trace | None = list_run(session, arguments)
    else:
        _refuse_listing_options(arguments)
        trace = _convert(session, arguments.output) if session.request.is_stored else None
    recording = trace.recording if trace else session.store(arguments.output)
    if recording.outcome.reason != "exited":
        _report(session, arguments, recording, trace)
    return recording.outcome.status


def _refuse_listing_options(arguments: argparse.Namespace) -> None:
    for name, option in _LISTING_OPTIONS.items():
        if getattr(arguments, name) is not None:
            raise UsageError(
                f"{option} shapes the listing, but -o stores the whole run",
                f"Drop it, and give it to `tracer run {arguments.output}` afterwards.",
            )


def _convert(session: Session, path: Path) -> Trace:
    """Store a stored trace again, and play its output."""
    from tracer.record.events import Detail

    trace = session.trace(Detail[session.options.get("detail", "frames").upper()])
    trace.save(path)
    for descriptor, data in trace.output:
        (sys.stdout if descriptor == 1 else sys.stderr).buffer.write(data)
    return trace


def _report(
    session: Session, arguments: argparse.Namespace, recording: Recording, trace: Trace | None
) -> None:
    """Say why the run was cut short, and where."""
    from tracer.analysis.ending import ending_of
    from tracer.render.ending import draw_ending

    outcome = recording.outcome
    sys.stdout.flush()
    tell(outcome.message)
    if recording.interrupted and not trace:
        return
    trace = trace or load(arguments.output)
    if len(trace.executions) > 1:
        # A signal has ended the first process. A limit stops whichever is running.
        firsts = [n for n, each in enumerate(trace.executions) if not each.process]
        is_first = outcome.reason == "signal" or outcome.message.startswith("deadlock")
        trace = trace.part(firsts[-1] if is_first else trace.execution_at(trace.steps))
        _say([f"In {describe_process(trace)}:"])
    every_thread = outcome.message.startswith("deadlock")
    ending = ending_of(trace)
    _say(draw_ending(ending, trace.program, every_thread, arguments.all, arguments.syntax))
    _say(outcome.fix.splitlines())
    if outcome.reason == "signal" and not recording.interrupted:
        _say(_stack_bug(session, recording))


def _stack_bug(session: Session, recording: Recording) -> list[str]:
    if recording.steps > _MOST_STEPS_TO_RUN_AGAIN:
        return ["`tracer check` can tell whether a stack bug is the cause."]
    from tracer.cli.check import explain_crash

    return explain_crash(session, recording)


def _say(lines: list[str]) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)
