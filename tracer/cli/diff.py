"""`tracer diff`: two builds side by side."""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tracer.analysis.cut_short import cut_short
from tracer.analysis.diff.compare import Pair
from tracer.analysis.diff.side import SideFold
from tracer.analysis.diff.sizes import SizeChange
from tracer.api.comparing import Folder, compare_builds, diff_data
from tracer.api.sides import Choices, data_directories
from tracer.build.toolchain import CompileError
from tracer.cli.arguments import add_target
from tracer.cli.session import Session, outputs_at
from tracer.code.inlining import matches
from tracer.errors import UsageError
from tracer.file_kinds import COMPARISONS, PAGE
from tracer.files import Output
from tracer.launch import Request
from tracer.record.recording import Recording
from tracer.render.diff.comparison import Comparison
from tracer.render.diff.forms import Extent, is_abridged, json_of, markdown_of, text_of
from tracer.render.diff.overview import Overview
from tracer.render.terminal import Terminal
from tracer.trace.trace import Trace

_Named = TypeVar("_Named", Pair, SizeChange)
_FORMS = {".html": "html", ".htm": "html", ".json": "json", ".md": "markdown", ".txt": "text"}
_EXTENTS = {
    "summary": "show the whole table of what grew and shrank, and no more",
    "full": "show every function in detail, however many there are",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add = parser.add_argument
    add("--left", metavar="FLAGS", help="flags for the left build alone (default: -O0)")
    add("--right", metavar="FLAGS", help="for the right (default: -O1); 'clang -O1' works too")
    add(
        "--against",
        metavar="TARGET",
        type=Path,
        nargs="+",
        help="another target, or a git revision",
    )
    add("--keep-calls", action="store_true", help="stop the optimiser from inlining or folding")
    add("--function", metavar="GLOB", action="append", help="show only these functions")
    add("--no-run", action="store_true", help="compare every function by its code alone")
    extents = parser.add_mutually_exclusive_group()
    for extent, summary in _EXTENTS.items():
        extents.add_argument(
            f"--{extent}", dest="extent", action="store_const", const=extent, help=summary
        )
    add("-o", "--output", type=Path, metavar="FILE", help="write .html, .json, .md or .txt")
    forms = parser.add_mutually_exclusive_group()
    for form in "json", "markdown":
        summary = f"print the report as {'JSON' if form == 'json' else 'Markdown'}"
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, help=summary)


def main(arguments: argparse.Namespace) -> int:
    form = _form(arguments)
    outputs = outputs_at(arguments.output, PAGE if form == "html" else COMPARISONS[form])
    session = Session(arguments, *outputs, tty=form == "html")
    request = replace(session.request, runs=not arguments.no_run)
    against = tuple(arguments.against or ())
    choices = Choices(arguments.left, arguments.right, against, arguments.keep_calls)
    directories = data_directories(request, choices)
    if form == "html" and (directories or not request.runs):
        raise UsageError("the page steps through two runs", "Write .json, .md or .txt instead.")
    if directories:
        overview = diff_data(*directories)
        changes = _selected(overview.changes, arguments.function)
        _show(replace(overview, changes=changes), arguments, session, outputs)
        return 0
    traces: list[Trace] = []
    fold: Folder = partial(session.fold_or_read, SideFold)
    try:
        comparison = compare_builds(
            request, choices, partial(_for_page, session, traces) if form == "html" else fold
        )
    except CompileError as error:
        if "multiple definition of `main'" in error.diagnostics and not against:
            error.fix = "To compare two programs, write `tracer diff old.c --against new.c`."
        raise
    comparison = replace(comparison, pairs=_selected(comparison.pairs, arguments.function))
    if form == "html":
        from tracer.render.page.pages import diff_page

        called = replace(comparison, pairs=tuple(pair for pair in comparison.pairs if pair.ran))
        diff_page(called, *traces).save(arguments.output)
    else:
        _show(comparison, arguments, session, outputs)
    for outcome in filter(None, (comparison.left.outcome, comparison.right.outcome)):
        # The report has told of a crash. A limit is an error too.
        cut_short(outcome)
    return 0


def _form(arguments: argparse.Namespace) -> str:
    path: Path | None = arguments.output
    form = arguments.form or (_FORMS.get(path.suffix.lower()) if path else "text")
    if form is None:
        raise UsageError(
            f"cannot tell what to write to {path}", "End its name in .html, .json, .md or .txt."
        )
    return form


def _for_page(
    session: Session, traces: list[Trace], request: Request
) -> tuple[SideFold, Recording]:
    from tracer.cli.view import page_trace
    from tracer.render.page.window import SHORTEN, Window

    traces.append(trace := page_trace(session, request, Window(), SHORTEN))
    return trace.feed(SideFold(trace.processes)), trace.recording


def _selected(functions: tuple[_Named, ...], globs: list[str] | None) -> tuple[_Named, ...]:
    for glob in globs or ():
        if not any(matches(function.name, [glob]) for function in functions):
            raise UsageError(
                f"neither side has a frame for {glob!r}", "Leave out --function to list them."
            )
    return tuple(each for each in functions if not globs or matches(each.name, globs))


def _show(
    result: Comparison | Overview,
    arguments: argparse.Namespace,
    session: Session,
    outputs: list[Output],
) -> None:
    form = _form(arguments)
    extent: Extent = arguments.extent or ("full" if arguments.function else "fitting")
    advice = "To keep such calls, build with `--keep-calls`."
    if arguments.keep_calls:
        advice = "To keep such a call, use its result, and give it an argument that is `volatile`."
    if form == "json":
        report = json.dumps(json_of(result, extent))
    elif form == "markdown":
        report = markdown_of(result, extent, advice)
    else:
        report = text_of(result, extent, Terminal() if outputs else session.terminal, advice)
        if is_abridged(result, extent):
            report += "\n\n--summary gives the whole table"
            detail = ", --function NAME one function in detail,\nand --full every one"
            report += f"{detail * isinstance(result, Comparison)}."
    if outputs:
        outputs[0].write(f"{report}\n".encode())
    else:
        print(report)
