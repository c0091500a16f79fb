"""The page of a run, and the page of two builds."""

from collections import Counter
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from tracer.errors import TracerError
from tracer.record.events import Detail
from tracer.record.executions import Execution
from tracer.render.check.finding import Finding
from tracer.render.diff.comparison import Comparison
from tracer.render.page.document import Page, assemble
from tracer.render.page.marks import ending, findings_of, marks_of
from tracer.render.page.pairs import function_json, stops_of
from tracer.render.page.standard_library import with_templates_folded
from tracer.render.page.tables import Tables
from tracer.render.page.window import MOST_STEPS, SHORTEN, Scope, TooLong, Window
from tracer.text import printable
from tracer.trace.processes import Processes
from tracer.trace.program import Program
from tracer.trace.sharing import shared_recording, without_host_paths
from tracer.trace.trace import Trace

_MOST_EXECUTIONS = 16


class _Scoped(NamedTuple):
    trace: Trace
    folded: Trace
    """With the C++ library's templates as library code."""
    scope: Scope


def run_page(trace: Trace, window: Window) -> Page:
    """It opens with one execution, and holds as many of the run's others as there is room for."""
    main = _scoped(trace, window)
    findings, title = findings_of(main.trace), printable(main.trace.program.header.program)
    whole, first = trace.origin or (trace, 0)
    runs = {first: _run_json(main, findings)}
    room, left_out = MOST_STEPS - main.scope.shown, []
    for index, execution in enumerate(whole.executions):
        if index == first or not execution.catalog.has_user_code:
            continue
        if len(runs) == _MOST_EXECUTIONS:
            left_out.append(index)
            continue
        try:
            other = _scoped(whole.part(index), window)
        except TracerError as error:
            left_out += [index] * isinstance(error, TooLong)
            continue
        if other.scope.shown > room:
            left_out.append(index)
        else:
            runs[index], room = _run_json(other, findings), room - other.scope.shown
    ids = _ids(whole.executions)
    processes = [
        {
            "id": ids[index],
            "name": printable(PurePath(whole.executions[index].program).name),
            "isFirst": index == first,
            "run": runs.get(index),
        }
        for index in sorted([*runs, *left_out], key=lambda n: (whole.executions[n].process, n))
    ]
    return Page(title, assemble("view.js", title, processes), bool(runs[first]["ends"]))


def _scoped(trace: Trace, window: Window) -> _Scoped:
    """A forked process's page begins at the fork."""
    trace, execution = _shared(trace), trace.executions[0]
    if execution.via == "fork" and execution.step < window.last:
        window = replace(window, first=max(window.first, execution.step + 1))
    asks_for_template = (window.function or "").startswith("std::")
    folded = trace if asks_for_template else with_templates_folded(trace)
    return _Scoped(trace, folded, Scope.of(folded, window))


def _run_json(run: _Scoped, findings: list[Finding]) -> dict[str, object]:
    trace = run.trace
    tables, header = Tables(run.folded, run.scope, with_objects=True), trace.program.header
    marks = marks_of(trace, tables.moments, tables.ends, findings)
    subtitle = printable(" ".join(header.flags)) or header.arch.name
    if trace.origin:
        subtitle += f", process {trace.executions[0].process}"
    about = {
        "title": printable(header.program),
        "subtitle": subtitle,
        "marks": sorted(marks, key=lambda mark: mark["moment"]),
        "ends": tables.ends,
    }
    return tables.to_json() | about


def _ids(executions: list[Execution]) -> list[str]:
    """As --process takes them: `2`, or `2.1` for the first of several programs in one process."""
    counts, seen, ids = Counter(each.process for each in executions), Counter[int](), []
    for process in (each.process for each in executions):
        seen[process] += 1
        ids.append(f"{process}.{seen[process]}" if counts[process] > 1 else str(process))
    return ids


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
        "endings": [words(ending(trace, 0)["text"]) for trace in (left, right)],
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
