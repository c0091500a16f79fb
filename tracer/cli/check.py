"""`tracer check`: report stack bugs."""

import argparse
import json
from dataclasses import replace

from tracer import launch
from tracer.analysis.check.findings import RULES, known_rules
from tracer.analysis.check.run import Check
from tracer.cli.arguments import add_target
from tracer.cli.messages import tell
from tracer.cli.session import Session
from tracer.errors import TracerError
from tracer.host import Host
from tracer.record.events import Detail
from tracer.record.recording import Recording
from tracer.render.findings import draw_findings
from tracer.text import counted, printable
from tracer.trace.program import Program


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
    add_target(parser)


def main(arguments: argparse.Namespace) -> int:
    ignored, session = known_rules(arguments.ignore), Session(arguments)
    started: list[Check] = []

    def start(program: Program) -> Check:
        started.append(Check(program, ignored))
        return started[0]

    try:
        fold, recording = session.fold(Detail.STEPS, start)
    except KeyboardInterrupt:
        # An overrun that resets its own loop counter runs until it is stopped.
        if started and not (arguments.json or arguments.sarif):
            print(*draw_findings(started[0].finish(None), session.terminal), sep="\n")
        raise
    findings, outcome = fold.finish(recording), recording.outcome
    if arguments.json:
        ending = {"reason": outcome.reason, "status": outcome.status}
        print(json.dumps({"findings": [each.to_json() for each in findings], "exit": ending}))
    elif arguments.sarif:
        from tracer.render.sarif import sarif_log

        print(json.dumps(sarif_log(findings, outcome), indent=1))
    elif findings:
        lines = draw_findings(findings, session.terminal)
        print(*lines, "", f"{counted(len(findings), 'finding')}.", sep="\n", flush=True)
    elif outcome.reason == "exited":
        print(f"No stack bugs in {counted(recording.steps, 'step')}.")
    for note in fold.notes():
        tell(note)
    if outcome.reason == "exited":
        return 1 if findings else 0
    cause = "" if findings else ", with no stack bug found so far"
    tell(f"the run was cut short{cause}: {outcome.message}\n{outcome.fix}")
    return 1 if outcome.reason == "signal" else outcome.status


def explain_crash(session: Session, recording: Recording) -> list[str]:
    """Names the stack bug behind a crash, if there is one, by running the target again."""
    from tracer.analysis.check.reports.crashes import likeliest_cause

    request = session.request.with_detail(Detail.STEPS)
    # The first run has made its changes to the host's files.
    world = request.world
    world = replace(world, allow_write=(), allow_read=world.allow_read + world.allow_write)
    host = Host(session.host.stdin, progress=session.host.progress)
    try:
        fold, again = launch.fold(replace(request, world=world), host, Check)
    except TracerError:
        return []
    cause = likeliest_cause(fold.finish(again)) if again.steps == recording.steps else None
    return [printable(str(cause)), "`tracer check` tells the whole story."] if cause else []
