"""`tracer report`: merge the figures that `tracer exec` left, and hold them to their limits."""

import argparse
import json
import sys

from tracer.api.reporting import report
from tracer.cli.limits import accepting, add_limits, limit_options
from tracer.cli.messages import tell
from tracer.render.report.suite import report_json, report_lines, report_markdown, report_sarif
from tracer.render.terminal import Terminal
from tracer.render.verdict import notice_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "tracer.toml may give budget, baseline, tolerance and omit."
    parser.add_argument(
        "--data",
        metavar="DIR",
        help="the data directory (default: $TRACER_DATA, or .tracer at the top of the work tree)",
    )
    add_limits(parser)
    parser.add_argument("--all", action="store_true", help="list every function and whole paths")


def main(arguments: argparse.Namespace) -> int:
    if extra := [*arguments.flags, *arguments.args]:
        arguments.parser.error(f"unrecognized arguments: {' '.join(extra)}")
    result, accept = report(arguments.data, **limit_options(arguments)), accepting(arguments)
    if arguments.json:
        print(json.dumps(report_json(result)))
    elif arguments.sarif:
        print(json.dumps(report_sarif(result), indent=1))
    elif arguments.markdown:
        print(report_markdown(result, accept), end="")
    else:
        print(*report_lines(result, accept, Terminal.of(sys.stdout), arguments.all), sep="\n")
    sys.stdout.flush()
    for line in notice_lines(result.verdict):
        tell(line)
    return result.status
