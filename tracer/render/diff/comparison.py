"""Two runs compared, with the words for what became of each function and variable."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tracer.analysis.diff.compare import Pair, pair_functions
from tracer.analysis.diff.model import CalledFunction, FunctionMatch, Home, Place, VariableDiff
from tracer.analysis.diff.side import Side
from tracer.analysis.diff.sizes import SizeChange
from tracer.linux.world import Outcome
from tracer.record.events import Detail
from tracer.render.diff.labels import Names, labels_of, listed
from tracer.render.diff.notes import NOTHING_RAN, cautions, ending_difference, output_differences
from tracer.render.diff.overview import Overview, sizes_json
from tracer.render.diff.reasons import causes, reasons, size_change
from tracer.render.names import layout_json
from tracer.render.spelling import format_value
from tracer.trace.program import Program
from tracer.trace.trace import Trace

_MOST_NAMED = 3
_ABSENCES = {
    "inlined": "inlined into {hosts}",
    "inlined_and_folded": "inlined, then folded away",
    "inlined_and_idle": "inlined; no call ran",
    "untold": "inlined or folded away",
    "folded": "calls folded away",
    "no_code": "folded away; no code left",
    "merged": "merged with {twin}",
    "idle": "compiled, but not called",
    "nameless": "no name to match",
    "missing": "no such function",
}


class FunctionDiff(FunctionMatch):
    @property
    def summary(self) -> str:
        """What happened to it; if a side did not call it, what became of it there."""
        if not (self.left or self.right):
            return "the same code"
        if not (self.left and self.right):
            words = _ABSENCES[self.absence or "missing"]
            return words.format(hosts=listed(self.hosts), twin=self.twin)
        old, new = self.left.layout, self.right.layout
        if self.status == "same":
            return f"the same {new.size:,} bytes"
        why = ", ".join(reasons(old, new)) or "its variables or arguments moved"
        return f"{size_change(old, new)}: {why}"

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "file": self.file or None,
            "status": self.status,
            "ran": self.ran,
            "summary": self.summary,
            "left": _calls_json(self.left),
            "right": _calls_json(self.right),
            "hosts": list(self.hosts),
            "variables": list(map(_variable_json, self.variables)),
        }


@dataclass(frozen=True)
class Build:
    """One side as a whole. All that only a run can tell is None if nothing ran."""

    label: str
    """What sets it apart from the other: `-O1`, `clang`, `old.c`."""
    peak: int | None
    calls: int | None
    writes: int | None
    """Like `calls`, those of user functions."""
    outcome: Outcome | None
    program: Program = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        header = self.program.header
        return {
            "label": self.label,
            "arch": header.arch.name,
            "compiler": header.compiler,
            "flags": list(header.flags),
            "peak": self.peak,
            "calls": self.calls,
            "writes": self.writes,
            "status": self.outcome and self.outcome.status,
        }


@dataclass(frozen=True)
class Comparison:
    left: Build
    right: Build
    pairs: tuple[Pair, ...]
    outputs_differ: bool
    """In stdout, stderr or the exit status."""
    notes: tuple[str, ...]
    """Sentences. What they quote of the program stands in backticks."""

    @property
    def ran(self) -> bool:
        return self.left.outcome is not None

    @cached_property
    def functions(self) -> tuple[FunctionDiff, ...]:
        """In the order of their first calls, and then those that never ran."""
        return tuple(map(self._compared, self.pairs))

    @cached_property
    def overview(self) -> Overview:
        changes = {pair.sizes(): pair for pair in self.pairs if not pair.has_same_code}

        def why(change: SizeChange) -> list[str]:
            function = changes[change].match()
            old, new = function.left, function.right
            return causes(old.layout, new.layout) if old and new else []

        left, right = self.left, self.right
        peaks = None if left.peak is None or right.peak is None else (left.peak, right.peak)
        labels, others = (left.label, right.label), len(self.pairs) - len(changes)
        return Overview(labels, tuple(changes), peaks, self.notes, why, others)

    def __getitem__(self, name: str) -> FunctionDiff:
        for pair in self.pairs:
            if pair.name == name:
                return self._compared(pair)
        raise KeyError(name)

    def to_json(self) -> dict[str, Any]:
        return {
            "left": self.left.to_json(),
            "right": self.right.to_json(),
            "ran": self.ran,
            "outputs_differ": self.outputs_differ,
            "notes": list(self.notes),
            "functions": [
                function.to_json() | {"program": pair.program} | sizes_json(self._sizes(pair))
                for pair, function in zip(self.pairs, self.functions, strict=True)
            ],
        }

    def _compared(self, pair: Pair) -> FunctionDiff:
        """Beside a run, a library's many idle and unchanged functions are not worth laying out."""
        if self.ran and pair.has_same_code:
            return FunctionDiff(pair.name, pair.file, "same", None, None, ())
        return FunctionDiff(**vars(pair.match()))

    def _sizes(self, pair: Pair) -> SizeChange:
        is_skipped = self.ran and pair.has_same_code
        return SizeChange(pair.name, pair.file, None, None) if is_skipped else pair.sizes()


