"""The table of what grew and shrank, with which the comparison of a library opens."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracer.analysis.diff.sizes import SizeChange, Sizes
from tracer.render.diff.labels import listed
from tracer.text import counted

MOST_ROWS = 10
"""Of each half of the table, unless all of it is asked for."""

_MOST_REASONS = 2


class Line(NamedTuple):
    """One function's cells. Each change is left empty if there is none."""

    name: str
    frame: str
    frame_change: str
    peak: str
    peak_change: str
    why: str
    """What it quotes of the program stands in backticks."""


class Half(NamedTuple):
    title: str
    lines: list[Line]
    rest: str
    """Words for the functions that were left out."""


@dataclass(frozen=True)
class Overview:
    labels: tuple[str, str]
    changes: tuple[SizeChange, ...]
    peaks: tuple[int, int] | None
    """Those of the two sides as a whole; None if nothing ran."""
    notes: tuple[str, ...] = ()
    reasons: Callable[[SizeChange], Sequence[str]] = field(default=lambda _: (), repr=False)
    """Why a frame changed, the largest cause first."""
    others: int = 0
    """The functions that are not among `changes`, since their code is the same."""

    @property
    def grew(self) -> list[SizeChange]:
        """The largest change first."""
        return sorted((change for change in self.changes if change.growth > 0), key=_order)

    @property
    def shrank(self) -> list[SizeChange]:
        return sorted((change for change in self.changes if change.growth < 0), key=_order)

    def headline(self) -> str:
        grew, shrank, total = len(self.grew), len(self.shrank), len(self.changes) + self.others
        text = f"From {self.labels[0]} to {self.labels[1]}, "
        if grew or shrank:
            text += f"{grew:,} of {counted(total, 'function')} grew and {shrank:,} shrank."
        else:
            text += f"none of {counted(total, 'function')} grew or shrank."
        if self.peaks and (change := self.peaks[1] - self.peaks[0]):
            verb = "grew" if change > 0 else "shrank"
            text += f" The overall peak {verb} from {self.peaks[0]:,} to {self.peaks[1]:,} bytes."
        elif self.peaks:
            text += f" The overall peak stays at {counted(self.peaks[0], 'byte')}."
        return text

    def halves(self, whole: bool) -> Iterator[Half]:
        namesakes = Counter(change.name for change in self.changes)
        for title, changes in ("Grew", self.grew), ("Shrank", self.shrank):
            cut = len(changes) if whole or len(changes) <= MOST_ROWS + 1 else MOST_ROWS
            rest = ""
            if others := changes[cut:]:
                rest = f"and {len(others):,} more, by at most {abs(others[0].growth):,} bytes"
            if changes:
                lines = [self._line(each, namesakes[each.name] > 1) for each in changes[:cut]]
                yield Half(title, lines, rest)

    def closing_notes(self) -> Iterator[str]:
        shown = [change for change in self.changes if change.growth]
        if self.peaks and not all(change.ran for change in shown):
            yield "* It never ran on one side or both, so its frames are read from its code."
        if any(side and side.grows for c in shown for side in (c.left, c.right)):
            yield "A + after a size stands for what the function allocates at run time."
        unmatched = sorted((c for c in self.changes if c.unmatched), key=_largest_first)
        for label, is_left in zip(self.labels, (True, False), strict=True):
            if names := tuple(c.name for c in unmatched if bool(c.left) == is_left):
                yield f"Only {label} has a frame to compare for {listed(names)}."
        yield from self.notes

    def to_json(self) -> dict[str, Any]:
        peaks = self.peaks or (None, None)
        left, right = ({"label": self.labels[n], "peak": peaks[n]} for n in (0, 1))
        unmatched = (change for change in self.changes if change.unmatched)
        functions = [
            {"name": change.name, "file": change.file or None, "ran": change.ran}
            | sizes_json(change)
            for change in (*self.grew, *self.shrank, *unmatched)
        ]
        ran, notes = self.peaks is not None, list(self.notes)
        return {"left": left, "right": right, "ran": ran, "notes": notes, "functions": functions}

    def _line(self, change: SizeChange, has_namesake: bool) -> Line:
        name = change.name + f" ({change.file})" * bool(has_namesake and change.file)
        name += " *" * bool(self.peaks and not change.ran)
        frames = _span(_frame(change.left), _frame(change.right)), _signed(change.frame_growth)
        peaks = (side.peak if side else None for side in (change.left, change.right))
        span = _span(*("" if peak is None else f"{peak:,}" for peak in peaks))
        return Line(name, *frames, span, _signed(change.peak_growth), self._why(change))

    def _why(self, change: SizeChange) -> str:
        if not (change.left and change.right):
            return f"only in {self.labels[bool(change.right)]}"
        if abs(change.peak_growth) > abs(change.frame_growth):
            return f"mostly in `{cause}`" if (cause := change.cause()) != change.name else ""
        return ", ".join(self.reasons(change)[:_MOST_REASONS])


def sizes_json(change: SizeChange) -> dict[str, int | None]:
    sides = ("left", change.left), ("right", change.right)
    frames = {f"{name}_frame": side.frame if side else None for name, side in sides}
    return frames | {f"{name}_peak": side.peak if side else None for name, side in sides}


def _order(change: SizeChange) -> tuple[int, int, str]:
    """Of functions whose peaks moved alike, the one whose own frame did it comes first."""
    return -abs(change.growth), -abs(change.frame_growth), change.name


def _largest_first(change: SizeChange) -> int:
    return -max(side.frame for side in (change.left, change.right) if side)


def _frame(side: Sizes | None) -> str:
    return f"{side.frame:,}{'+' * side.grows}" if side else ""


def _span(left: str, right: str) -> str:
    return left if left == right else f"{left or '-'} → {right or '-'}"


def _signed(change: int) -> str:
    return f"{change:+,}" if change else ""
