"""The page of a run, and the page of two builds."""

from tracer.analysis.diff.model import Comparison
from tracer.record.events import Detail
from tracer.render.page.document import Page, assemble
from tracer.render.page.marks import marks_of
from tracer.render.page.pairs import function_json, stops_of
from tracer.render.page.tables import Tables
from tracer.render.page.window import SHORTEN, Scope, Window
from tracer.text import printable
from tracer.trace.trace import Trace


def run_page(trace: Trace, window: Window) -> Page:
    trace.require(Detail.STEPS, "the page")
    tables, header = Tables(trace, Scope.of(trace, window)), trace.program.header
    marks = sorted(marks_of(trace, tables.moments, tables.ends), key=lambda mark: mark["moment"])
    title, subtitle = printable(header.program), printable(" ".join(header.flags))
    about = {"title": title, "subtitle": subtitle or header.arch.name, "marks": marks}
    return Page(title, assemble("view.js", title, tables.to_json() | about), tables.ends)


def diff_page(comparison: Comparison, left: Trace, right: Trace) -> Page:
    for trace in left, right:
        trace.require(Detail.STEPS, "the page")
    tables = [Tables(trace, Scope.of(trace, Window(), SHORTEN)) for trace in (left, right)]
    names = dict.fromkeys(trace.program.header.program for trace in (left, right))
    title = printable(", ".join(names))
    data = {
        "title": title,
        "labels": [printable(build.label) for build in (comparison.left, comparison.right)],
        "notes": [printable(note) for note in comparison.notes],
        "functions": [function_json(function) for function in comparison.functions],
        "stops": stops_of(comparison, *tables),
        "runs": [side.to_json() for side in tables],
    }
    return Page(title, assemble("diff.js", title, data))
