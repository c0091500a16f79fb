"""`tracer why`: list who wrote a variable or an address."""

import argparse
import json

from tracer.analysis.moment import WHERE_HELP, Where, parse_where
from tracer.analysis.why.subjects import OF_HELP
from tracer.api.picking import in_a_process
from tracer.cli.arguments import add_process, add_target, count
from tracer.cli.pictures import status_after, trace_at
from tracer.cli.session import Session, chosen_process, tell_choice
from tracer.render.why import DEFAULT_LIMIT, history_json, history_lines, history_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--of", metavar="WHAT", required=True, help=OF_HELP)
    default = "the crash, or else the end of the last call that has the variable"
    add("--at", metavar="WHERE", help=f"{WHERE_HELP} (default: {default})")
    limit = f"list N entries (default: {DEFAULT_LIMIT}; 0: all)"
    add("--limit", metavar="N", type=count, default=DEFAULT_LIMIT, help=limit)
    add("--json", action="store_true", help="print the report as JSON")
    add_process(parser)
    add_target(parser)


def main(arguments: argparse.Namespace) -> int:
    where = None if arguments.at is None else parse_where(arguments.at)
    session = Session(arguments)
    trace = trace_at(session, where or Where("end"))
    status = status_after(trace.outcome)
    trace = chosen_process(trace, arguments)
    part, history = in_a_process(
        trace, where, lambda each: history_of(each, arguments.of, where, arguments.limit)
    )
    tell_choice(trace, part)
    if arguments.json:
        print(json.dumps(history_json(history)))
    else:
        print(*history_lines(history, session.terminal), sep="\n")
    return status
