"""`tracer diff`: two builds side by side."""

import argparse
import json
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from tracer.analysis.cut_short import cut_short
from tracer.analysis.diff.side import Side, SideFold
from tracer.api.sides import Choices, name_of, requests_for
from tracer.build.toolchain import CompileError
from tracer.cli.arguments import add_target
from tracer.cli.messages import tell
from tracer.cli.session import Session, outputs_at
from tracer.errors import UsageError
from tracer.file_kinds import COMPARISONS, PAGE
from tracer.launch import Request
from tracer.record.events import Detail
from tracer.render.diff.comparison import Comparison, compare_sides
from tracer.render.diff.markdown import markdown_lines
from tracer.render.diff.text import text_lines
from tracer.render.terminal import Terminal
from tracer.trace.trace import Trace

_FORMS = {".html": "html", ".htm": "html", ".json": "json", ".md": "markdown", ".txt": "text"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add = parser.add_argument
    add("--left", metavar="FLAGS", help="flags for the left build alone (default: -O0)")
    add("--right", metavar="FLAGS", help="for the right (default: -O1); 'clang -O1' works too")
    add("--against", metavar="TARGET", type=Path, nargs="+", help="another target, for the right")
    add("--keep-calls", action="store_true", help="stop the optimiser from inlining or folding")
    add("--function", metavar="GLOB", action="append", help="show only these functions")
    add("-o", "--output", type=Path, metavar="FILE", help="write .html, .json, .md or .txt")
    forms = parser.add_mutually_exclusive_group()
    for form in "json", "markdown":
        summary = f"print the report as {'JSON' if form == 'json' else 'Markdown'}"
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, help=summary)


def main(arguments: argparse.Namespace) -> int:
    form = _form(arguments)
    outputs = outputs_at(arguments.output, PAGE if form == "html" else COMPARISONS[form])
    session = Session(arguments, *outputs, tty=form == "html")
    against = tuple(arguments.against or ())
    choices = Choices(arguments.left, arguments.right, against, arguments.keep_calls)
    requests = requests_for(session.request, choices)
    try:
        if form == "html":
            traces = [_page_trace(session, request) for request in requests]
            left, right = map(Side.of, traces)
        else:
            left, right = (_side(session, request) for request in requests)
    except CompileError as error:
        if "multiple definition of `main'" in error.diagnostics and not against:
            error.fix = "To compare two programs, write `tracer diff old.c --against new.c`."
        raise
    comparison = compare_sides(left, right, (name_of(requests[0]), name_of(requests[1])))
    comparison = _selected(comparison, arguments.function)
    if form == "html":
        from tracer.render.page.pages import diff_page

        diff_page(comparison, *traces).save(arguments.output)
    elif arguments.output:
        report = _report(comparison, form, Terminal(), arguments.keep_calls)
        outputs[0].write(f"{report}\n".encode())
    else:
        print(_report(comparison, form, session.terminal, arguments.keep_calls))
    for side in left, right:
        # The report has told of a crash. A limit is an error too.
        cut_short(side.outcome)
    return 0


def _form(arguments: argparse.Namespace) -> str:
    path: Path | None = arguments.output
    form = arguments.form or (_FORMS.get(path.suffix.lower()) if path else "text")
    if form is None:
        raise UsageError(
            f"cannot tell what to write to {path}", "End its name in .html, .json, .md or .txt."
        )
    return form


def _page_trace(session: Session, request: Request) -> Trace:
    from tracer.cli.view import page_trace
    from tracer.render.page.window import SHORTEN, Window

    return page_trace(session, request, Window(), SHORTEN)


def _side(session: Session, request: Request) -> Side:
    fold, recording = session.fold(Detail.WRITES, SideFold, request)
    side = Side(fold, recording)
    if names := ", ".join(dict.fromkeys(program.header.program for program in side.left_out)):
        tell(f"this compares the frames of {side.program.header.program}, and not of {names}")
    return side


def _selected(comparison: Comparison, globs: list[str] | None) -> Comparison:
    if not globs:
        return comparison
    chosen = set()
    for glob in globs:
        names = {f.name for f in comparison.functions if _matches(f.name, glob)}
        if not names:
            raise UsageError(f"neither run called {glob!r}", "Leave out --function to list them.")
        chosen |= names
    return replace(comparison, functions=tuple(f for f in comparison.functions if f.name in chosen))


def _matches(name: str, glob: str) -> bool:
    return name == glob or fnmatchcase(name, glob) or fnmatchcase(name.partition("(")[0], glob)


def _report(comparison: Comparison, form: str, terminal: Terminal, keep_calls: bool) -> str:
    if form == "json":
        return json.dumps(comparison.to_json())
    advice = "To keep such calls, build with `--keep-calls`."
    if keep_calls:
        advice = "To keep such a call, use its result, and give it an argument that is `volatile`."
    if form == "markdown":
        return "\n".join(markdown_lines(comparison, advice))
    return "\n".join(text_lines(comparison, terminal, advice))
