"""`tracer snapshot`: hold one program, or many, to snapshots of their stack behaviour."""

import argparse
import contextlib
import shlex
import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import cast

from tracer import launch
from tracer.analysis.snapshot.model import Level
from tracer.analysis.snapshot.result import Result
from tracer.analysis.verdict import Expectation, Verdict
from tracer.api.options import Options
from tracer.api.snapshot_gate import verify
from tracer.cli.arguments import add_target, count
from tracer.cli.gate import add_expectations, conclude, expectation
from tracer.cli.progress import PROGRESS
from tracer.cli.session import Session, outputs_at
from tracer.errors import UsageError
from tracer.file_kinds import SNAPSHOT, SUMMARY
from tracer.files import Output
from tracer.interruption import signal_behind
from tracer.record.events import Detail
from tracer.render.snapshot import markdown, result_lines, suite_lines
from tracer.snapshot_files import DIRECTORY
from tracer.suite.cases import Case, default_file, distinct, programs_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser, required=False)
    parser.epilog = (
        f"{parser.epilog} TARGET may be a directory of programs. With none, the cases in "
        "tracer.toml, or in [tool.tracer] of pyproject.toml, are run."
    )
    add = parser.add_argument
    add(
        "--file",
        type=Path,
        metavar="F",
        help=f"the snapshot, or for many their directory (default: in {DIRECTORY}/ by the program)",
    )
    add("--update", action="store_true", help="write the snapshot instead of failing")
    add(
        "--level",
        choices=[str(level) for level in Level],
        help="how strict to be (default: as the snapshot is, and writes for a new one)",
    )
    add_expectations(parser)
    add("--summary", type=Path, metavar="FILE", help="add the result to FILE, as Markdown")
    add("--only", metavar="GLOB", action="append", help="of many cases, run those named like this")
    add("--jobs", type=count, metavar="N", help="run N cases at once (default: one for each core)")


def main(arguments: argparse.Namespace) -> int:
    # A configured suite runs in another directory.
    arguments.summary = arguments.summary and arguments.summary.absolute()
    session, targets = (
        Session(arguments, *outputs_at(arguments.summary, SUMMARY)),
        arguments.targets,
    )
    level = Level.named(arguments.level) if arguments.level else None
    if not targets:
        return _run_configured(arguments, session, level)
    if not any(target.is_dir() for target in targets):
        return _run_one(arguments, session, level)
    programs = [path for t in targets for path in (programs_in(t) if t.is_dir() else [t])]
    options = session.options
    cases = [Case(str(p), (p,), options, default_file(p, arguments.file), level) for p in programs]
    return _run_many(arguments, session, distinct(cases))


def _run_one(arguments: argparse.Namespace, session: Session, level: Level | None) -> int:
    file: Path = arguments.file or default_file(arguments.targets[0])
    request = session.request.writing(*outputs_at(file if arguments.update else None, SNAPSHOT))
    expected = expectation(arguments)
    try:
        trace = launch.trace_of(request.with_detail(Detail.WRITES), session.host, session.purpose)
        result = verify(trace, file, level, arguments.update, expected)
    except KeyboardInterrupt as interrupt:
        notices = (
            interrupt.recording.notices if isinstance(interrupt, launch.RunInterrupted) else ()
        )
        run = Verdict(notices, stopped_by=signal_behind(interrupt))
        result = Result(file, "unfinished", run=run)
    print(*result_lines(result, _accepting(arguments), session.terminal), sep="\n")
    _summarise(arguments, {str(arguments.targets[0]): result}, [])
    return conclude(result.verdict)


def _run_configured(arguments: argparse.Namespace, session: Session, level: Level | None) -> int:
    """The command line overrides the file's settings, and adds to its flags and variables."""
    from tracer.config import find_config
    from tracer.suite.config import read_cases

    if not (config := find_config().path):
        raise UsageError(
            "there is no target, and no tracer.toml or pyproject.toml that lists cases",
            "Name a program or a directory of programs.",
        )
    given = {
        key: value for key, value in session.options.items() if vars(arguments).get(key, []) != []
    }
    directory = arguments.file and arguments.file.absolute()
    with contextlib.chdir(config.parent):
        cases = []
        for case in read_cases(Path(config.name)):
            flags = [*case.options["flags"], *arguments.flags]
            env = {**case.options["env"], **session.request.world.environment}
            options = cast(Options, {**case.options, **given, "flags": flags, "env": env})
            file = directory / case.file.name if directory else case.file
            strictness = case.level if level is None else level
            cases.append(replace(case, options=options, file=file, level=strictness))
        return _run_many(arguments, session, cases)


def _run_many(arguments: argparse.Namespace, session: Session, cases: list[Case]) -> int:
    from tracer.suite.runner import run_cases, unused_files

    unused = [str(path) for path in unused_files(cases)]
    globs = arguments.only or ["*"]
    cases = [case for case in cases if any(_is_named(case, glob) for glob in globs)]
    if not cases:
        raise UsageError(f"no case is named like {globs[0]!r}", "Check --only.")
    given, outputs = expectation(arguments), session.request.outputs
    cases = [replace(c, outputs=outputs, expected=_overridden(c.expected, given)) for c in cases]

    def count_cases(done: int) -> None:
        PROGRESS.activity = f"{done:,} of {len(cases):,} cases done"

    endings = run_cases(cases, arguments.update, arguments.jobs, _whole_input, count_cases)
    results = {case.name: ending.result for case, ending in zip(cases, endings, strict=True)}
    print(*suite_lines(results, unused, _accepting(arguments), session.terminal), sep="\n")
    _summarise(arguments, results, unused)
    return max(ending.status for ending in endings)


def _whole_input() -> bytes:
    with PROGRESS.aside():
        return sys.stdin.buffer.read() if sys.stdin else b""


def _overridden(configured: Expectation, given: Expectation) -> Expectation:
    status = configured.status if given.status is None else given.status
    return Expectation(status, configured.refused + given.refused)


def _is_named(case: Case, glob: str) -> bool:
    return any(fnmatchcase(name, glob) for name in (case.name, case.targets[0].name))


def _summarise(
    arguments: argparse.Namespace, results: dict[str, Result], unused: list[str]
) -> None:
    if arguments.summary:
        text = markdown(results, unused, _accepting(arguments))
        # Whatever the file ends in, the heading must start a block of its own.
        gap = "\n\n" if arguments.summary.is_file() and arguments.summary.stat().st_size else ""
        Output(arguments.summary, SUMMARY).write((gap + text).encode())


def _accepting(arguments: argparse.Namespace) -> str:
    """The same command with --update, and without the summary that CI asked for."""
    words: list[str] = arguments.words
    cut = words.index("--") if "--" in words else len(words)
    kept = [
        word
        for before, word in zip(["", *words], words[:cut], strict=False)
        if before != "--summary" and word.partition("=")[0] not in ("--summary", "--update")
    ]
    return shlex.join(["tracer", "snapshot", *kept, "--update", *words[cut:]])
