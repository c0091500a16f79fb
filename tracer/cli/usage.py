"""`tracer usage`: the peak of each thread, and budgets."""

import argparse
import json

from tracer.analysis.cut_short import cut_short
from tracer.analysis.usage.budget import Budget, judge
from tracer.analysis.usage.measure import UsageFold
from tracer.cli.arguments import add_target
from tracer.cli.messages import tell
from tracer.cli.session import Session
from tracer.record.events import Detail
from tracer.render.usage import usage_json, usage_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--budget",
        metavar="[FUNCTION=]BYTES",
        action="append",
        default=[],
        help="fail if a thread's peak, or that function's own frame, is larger: 4096, 8K",
    )
    parser.add_argument("--all", action="store_true", help="show library code, and every row")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def main(arguments: argparse.Namespace) -> int:
    budgets = [Budget.parse(text) for text in arguments.budget]
    session = Session(arguments)
    fold, recording = session.fold(Detail.FRAMES, UsageFold)
    usage, outcome = fold.finish(recording), recording.outcome
    verdicts = judge(usage, budgets)
    if outcome.reason != "exited":
        # What is within its budget so far proves nothing.
        verdicts = [verdict for verdict in verdicts if not verdict.passed]
    if arguments.json:
        print(json.dumps(usage_json(usage, verdicts, arguments.all)))
    else:
        print(*usage_lines(usage, verdicts, session.terminal, arguments.all), sep="\n")
    if crash := cut_short(outcome):
        tell(crash)
        return 1
    return 0 if all(verdict.passed for verdict in verdicts) else 1
