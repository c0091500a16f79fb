"""`tracer frames`: draw each user function's frame."""

import argparse
from functools import partial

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
from tracer.trace.processes import PerProgram

_Called = tuple[Layouts, Function]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--function", metavar="GLOB", action="append", help="draw only these functions"
    )
    add_outputs(parser)


def main(arguments: argparse.Namespace) -> int:
    session = Session(arguments, *outputs_at(arguments.output, DRAWING))
    programs, recording = session.fold(Detail.WRITES, partial(PerProgram, start=Layouts))
    status = status_after(recording.outcome)
    functions = [(layouts, f) for layouts in programs.folds.values() for f in layouts.called()]
    if arguments.function:
        functions = _matching(functions, arguments.function)
    elif not functions:
        tell("no user function ran\n--user GLOB counts a function as user code.")
    names = [each.program.header.program for each in dict(functions)]
    if len(names) > 1:
        tell(f"these are the frames of several programs, in this order: {', '.join(names)}")
    show(frames_of([layouts.layout(f) for layouts, f in functions]), arguments, session.terminal)
    return status


def _matching(functions: list[_Called], globs: list[str]) -> list[_Called]:
    """An inlined function stands for those that it was inlined into."""
    wanted: set[_Called] = set()
    for glob in globs:
        found = {(layouts, f) for layouts, f in functions if matches(f.name, [glob])}
        hosts = (
            (of, f) for of, f in functions if inlined_matching(of.program.subprogram(f), [glob])
        )
        if not found and (found := set(hosts)):
            tell(f"{glob} was inlined, so this shows the frames that hold its variables")
        if not found:
            raise TracerError(
                f"no user function {glob} was called, or inlined into one that was",
                "Leave out --function to see those that were.",
            )
        wanted |= found
    return [function for function in functions if function in wanted]
