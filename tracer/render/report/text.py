"""Figures, budgets and a baseline, for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from sys import maxsize
from typing import TYPE_CHECKING

from tracer.analysis.report.budget import Reading
from tracer.analysis.report.figures import Figure
from tracer.render.report import words
from tracer.render.report.words import Names
from tracer.render.terminal import Terminal
from tracer.text import clipped, counted, printable

if TYPE_CHECKING:
    from tracer.analysis.report.limits import Judgement

_MOST_FAILURES = 12
_WIDEST_NAME = 48
_WIDEST_TEST = 60


def figure_lines(
    title: str, figures: Sequence[Figure], names: Names, terminal: Terminal, most: int | None
) -> Iterator[str]:
    """A table of measured functions, each with its path below it."""
    shown = figures[:most]
    labels = [printable(names.plain(f.function, _WIDEST_NAME if most else maxsize)) for f in shown]
    width = min(max(map(len, [title, *labels])), _WIDEST_NAME)
    yield terminal.paint(f"{title:{width}} {'peak':>9} {'frame':>8} {'calls':>11}  test", "bold")
    for label, figure in zip(labels, shown, strict=True):
        test = printable(clipped(figure.test, _WIDEST_TEST) if most else figure.test)
        numbers = f"{words.peak_words(figure):>9} {figure.frame:8,} {figure.calls:11,}"
        yield f"{label:{width}} {numbers}  {test}"
        if figure.peak != figure.frame:
            yield terminal.paint(f"    {printable(words.path_words(figure.path, not most))}", "dim")
    if hidden := len(figures) - len(shown):
        yield f"… and {hidden:,} more with no higher peak; --all lists them"


def reading_lines(
    readings: Sequence[Reading], names: Names, terminal: Terminal, everything: bool = False
) -> Iterator[str]:
    """What a glob passes is told by its largest."""
    for _, group in groupby(readings, lambda reading: reading.budget):
        same = list(group)
        failed, passed = ([r for r in same if r.passed == state] for state in (False, True))
        for number, reading in enumerate(failed):
            yield _marked(False, words.reading_words(reading, names), terminal)
            is_explained = everything or number < _MOST_FAILURES
            if reading.figure and not reading.budget.is_frame and is_explained:
                yield from map(_indented, words.whereabouts(reading.figure))
        for reading in passed if everything else passed[:1]:
            yield _marked(True, words.reading_words(reading, names), terminal)
        if len(passed) > 1 and not everything:
            yield _indented(f"{counted(len(passed) - 1, 'other')} within that budget too")


def judgement_lines(
    judgement: "Judgement", accept: str, terminal: Terminal, everything: bool = False
) -> Iterator[str]:
    """`accept` is the command that writes the baseline."""
    names = Names.of(judgement)
    yield from reading_lines(judgement.readings, names, terminal, everything)
    if judgement.baseline is None:
        return
    passed = judgement.baseline in ("held", "written", "updated")
    growths = judgement.comparison.growths if judgement.comparison else ()
    yield _marked(passed, words.baseline_words(judgement) + ":" * bool(growths), terminal)
    yield from (terminal.paint(_indented(w), "yellow") for w in words.build_words(judgement))
    for growth in growths if everything else growths[:_MOST_FAILURES]:
        first, *rest = words.growth_words(growth, names)
        yield terminal.paint(_indented(first), "bold")
        yield from (_indented(f"  {line}") for line in rest)
    if len(growths) > _MOST_FAILURES and not everything:
        yield _indented(f"… and {len(growths) - _MOST_FAILURES:,} smaller; --all lists them")
    yield from map(_indented, words.remarks(judgement, names))
    if judgement.baseline in ("failed", "missing"):
        yield f"To accept it: {printable(accept)}"
    elif judgement.baseline == "held" and judgement.comparison and judgement.comparison.shrunk:
        yield f"To keep the gain: {printable(accept)}"


def _marked(passed: bool, text: str, terminal: Terminal) -> str:
    word = terminal.paint("ok  ", "green") if passed else terminal.paint("FAIL", "red")
    return f"{word} {printable(text)}"


def _indented(text: str) -> str:
    return f"     {printable(text)}"
