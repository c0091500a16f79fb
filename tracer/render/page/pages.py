"""The page of a run, and the page of two builds."""

from dataclasses import replace

from tracer.record.events import Detail
from tracer.render.diff.comparison import Comparison
from tracer.render.page.document import Page, assemble
from tracer.render.page.marks import marks_of
from tracer.render.page.pairs import function_json, stops_of
from tracer.render.page.tables import Tables
from tracer.render.page.window import SHORTEN, Scope, Window
from tracer.text import printable
from tracer.trace.processes import Processes
from tracer.trace.program import Program
from tracer.trace.sharing import shared_recording, without_host_paths
from tracer.trace.trace import Trace


def run_page(trace: Trace, window: Window) -> Page:
    trace, execution = _shared(trace), trace.executions[0]
    if execution.via == "fork" and execution.step < window.last:
        window = replace(window, first=max(window.first, execution.step + 1))
    tables, header = Tables(trace, Scope.of(trace, window), with_objects=True), trace.program.header
    marks = sorted(marks_of(trace, tables.moments, tables.ends), key=lambda mark: mark["moment"])
    title, subtitle = printable(header.program), printable(" ".join(header.flags))
    subtitle = subtitle or header.arch.name
    if trace.origin:
        subtitle += f", process {trace.executions[0].process}"
    about = {"title": title, "subtitle": subtitle, "marks": marks}
    return Page(title, assemble("view.js", title, tables.to_json() | about), tables.ends)


def diff_page(comparison: Comparison, left: Trace, right: Trace) -> Page:
    left, right = _shared(left), _shared(right)

    def words(text: str) -> str:
        return printable(without_host_paths(right.program, without_host_paths(left.program, text)))

    tables = [Tables(trace, Scope.of(trace, Window(), SHORTEN)) for trace in (left, right)]
    names = dict.fromkeys(trace.program.header.program for trace in (left, right))
    title = printable(", ".join(names))
    data = {
        "title": title,
        "labels": [words(build.label) for build in (comparison.left, comparison.right)],
        "notes": [words(note) for note in comparison.notes],
        "functions": [function_json(function) for function in comparison.functions],
        "stops": stops_of(comparison, *tables),
        "runs": [side.to_json() for side in tables],
    }
    return Page(title, assemble("diff.js", title, data))


def _shared(trace: Trace) -> Trace:
    """The trace as a page may show it: with sources by their names, and no path of the host."""
    trace.require(Detail.STEPS, "the page")
    old = trace.program
    program = Program(old.header, old.catalog, {}, old.inputs)
    recording, processes = (
        shared_recording(program, trace.recording),
        Processes(program, trace.executions),
    )
    shared = Trace(program, recording, trace.history, processes)
    shared.origin = trace.origin
    return shared
