"""`tracer view`: write the interactive page."""

import argparse
import os
import tempfile
import webbrowser
from pathlib import Path

from tracer.api.viewing import record, shown_part
from tracer.cli.arguments import add_process, add_target, count
from tracer.cli.messages import tell
from tracer.cli.progress import PROGRESS
from tracer.cli.session import Session, outputs_at, tell_choice, tell_notes
from tracer.file_kinds import PAGE
from tracer.launch import Request
from tracer.render.page.document import Page
from tracer.render.page.pages import run_page
from tracer.render.page.window import ENDLESS, NARROW, Scope, Window
from tracer.trace.trace import Trace

_SLOW = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE.html", help="write it here, and do not open it")
    add("--from", dest="first", type=count, default=0, metavar="STEP", help="start at this step")
    add("--to", dest="last", type=count, default=ENDLESS, metavar="STEP", help="end at this step")
    add("--function", metavar="NAME", help="show one call: the first, or with NAME#3 the third")
    add_process(parser)


def main(arguments: argparse.Namespace) -> int:
    output: Path | None = arguments.output
    window = Window(arguments.first, arguments.last, arguments.function)
    session = Session(arguments, *outputs_at(output, PAGE), tty=True)
    trace = page_trace(session, session.request, window, process=arguments.process)
    page = run_page(trace, window)
    if output:
        page.save(output)
    else:
        _open(page)
    if trace.outcome.reason in ("limit", "error") and page.reaches_end:
        tell(f"{trace.outcome.message}\n{trace.outcome.fix}")
        return trace.outcome.status
    return 0


def page_trace(
    session: Session,
    request: Request,
    window: Window,
    fix: str = NARROW,
    process: str | None = None,
) -> Trace:
    whole = record(request, session.host, window, fix, process is not None)
    tell_notes(whole.recording)
    trace = shown_part(whole, window, fix) if process is None else whole.process(process)
    if process is None:
        tell_choice(whole, trace, can_pick=fix == NARROW)
    if (steps := Scope.of(trace, window, fix).shown) > _SLOW:
        tell(f"working out the stack at each of {steps:,} steps; this takes a while")
    return trace


def _open(page: Page) -> None:
    """The file stays, since the browser reads it after tracer has gone."""
    path = Path(tempfile.mkdtemp(prefix="tracer-"), "page.html")
    page.save(path)
    # A browser that BROWSER names is waited for.
    PROGRESS.stop()
    # With no display, Python would start a text browser, which cannot run the page.
    graphical = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if graphical and webbrowser.open(path.as_uri()):
        tell(f"opened {path}")
    else:
        tell(f"found no browser to open {path}\nOpen it yourself, or choose a file with -o.")
