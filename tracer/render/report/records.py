"""Figures, budgets and a baseline for other programs: JSON and SARIF."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tracer.analysis.report.budget import Reading
from tracer.analysis.report.figures import Figure
from tracer.render.report import words
from tracer.render.report.words import Names

if TYPE_CHECKING:
    from tracer.analysis.report.growth import Change
    from tracer.analysis.report.limits import Judgement

Json = dict[str, Any]


def path_json(figure: Figure) -> Json:
    """A recursion is listed once, and a library call as one row."""
    return {
        "path": [step.function.name for step in figure.path],
        "shares": [step.share for step in figure.path],
        "repeats": [step.times for step in figure.path],
    }


def budgets_json(readings: Sequence[Reading]) -> list[Json]:
    return [
        {"function": reading.budget.function, "limit": reading.budget.limit}
        | {"used": reading.used, "passed": reading.passed}
        | {"of": "frame" if reading.budget.is_frame else "peak"}
        | {"name": reading.figure and reading.figure.name}
        for reading in readings
    ]


def baseline_json(judgement: "Judgement") -> Json | None:
    if judgement.baseline is None:
        return None
    comparison = judgement.comparison
    growths = [
        {"peaks": list(map(_change_json, growth.peaks))}
        | {"frame": growth.frame and _change_json(growth.frame)}
        | {"variables": [local._asdict() for local in growth.variables]}
        for growth in (comparison.growths if comparison else ())
    ]
    return {
        "file": str(judgement.limits.baseline),
        "status": judgement.baseline,
        "growths": growths,
        "shrunk": list(map(_change_json, comparison.shrunk if comparison else ())),
        "missing": [function.name for function in (comparison.missing if comparison else ())],
    }


def _change_json(change: "Change") -> Json:
    name, file = change.figure.function
    return {"name": name, "file": file or None, "before": change.before, "after": change.after}


def failures(judgement: "Judgement") -> Iterator[tuple[str, str, Figure | None]]:
    """Each as SARIF has it: a rule, a message and the function to point at."""
    names = Names.of(judgement)
    for reading in (reading for reading in judgement.readings if not reading.passed):
        figure = reading.figure
        where = words.whereabouts(figure) if figure and not reading.budget.is_frame else ()
        yield "stack-budget", "; ".join([words.reading_words(reading, names), *where]), figure
    if judgement.baseline in ("failed", "missing"):
        growths = judgement.comparison.growths if judgement.comparison else ()
        for growth in growths:
            text = "; ".join(words.growth_words(growth, names))
            yield "stack-growth", text, (growth.frame or growth.lead).figure
        if not growths:
            yield "stack-growth", words.baseline_words(judgement), None
