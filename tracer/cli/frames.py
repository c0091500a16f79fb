"""`tracer frames`: draw each user function's frame."""

import argparse

from tracer.analysis.layout.layouts import Layouts
from tracer.api.drawing import frames_of
from tracer.cli.arguments import add_target
from tracer.cli.messages import tell
from tracer.cli.pictures import add_outputs, show, status_after
from tracer.cli.session import Session, outputs_at
from tracer.code.inlining import inlined_matching, matches
from tracer.errors import TracerError
from tracer.file_kinds import DRAWING
from tracer.record.events import Detail
from tracer.record.recording import Function
from tracer.trace.program import Program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--function", metavar="GLOB", action="append", help="draw only these functions"
    )
    add_outputs(parser)


def main(arguments: argparse.Namespace) -> int:
    session = Session(arguments, *outputs_at(arguments.output, DRAWING))
    layouts, recording = session.fold(Detail.WRITES, Layouts)
    status, functions = status_after(recording.outcome), layouts.called()
    if arguments.function:
        functions = _matching(layouts.program, functions, arguments.function)
    elif not functions:
        tell("no user function ran\n--user GLOB counts a function as user code.")
    show(frames_of([layouts.layout(f) for f in functions]), arguments, session.terminal)
    return status


def _matching(program: Program, functions: list[Function], globs: list[str]) -> list[Function]:
    """An inlined function stands for those that it was inlined into."""
    wanted: set[Function] = set()
    for glob in globs:
        found = {function for function in functions if matches(function.name, [glob])}
        hosts = (f for f in functions if inlined_matching(program.subprogram(f), [glob]))
        if not found and (found := set(hosts)):
            tell(f"{glob} was inlined, so this shows the frames that hold its variables")
        if not found:
            raise TracerError(
                f"no user function {glob} was called, or inlined into one that was",
                "Leave out --function to see those that were.",
            )
        wanted |= found
    return [function for function in functions if function in wanted]
