"""The sentences about budgets and baselines that every format shares. Names stand in backticks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from tracer.analysis.report.budget import Reading
from tracer.analysis.report.figures import Figure, FunctionId, Local, Step
from tracer.analysis.usage.paths import LAZY_RESOLVER
from tracer.binary.names import spellings
from tracer.text import abridged, clipped, counted, field

if TYPE_CHECKING:
    from tracer.analysis.report.growth import Change, Growth
    from tracer.analysis.report.limits import Judgement

BIND_NOW = "LD_BIND_NOW=1 leaves that out"

_MOST_STEPS = 10
_MOST_NAMED = 5
_WIDEST_NAME = 100
_BASELINE_STATES = {
    "held": "no peak or frame has grown past the baseline {}",
    "failed": "the stack use has grown past the baseline {}",
    "missing": "there is no baseline {}",
    "written": "wrote the baseline {}",
    "updated": "updated the baseline {}",
    "unjudged": "the runs cannot pass for the baseline {}",
}


def code(text: str) -> str:
    return f"`{text.replace('`', chr(39))}`"


class Names:
    """Gives a function's file too, where two have one name."""

    def __init__(self, functions: Iterable[FunctionId] = ()) -> None:
        self._counts = Counter(function.name for function in set(functions))

    @classmethod
    def of(cls, judgement: "Judgement") -> "Names":
        table = judgement.table
        return cls([*(f.function for f in (*table.functions, *table.roots)), *table.never_ran])

    def plain(self, function: FunctionId, width: int = _WIDEST_NAME) -> str:
        is_shared = self._counts[function.name] > 1 and function.file
        return abridged(function.name, width) + (f" ({function.file})" if is_shared else "")

    def __call__(self, function: FunctionId) -> str:
        return code(self.plain(function))


def _short(name: str) -> str:
    return abridged(name, _WIDEST_NAME)


def some(words: Sequence[str], most: int = _MOST_NAMED) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" * (len(words) > most))


def peak_words(figure: Figure) -> str:
    return "" if figure.peak is None else f"{'≥ ' * figure.is_open}{figure.peak:,}"


def path_words(path: Sequence[Step], everything: bool = False) -> str:
    """`main 16 → walk 9×48 → printf 1,472`. A long one keeps its ends and its largest rows."""
    kept = range(len(path)) if everything else _largest(path)
    parts: list[str] = []
    for is_kept, rows in groupby(enumerate(path), lambda row: row[0] in kept):
        steps = [step for _, step in rows]
        hidden = sum(step.share * step.times for step in steps)
        parts += map(_step_words, steps) if is_kept else [f"… {hidden:,}"]
    return " → ".join(parts)


def _largest(path: Sequence[Step]) -> set[int]:
    by_size = sorted(range(len(path)), key=lambda n: -path[n].share * path[n].times)
    return {0, len(path) - 1, *by_size[:_MOST_STEPS]}


def _step_words(step: Step) -> str:
    turns = f"{step.times:,}×" if step.times > 1 else ""
    # A C++ function goes without its result, template arguments and parameters.
    name = spellings(step.function.name)[-1] if "(" in step.function.name else step.function.name
    return name + (f" {turns}{step.share:,}" if step.share else "")


def whereabouts(figure: Figure) -> Iterator[str]:
    """The path and the test that reached a peak."""
    if len(figure.path) > 1 or any(step.times > 1 for step in figure.path):
        yield f"path: {code(path_words(figure.path))}"
    if figure.test:
        yield f"test: {code(clipped(figure.test, 200))}"
    if has_lazy_binding(figure):
        yield f"the loader binds a function on its first call; {BIND_NOW}"


def has_lazy_binding(figure: Figure) -> bool:
    return any(step.function.name == LAZY_RESOLVER for step in figure.path)


