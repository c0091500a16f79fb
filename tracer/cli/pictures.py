"""What `tracer frames` and `tracer stack` share: where the drawing goes, and how a run ended."""

import argparse
import json
from pathlib import Path

from tracer.analysis.moment import Where
from tracer.api.drawing import Frames, Stack
from tracer.api.picking import SHORT_RUN, trace_for
from tracer.cli.messages import tell
from tracer.cli.session import Session, tell_notes
from tracer.linux.world import Outcome
from tracer.record.events import Detail
from tracer.render.terminal import Terminal
from tracer.trace.trace import Trace


def add_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "-o", "--output", "--svg", type=_svg, metavar="FILE.svg", help="write the drawing as SVG"
    )


def show(drawing: Frames | Stack, arguments: argparse.Namespace, terminal: Terminal) -> None:
    if arguments.output:
        drawing.save(arguments.output)
    if arguments.json:
        print(json.dumps(drawing.to_json()))
    elif not arguments.output and (text := drawing.to_text(terminal)):
        print(text)


def trace_at(session: Session, where: Where) -> Trace:
    """With the heap and the globals, if the run is short or was stored with them."""
    trace = trace_for(session.request, session.host, where, session.purpose)
    tell_notes(trace.recording)
    if trace.detail < Detail.STEPS and not session.request.is_stored and trace.steps > SHORT_RUN:
        tell("the heap and the globals of so long a run need a trace with --detail steps")
    return trace


def status_after(outcome: Outcome) -> int:
    """A crash is something to draw. A limit, or a failure of tracer's, leaves the job undone."""
    if outcome.message:
        tell(f"{outcome.message}\n{outcome.fix}")
    return outcome.status if outcome.reason in ("limit", "error") else 0


def _svg(text: str) -> Path:
    if Path(text).suffix.lower() != ".svg":
        raise argparse.ArgumentTypeError(f"{text!r} does not end in .svg")
    return Path(text)