def compare(left: Trace, right: Trace) -> Comparison:
    for trace in left, right:
        trace.require(Detail.WRITES, "a comparison")
    return compare_sides(Side.of(left), Side.of(right))


def compare_sides(left: Side, right: Side, names: Names | None = None) -> Comparison:
    """By default, the targets go by their programs' names."""
    if not (left.run and right.run):
        left, right = left.without_run(), right.without_run()
    headers = left.program.header, right.program.header
    labels = labels_of(*headers, names or Names(headers[0].program, headers[1].program))
    differences: list[str] = []
    if left.run and right.run:
        differences += output_differences(left.run.output, right.run.output, labels)
        differences += ending_difference(left.run.outcome, right.run.outcome, labels)
    return Comparison(
        left=_build(left, labels[0]),
        right=_build(right, labels[1]),
        pairs=tuple(pair_functions(left, right)),
        outputs_differ=bool(differences),
        notes=(*(differences if left.run else [NOTHING_RAN]), *cautions(left, right, labels)),
    )


def home_text(home: Home) -> str:
    """`[ebp-4]`, `eax`, `always 8`."""
    if home.fate in ("gone", "computed"):
        return home.fate
    own = [place for place in home.places if place.fate == home.fate]
    texts = list(dict.fromkeys(map(_place_text, own)))
    if home.fate != "constant":
        split = "" if any(place.whole for place in own) else "split: "
        return split + _some(list(dict.fromkeys([*texts, *home.registers])))
    values = f"constant {_some(texts)}" if all(texts) else "constant"
    if len(own) < len(home.places):
        return f"{values}, or computed"
    if len(texts) > 1 or not texts[0]:
        return values
    # A loop's counter may be described only before the loop, where it is 0.
    return f"always {texts[0]}" if all(p.throughout for p in own) else f"{values} in places"


def _place_text(place: Place) -> str:
    if place.fate == "constant":
        return "" if place.value is None else format_value(place.type, place.value, limit=16)
    if place.fate == "stack" and place.type and not place.type.size:
        return "sized at run time" if place.type.plain.kind == "array" else "empty"
    return place.name or "on the stack"


def _some(texts: list[str]) -> str:
    return ", ".join(texts[:_MOST_NAMED] + ["…"] * (len(texts) > _MOST_NAMED))


def _build(side: Side, label: str) -> Build:
    if side.run is None:
        return Build(label, None, None, None, None, side.program)
    tallies = [p.layouts.tally(f) for p in side.programs for f in p.layouts.called()]
    calls, writes = sum(each.calls for each in tallies), sum(each.writes for each in tallies)
    return Build(label, side.run.peak, calls, writes, side.run.outcome, side.program)


def _variable_json(variable: VariableDiff) -> dict[str, Any]:
    left, right = variable.fates
    homes = ("left", variable.left), ("right", variable.right)
    places = {f"{side}_place": home_text(home) if home else None for side, home in homes}
    return {"name": variable.name, "left": left, "right": right, **places}


def _calls_json(calls: CalledFunction | None) -> dict[str, Any] | None:
    if calls is None:
        return None
    largest, *others = (layout_json(each) | {"writes": each.writes} for each in calls.layouts)
    return largest | {"inlined": list(calls.inlined), "other_copies": others}