def reading_words(reading: Reading, names: Names) -> str:
    figure, budget, used = reading.figure, reading.budget, reading.used
    if figure is None or used is None:
        subject = code(budget.function) if budget.function else "user code"
        lack = "has no figure" if figure else "never ran"
        return f"{subject} {lack}, so its budget of {budget.limit:,} bytes is untested"
    subject = figure.thread or names(figure.function)
    if reading.is_open:
        least = f"needs at least {used:,} bytes and has no bound"
        return f"{subject} {least}, so it fails its budget of {budget.limit:,}"
    margin = "within" if reading.passed else f"{used - budget.limit:,} over"
    amount = f"{used:,} bytes, {margin} its budget of {budget.limit:,}"
    if budget.is_frame:
        peak = f"; its peak is {peak_words(figure)}" if figure.peak is not None else ""
        return f"{subject} has a frame of {amount}{peak}"
    return f"{subject} {'has a peak of' if budget.function else 'uses'} {amount}"


def baseline_words(judgement: "Judgement") -> str:
    file = code(str(judgement.limits.baseline))
    if (
        judgement.baseline == "failed"
        and judgement.comparison
        and not judgement.comparison.compared
    ):
        return f"none of these functions is in the baseline {file}"
    return _BASELINE_STATES[judgement.baseline or "missing"].format(file)


def build_words(judgement: "Judgement") -> Iterator[str]:
    """What may explain every growth."""
    if not judgement.comparison or not judgement.comparison.growths:
        return
    for key, noun in ("compiler", "compiler"), ("arch", "target"):
        was, now = getattr(judgement.comparison.baseline, key), field(getattr(judgement.table, key))
        if was != now:
            yield f"the {noun} differs: it was {code(was or '?')}, and is {code(now or '?')}"


def growth_words(growth: "Growth", names: Names) -> Iterator[str]:
    """The largest growth, then the frame that caused it, then the variable, then the rest."""
    lead, frame = growth.lead, growth.frame
    if lead is not frame:
        yield f"the peak of {names(lead.figure.function)} {_change_words(lead)}"
    if frame:
        turns = f", and is on that path {growth.times:,} times" if growth.times > 1 else ""
        place = f" at {code(place_of(frame.figure))}" if frame.figure.function.file else ""
        change = f"{_change_words(frame)}{turns * (lead is not frame)}"
        yield f"the frame of {code(_short(frame.figure.name))}{place} {change}"
    elif not lead.has_opened:
        yield "no frame on its path grew by that much: the path is new, or a recursion is deeper"
    if growth.variables:
        yield f"new or larger in it: {some(list(map(variable_words, growth.variables)))}"
    yield from whereabouts(growth.peaks[0].figure) if growth.peaks else ()
    if others := [peak for peak in growth.peaks if peak is not lead]:
        others.sort(key=lambda peak: not peak.figure.public)
        yield f"peaks that grew with it: {_changes_words(others, names)}"


def remarks(judgement: "Judgement", names: Names) -> Iterator[str]:
    """What differs from the baseline and fails nothing."""
    if not (comparison := judgement.comparison):
        return
    if shrunk := comparison.shrunk:
        yield f"{counted(len(shrunk), 'peak')} shrank: {_changes_words(shrunk, names)}"
    if comparison.missing and judgement.baseline != "updated":
        missing = [code(function.name) for function in comparison.missing]
        yield f"no figure now for {len(missing):,} in the baseline: {some(missing)}"


def _changes_words(changes: "Sequence[Change]", names: Names) -> str:
    return some([f"{names(each.figure.function)} {each.growth:+,}" for each in changes])


def variable_words(local: Local) -> str:
    owner = f" of the inlined {code(_short(local.inlined_from))}" if local.inlined_from else ""
    is_plain = not local.size or f"[{local.size}]" in local.declaration
    return f"{code(local.declaration)}{'' if is_plain else f' ({local.size:,} bytes)'}{owner}"


def place_of(figure: Figure) -> str:
    return ":".join(map(str, filter(None, (figure.function.file, figure.line))))


def _change_words(change: "Change") -> str:
    if change.has_opened:
        return (
            f"had a bound of {change.before:,} bytes, and now has none: at least {change.after:,}"
        )
    if change.before is None:
        return f"is new, with {change.after:,} bytes"
    return f"grew by {change.growth:,} bytes, from {change.before:,} to {change.after:,}"
