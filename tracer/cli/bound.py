"""`tracer bound`: the worst case of each root, with no run."""

import argparse
import json
import sys
from pathlib import Path

from tracer.api.bounding import BoundOptions, report_on
from tracer.cli.limits import accepting, add_limits, limit_options
from tracer.cli.messages import show_diagnostics, tell
from tracer.render.terminal import Terminal
from tracer.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TARGET... [GCC FLAGS] [OPTIONS]"
    parser.epilog = "[bound] in tracer.toml may give assume, root, budget, baseline and tolerance."
    add = parser.add_argument
    add(
        "targets",
        metavar="TARGET",
        type=Path,
        nargs="+",
        help="source files or an ELF file, and any stored traces to set beside the bounds",
    )
    add("--cc", metavar="COMPILER", default="gcc", help="the compiler, such as arm-none-eabi-gcc")
    add("--root", metavar="GLOB", action="append", help="bound these functions, and no others")
    add(
        "--assume",
        metavar="KIND:FUNCTION=VALUE",
        action="append",
        help="recursion:walk=10, dynamic:parse=256, indirect:run=on_a,on_b, external:printf=4K, "
        "priority:UART*=2 or nesting=2",
    )
    add("--data", metavar="DIR", help="set the runs of `tracer exec` beside the bounds")
    add_limits(parser)
    add("--all", action="store_true", help="show library code, and every row")


def main(arguments: argparse.Namespace) -> int:
    if arguments.args:
        arguments.parser.error("nothing runs, so the program takes no arguments")
    options = BoundOptions(
        **limit_options(arguments),
        flags=arguments.flags,
        cc=arguments.cc,
        root=arguments.root,
        assume=arguments.assume,
        data=arguments.data,
    )
    needs_table, accept = arguments.markdown or arguments.sarif, accepting(arguments)
    report = report_on(arguments.targets, options, show_diagnostics, needs_table)
    if needs_table or arguments.json:
        from tracer.render.bound.records import bound_json, bound_markdown, bound_sarif
    if arguments.json:
        print(json.dumps(bound_json(report)))
    elif arguments.sarif:
        print(json.dumps(bound_sarif(report), indent=1))
    elif arguments.markdown:
        print(bound_markdown(report, accept), end="")
    else:
        from tracer.render.bound.text import bound_lines

        print(*bound_lines(report, accept, Terminal.of(sys.stdout), arguments.all), sep="\n")
    sys.stdout.flush()
    for notice in report.notices:
        tell(printable(str(notice)))
    return report.status
