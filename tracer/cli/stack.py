"""`tracer stack`: draw the whole stack at one moment."""

import argparse

from tracer.analysis.moment import WHERE_HELP, parse_where
from tracer.api.drawing import Stack
from tracer.api.picking import in_a_process
from tracer.cli.arguments import add_process, add_target, count
from tracer.cli.pictures import add_outputs, show, status_after, trace_at
from tracer.cli.session import Session, chosen_process, outputs_at, tell_choice
from tracer.errors import TracerError
from tracer.file_kinds import DRAWING
from tracer.render.diagram.picture import DEFAULT_FRAMES, picture_at


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--at", metavar="WHERE", default="peak", help=f"{WHERE_HELP} (default: peak)"
    )
    parser.add_argument(
        "--depth",
        metavar="N",
        type=count,
        default=DEFAULT_FRAMES,
        help=f"draw N user frames and fold those between (default: {DEFAULT_FRAMES}; 0: all)",
    )
    add_process(parser)
    add_outputs(parser)


def main(arguments: argparse.Namespace) -> int:
    where = parse_where(arguments.at)
    session = Session(arguments, *outputs_at(arguments.output, DRAWING))
    trace = trace_at(session, where)
    status = status_after(trace.outcome)
    try:
        trace = chosen_process(trace, arguments)
        part, picture = in_a_process(trace, where, lambda p: picture_at(p, where, arguments.depth))
    except TracerError as error:
        # A run that was cut short may not have come that far.
        error.status = status or error.status
        raise
    tell_choice(trace, part)
    show(Stack(**vars(picture)), arguments, session.terminal)
    return status
