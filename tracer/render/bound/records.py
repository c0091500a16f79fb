"""Bounds for other programs: JSON, a pull request's comment, and SARIF."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from tracer.analysis.bound.bounds import Root, Row, folded
from tracer.analysis.bound.firmware import Total
from tracer.analysis.bound.places import OpenPlace
from tracer.analysis.bound.report import BoundReport
from tracer.render.bound import words
from tracer.render.report.records import baseline_json, budgets_json
from tracer.render.report.words import code
from tracer.render.verdict import verdict_json

Json = dict[str, Any]

_MOST_PLACES = 10
_RULES = {
    "stack-unbounded": "A place keeps a root from having a bound.",
    "stack-contradicted": "A run went past a bound, or contradicts an assumption.",
}


def bound_json(report: BoundReport) -> Json:
    judgement, place_json = report.judgement, cache(_place_json)
    return {
        "roots": [
            {"name": root.name, "kind": root.kind, "bound": root.bound, "at_least": root.at_least}
            | _path_json(root.path)
            | {"open": list(map(place_json, root.open))}
            | _measured_json(report, root)
            for root in report.roots
        ],
        "functions": [
            {"name": each.name, "size": each.size, "red_zone": each.red_zone}
            | {"bound": each.bound, "at_least": each.at_least}
            for each in report.functions
        ],
        "unreached": sorted(each.label for each in report.bounds.unreached),
        "total": report.total and _total_json(report.total),
        "assumptions": [each.text for each in report.bounds.assumptions],
        "premises": list(words.premises(report.bounds)),
        "contradictions": [
            {"kind": each.kind, "function": each.function, "measured": each.measured}
            | {"assumption": each.assumption and each.assumption.text}
            | {"message": words.contradiction_words(each)}
            for each in report.contradictions
        ],
        "budgets": budgets_json(judgement.readings) if judgement else [],
        "baseline": judgement and baseline_json(judgement),
        "verdict": verdict_json(report.verdict),
    }


def _path_json(path: Sequence[Row]) -> Json:
    rows = folded(path)
    return {
        "path": [row.name for row in rows],
        "shares": [row.share for row in rows],
        "repeats": [row.times for row in rows],
    }


def _place_json(place: OpenPlace) -> Json:
    where = {"file": place.file, "line": place.line, "caller": place.host.label}
    return {"kind": place.kind, "function": place.function} | where | {"assume": place.assume}


def _measured_json(report: BoundReport, root: Root) -> Json:
    if not report.comparison:
        return {}
    untaken = report.comparison.untaken(root)
    path = untaken and {"depth": untaken.depth} | _path_json(untaken.path)
    return {"measured": report.comparison.peak(root), "untaken": path}


def _total_json(total: Total) -> Json:
    return {
        "bound": total.bound,
        "at_least": total.at_least,
        "path": [share.name for share in total.shares],
        "shares": [share.at_least for share in total.shares],
        "stack_size": total.stack and total.stack.size,
        "margin": total.margin,
    }


def bound_markdown(report: BoundReport, accept: str) -> str:
    from tracer.render.report.comment import comment

    assert report.judgement
    groups, total = words.by_assumption(report.roots), report.total
    notes = [
        f"{code(words.where(first))}: {words.place_words(first)} ({code(words.option(first))})"
        for first, *_ in groups[:_MOST_PLACES]
    ]
    notes += [f"{len(groups) - _MOST_PLACES:,} more places are open"] * (len(groups) > _MOST_PLACES)
    if total:
        notes.append(f"with nested handlers: {words.amount_words(total.at_least, total.is_open)}")
        notes += words.total_words(total)
    assumed = [
        *(code(each.text) for each in report.bounds.assumptions),
        *words.premises(report.bounds),
    ]
    notes += [f"assumed: {each}" for each in assumed] + list(map(str, report.notices))
    problems = list(map(words.contradiction_words, report.contradictions))
    return comment(report.judgement, accept, problems, notes)


def bound_sarif(report: BoundReport) -> Json:
    from tracer.render.check.finding import Location
    from tracer.render.report.sarif import judgement_log
    from tracer.render.sarif import location_of, message

    assert report.judgement
    log = judgement_log(report.judgement, report.verdict)
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]

    def add(rule: str, level: str, text: str, location: Location) -> None:
        number = next(n for n, each in enumerate(rules) if each["id"] == rule)
        result = {"ruleId": rule, "ruleIndex": number, "level": level, "message": message(text)}
        run["results"].append(result | {"locations": [location_of(location)]})

    rules += [{"id": rule, "shortDescription": message(text)} for rule, text in _RULES.items()]
    for place in (place for group in words.by_assumption(report.roots) for place in group):
        text = f"{words.place_words(place)}; {code(words.option(place))} closes it"
        add("stack-unbounded", "warning", text, Location(place.host.label, place.file, place.line))
    figures = {figure.name: figure for figure in report.judgement.table.functions}
    for found in report.contradictions:
        figure = figures.get(found.function)
        file, line = (figure.function.file or None, figure.line) if figure else (None, None)
        text = words.contradiction_words(found)
        add("stack-contradicted", "error", text, Location(found.function, file, line))
    return log
