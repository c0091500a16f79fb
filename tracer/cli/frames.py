"""`tracer frames`: draw each user function's frame."""

import argparse
from dataclasses import replace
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
from tracer.launch import Unrun
from tracer.record.events import Detail
from tracer.record.recording import Function
from tracer.trace.processes import PerProgram

_Called = tuple[Layouts, Function]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--function", metavar="GLOB", action="append", help="draw only these functions"
    )
    parser.add_argument(
        "--no-run", action="store_true", help="draw every function from its code alone"
    )
    add_outputs(parser)


def main(arguments: argparse.Namespace) -> int:
    session = Session(arguments, *outputs_at(arguments.output, DRAWING))
    request = replace(session.request.with_detail(Detail.WRITES), runs=not arguments.no_run)
    result = session.fold_or_read(partial(PerProgram, start=Layouts), request)
    if isinstance(result, Unrun):
        tell(f"nothing ran, since {result.reason}: these frames are read from the code")
        programs, status, ran = [Layouts.predicted(result.program, request.rules)], 0, False
    else:
        programs, status, ran = [*result[0].folds.values()], status_after(result[1].outcome), True
    functions = [(layouts, f) for layouts in programs for f in layouts.called()]
    if arguments.function:
        functions = _matching(functions, arguments.function, ran)
    elif not functions:
        problem = "no user function ran" if ran else "there is no user function"
        tell(f"{problem}\n--user GLOB counts a function as user code.")
    names = [each.program.header.program for each in dict(functions)]
    if len(names) > 1:
        tell(f"these are the frames of several programs, in this order: {', '.join(names)}")
    frames = frames_of([layouts.layout(f) for layouts, f in functions], ran)
    show(frames, arguments, session.terminal)
    return status


def _matching(functions: list[_Called], globs: list[str], ran: bool) -> list[_Called]:
    """An inlined function stands for those that it was inlined into."""
    wanted: set[_Called] = set()
    for glob in globs:
        found = {(layouts, f) for layouts, f in functions if matches(f.name, [glob])}
        hosts = (
            (of, f) for of, f in functions if inlined_matching(of.program.subprogram(f), [glob])
        )
        if not found and (found := set(hosts)):
            tell(f"{glob} was inlined, so this shows the frames that hold its variables")
        if not found and not ran:
            raise TracerError(
                f"there is no user function {glob}", "Leave out --function to see them all."
            )
        if not found:
            raise TracerError(
                f"no user function {glob} was called, or inlined into one that was",
                "Leave out --function to see those that were, or add --no-run to draw any.",
            )
        wanted |= found
    return [function for function in functions if function in wanted]
