"""`tracer check`: report stack bugs."""

import argparse
import json
import sys
from dataclasses import replace
from functools import partial

from tracer import launch
from tracer.api.stack_bugs import checked
from tracer.build.flags import is_source
from tracer.cli.arguments import add_target
from tracer.cli.gate import add_expectations, conclude, expectation, judged_fold
from tracer.cli.session import Session
from tracer.errors import TracerError
from tracer.host import Host
from tracer.record.events import Detail
from tracer.record.recording import Recording
from tracer.render.check.checker import Checker
from tracer.render.check.finding import RULES, known_rules
from tracer.render.findings import draw_crash, draw_findings
from tracer.render.returned import returned_lines
from tracer.render.terminal import Terminal
from tracer.render.verdict import verdict_json
from tracer.text import counted, printable

_WARNINGS = "-Wreturn-type", "-Wformat"
_PLACE = "function", "file", "line", "source", "pc", "instruction", "step", "thread", "calls"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ignore",
        "--disable",
        metavar="RULE",
        action="append",
        default=[],
        help=f"switch off a rule, or several with commas between: {', '.join(RULES)}",
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print the report as JSON")
    formats.add_argument("--sarif", action="store_true", help="print the report as SARIF 2.1.0")
    add_expectations(parser)
    add_target(parser)


def main(arguments: argparse.Namespace) -> int:
    start, expected = partial(Checker, ignore=known_rules(arguments.ignore)), expectation(arguments)
    session = Session(arguments)
    session.request = _with_warnings(session.request)
    # An overrun that resets its own loop counter runs until it is stopped.
    fold, _, recording, verdict = judged_fold(session, Detail.STEPS, start, expected)
    findings, verdict = checked(fold, recording, verdict)
    crash = fold.crash(recording, findings)
    returned = recording.outcome.returned
    if returned and not (arguments.json or arguments.sarif):
        print(*returned_lines(returned), sep="\n")
    if arguments.json:
        ending = {"reason": recording.outcome.reason, "status": recording.outcome.status}
        report: dict[str, object] = {
            "findings": [each.to_json() for each in findings],
            "exit": ending,
        }
        if session.request.world.entry or returned:
            report["returned"] = returned and returned.to_json()
        place = crash and {key: value for key, value in crash.to_json().items() if key in _PLACE}
        print(json.dumps(report | {"crash": place, "verdict": verdict_json(verdict)}))
    elif arguments.sarif:
        from tracer.render.sarif import sarif_log

        print(json.dumps(sarif_log(findings, verdict), indent=1))
    elif findings:
        lines = draw_findings(findings, session.terminal)
        print(*lines, "", f"{counted(len(findings), 'finding')}.", sep="\n")
    elif verdict.run_passed:
        print(f"No stack bugs in {counted(recording.steps, 'step')}.")
    else:
        print("The run does not pass, with no stack bug found so far.")
    if crash and not arguments.json:
        sys.stdout.flush()
        print(*draw_crash(crash, Terminal.of(sys.stderr)), sep="\n", file=sys.stderr)
    return conclude(verdict)


def _with_warnings(request: launch.Request) -> launch.Request:
    """They come first, so that the user's flags overrule them, and must not fail the build."""
    if "-Werror" in request.flags or not any(map(is_source, request.targets)):
        return request
    return replace(request, flags=(*_WARNINGS, *request.flags))


def explain_crash(session: Session, recording: Recording) -> list[str]:
    """Names the stack bug behind a crash, if there is one, by running the target again."""
    request = session.request.with_detail(Detail.STEPS)
    # The first run has made its changes to the host's files.
    world = request.world
    world = replace(world, allow_write=(), allow_read=world.allow_read + world.allow_write)
    host = Host(session.host.stdin, progress=session.host.progress)
    try:
        fold, again = launch.fold(replace(request, world=world), host, Checker)
    except TracerError:
        return []
    cause = fold.cause_of_crash(again) if again.steps == recording.steps else None
    return [printable(str(cause)), "`tracer check` tells the whole story."] if cause else []
