"""The report on a suite, in each format."""

import textwrap
from collections.abc import Iterator
from typing import Any

from tracer.analysis.report.store import Record
from tracer.analysis.report.suite import Report
from tracer.render.check.finding import RULES, Cycle, Finding, Location, Note
from tracer.render.report import records, words
from tracer.render.report.comment import comment
from tracer.render.report.sarif import judgement_log
from tracer.render.report.text import figure_lines, judgement_lines
from tracer.render.report.words import Names, code
from tracer.render.terminal import Terminal
from tracer.render.verdict import verdict_json
from tracer.text import clipped, counted, printable

_MOST_PUBLIC, _MOST_OTHERS, _MOST_NAMED, _MOST_CALLS = 40, 10, 40, 6


def report_lines(
    report: Report, accept: str, terminal: Terminal, everything: bool = False
) -> Iterator[str]:
    """What fails comes last, where a log is read first."""
    names, merged = Names.of(report.judgement), report.merged
    yield from (printable(f"{sentence}.") for sentence in _about_runs(report))
    public = [figure for figure in report.functions if figure.public]
    others = [figure for figure in report.functions if not figure.public]
    for title, figures, most in (
        ("public function", public, _MOST_PUBLIC),
        ("other function", others, _MOST_OTHERS) if public else ("function", others, _MOST_PUBLIC),
    ):
        if figures:
            yield ""
            yield from figure_lines(title, figures, names, terminal, None if everything else most)
    if lazy := sum(map(words.has_lazy_binding, report.functions)):
        yield ""
        yield f"Lazy binding by the loader sets {counted(lazy, 'peak')}; {words.BIND_NOW}."
    if threads := [f"{names.plain(t.function)} {t.peak:,}" for t in merged.threads]:
        yield from _listed(
            "The deepest threads, by start function:", threads, terminal, everything, 5
        )
    if unrun := list(map(names.plain, report.never_ran)):
        heading = f"{_about_coverage(report)}; no figure covers:"
        yield from _listed(heading, unrun, terminal, everything, _MOST_NAMED)
    if failures := list(failure_lines(report, accept, terminal, everything)):
        yield from ("", *failures)


def failure_lines(
    report: Report, accept: str, terminal: Terminal, everything: bool = False
) -> Iterator[str]:
    for record in report.merged.findings:
        finding, error = _finding(record), terminal.paint("error:", "red")
        place, message = map(printable, (str(finding.location), finding.message))
        yield f"{place}: {error} {message} [{finding.rule}]"
        calls = [frame.function for cycle in finding.calls for frame in cycle.frames]
        yield printable(f"  in {', from '.join(calls[:_MOST_CALLS])}; {finding.notes[0].text}")
    if checked := sum(run.checked for run in report.runs):
        found = counted(len(report.merged.findings), "finding")
        yield f"{found} in {counted(checked, 'checked run')}."
    yield from judgement_lines(report.judgement, accept, terminal, everything)


def report_markdown(report: Report, accept: str) -> str:
    findings = list(map(_finding, report.merged.findings))
    problems = [str(notice) for notice in report.verdict.notices if notice.kind.status]
    problems += [f"{code(str(each.location))}: {each.message} ({each.rule})" for each in findings]
    notes = [*_about_runs(report), *[_about_coverage(report)] * bool(report.never_ran)]
    notes += [str(notice) for notice in report.verdict.notices if not notice.kind.status]
    return comment(report.judgement, accept, problems, notes)


def report_sarif(report: Report) -> dict[str, Any]:
    findings = [each for each in map(_finding, report.merged.findings) if each.rule in RULES]
    return judgement_log(report.judgement, report.verdict, findings)


def report_json(report: Report) -> dict[str, Any]:
    merged = report.merged
    return {
        "programs": [
            {"program": run.program, "arguments": run.arguments, "status": run.status}
            for run in report.runs
        ],
        "dropped": merged.dropped.total(),
        "functions": [
            {"name": f.name, "file": f.function.file or None, "line": f.line, "public": f.public}
            | {"calls": f.calls, "size": f.size, "red_zone": f.red_zone, "peak": f.peak}
            | records.path_json(f)
            | {"test": f.test}
            for f in report.functions
        ],
        "threads": [
            {"start": t.name, "file": t.function.file or None, "peak": t.peak}
            | records.path_json(t)
            | {"test": t.test}
            for t in merged.threads
        ],
        "never_ran": [function.name for function in report.never_ran],
        "budgets": records.budgets_json(report.judgement.readings),
        "baseline": records.baseline_json(report.judgement),
        "findings": merged.findings,
        "verdict": verdict_json(report.verdict),
    }


def _about_runs(report: Report) -> Iterator[str]:
    runs, dropped = report.runs, report.merged.dropped
    programs = counted(len({run.program for run in runs}), "program")
    yield f"{counted(len(runs), 'run')} of {programs}"
    if failed := [f"{code(clipped(r.command, 60))} with {r.status}" for r in runs if r.status]:
        yield f"{len(failed):,} exited with another status than 0: {words.some(sorted(failed))}"
    if dropped:
        rebuilt = words.some(list(map(code, sorted(dropped))))
        yield f"Dropped {counted(dropped.total(), 'run')} of an earlier build of {rebuilt}"


def _about_coverage(report: Report) -> str:
    public = sum(function in report.merged.public for function in report.never_ran)
    some = f", {public:,} of them public" if public else ""
    return f"{counted(len(report.never_ran), 'function')} never ran{some}"


def _listed(
    heading: str, items: list[str], terminal: Terminal, everything: bool, most: int
) -> Iterator[str]:
    text = printable(words.some(items, len(items) if everything else most))
    yield from ("", heading)
    yield from (f"  {line}" for line in textwrap.wrap(text, max(terminal.width - 2, 20)))


def _finding(record: Record) -> Finding:
    kept = {key: value for key, value in record.items() if key not in ("calls", "test")}
    calls = (
        Cycle(tuple(Location(**frame) for frame in cycle["frames"]), cycle["times"])
        for cycle in record["calls"]
    )
    note = Note(
        f"{counted(record['count'], 'time')}, first in {code(clipped(record['test'], 200))}"
    )
    absent: dict[str, Any] = {"source": "", "pc": 0, "instruction": "", "step": 0, "thread": 0}
    return Finding(**kept, **absent, calls=tuple(calls), notes=(note,))
