"""`tracer usage`: the peak of each thread, and budgets."""

import argparse
import json
from dataclasses import replace

from tracer.analysis.report.budget import Budget
from tracer.analysis.usage.budget import hold
from tracer.analysis.usage.measure import RunUsage
from tracer.cli.arguments import add_target
from tracer.cli.gate import add_expectations, conclude, expectation, judged_fold
from tracer.cli.session import Session
from tracer.notices import Topic
from tracer.record.events import Detail
from tracer.render.usage import usage_json, usage_lines
from tracer.render.verdict import verdict_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--budget",
        metavar="[NAME[()]=]BYTES",
        action="append",
        default=[],
        help="limit every thread (8K), a function's peak ('parse()=4K') or its frame (parse=256); "
        "NAME may be a glob",
    )
    add_expectations(parser)
    parser.add_argument("--all", action="store_true", help="show library code, and every row")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def main(arguments: argparse.Namespace) -> int:
    budgets = [Budget.parse(text) for text in arguments.budget]
    session, given = Session(arguments), expectation(arguments)
    is_gate = budgets or given.status is not None
    expected = given if is_gate else replace(given, status="any")
    session.request = replace(session.request, finds_sources=False)
    fold, processes, recording, verdict = judged_fold(session, Detail.FRAMES, RunUsage, expected)
    usage = fold.finish(recording)
    verdict = verdict.after_reading(processes)
    if not is_gate:
        verdict = verdict.only(Topic.SIGNAL, Topic.LIMIT, Topic.ERROR, Topic.OVERFLOW)
    readings = hold(usage, budgets, verdict.run_passed)
    verdict = verdict.finding(not all(reading.passed for reading in readings))
    if arguments.json:
        report = usage_json(usage, readings, arguments.all)
        print(json.dumps(report | {"verdict": verdict_json(verdict)}))
    else:
        print(*usage_lines(usage, readings, session.terminal, arguments.all), sep="\n")
    return conclude(verdict)
