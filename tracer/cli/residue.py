"""`tracer residue`: what a secret leaves in the dead stack."""

import argparse
import json

from tracer.api.secrets import report_of
from tracer.cli.arguments import add_target
from tracer.cli.gate import add_expectations, conclude, expectation
from tracer.cli.session import Session
from tracer.render.residue import residue_json, residue_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--after",
        metavar="FUNCTION",
        required=True,
        help="look at the dead stack each time that this has returned; it may be a glob",
    )
    parser.add_argument(
        "--secret",
        metavar="NAME[:SIZE]",
        required=True,
        help="a parameter or a global, or what it points to: key:32, key:length, ctx->key, arg2:32",
    )
    add_expectations(parser)
    parser.add_argument("--all", action="store_true", help="show every slot and instruction")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def main(arguments: argparse.Namespace) -> int:
    session, expected = Session(arguments), expectation(arguments)
    report = report_of(session.request, session.host, arguments.after, arguments.secret, expected)
    if arguments.json:
        print(json.dumps(residue_json(report)))
    else:
        print(*residue_lines(report, session.terminal, arguments.all), sep="\n")
    return conclude(report.verdict)
