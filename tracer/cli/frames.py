"""`tracer frames`: draw each user function's frame."""

import argparse
from fnmatch import fnmatchcase

from tracer.analysis.layout.layouts import Layouts
from tracer.api.drawing import frames_of
from tracer.binary.names import spellings
from tracer.cli.arguments import add_target
from tracer.cli.messages import tell
from tracer.cli.pictures import add_outputs, show, status_after
from tracer.cli.session import Session, outputs_at
from tracer.errors import TracerError
from tracer.file_kinds import DRAWING
from tracer.record.events import Detail
from tracer.record.recording import Function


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
        functions = _matching(functions, arguments.function)
    elif not functions:
        tell("no user function ran\n--user GLOB counts a function as user code.")
    show(frames_of([layouts.layout(f) for f in functions]), arguments, session.terminal)
    return status


def _matching(functions: list[Function], globs: list[str]) -> list[Function]:
    def matches(function: Function, glob: str) -> bool:
        return any(name == glob or fnmatchcase(name, glob) for name in spellings(function.name))

    for glob in globs:
        if not any(matches(function, glob) for function in functions):
            raise TracerError(
                f"no user function {glob} was called; it may have been inlined",
                "Leave out --function to see those that were.",
            )
    return [function for function in functions if any(matches(function, g) for g in globs)]
