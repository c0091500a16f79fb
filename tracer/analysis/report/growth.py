"""What has grown since a baseline, and which frame and variable made it grow."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tracer.analysis.report.baseline import Baseline, Entry, key_of
from tracer.analysis.report.figures import Figure, FunctionId, Local, Table
from tracer.errors import UsageError
from tracer.text import parse_size

SMALL_FRAME = 512
"""A new function with a larger frame fails."""


class Tolerance(NamedTuple):
    size: int = 128
    """The default leaves room for the call of a new small function."""
    percent: float = 0

    @classmethod
    def parse(cls, text: str | int) -> "Tolerance":
        """`256`, `1K` or `5%`."""
        if match := re.fullmatch(r"\s*([0-9]{1,6}(?:\.[0-9]{1,6})?)\s*%\s*", str(text)):
            return cls(percent=float(match[1]))
        if (size := parse_size(str(text))) is None:
            raise UsageError(f"{text!r} is not a tolerance", "Give a size such as 256, or 5%.")
        return cls(size)

    def of(self, before: int) -> int:
        return max(self.size, int(before * self.percent / 100))


class Change(NamedTuple):
    """Of one function's peak, or of its frame."""

    figure: Figure
    before: int | None
    """None for a new function."""
    after: int
    has_opened: bool = False
    """Whether it had a bound, and now has none."""

    @property
    def growth(self) -> int:
        return self.after - (self.before or 0)


class Growth(NamedTuple):
    """One cause, with all that it raised past the tolerance."""

    peaks: tuple[Change, ...]
    """The largest growth first."""
    frame: Change | None
    """None if no frame grew enough to explain them: the path is another, or a recursion deeper."""
    times: int = 1
    """How often that frame is on the path of the first peak."""
    variables: tuple[Local, ...] = ()
    """Those of the frame whose sizes it did not have before."""

    @property
    def lead(self) -> Change:
        """The largest growth, and of equal ones a peak."""
        return max((*self.peaks[:1], *filter(None, [self.frame])), key=lambda c: c.growth)


@dataclass(frozen=True)
class Comparison:
    baseline: Baseline
    growths: tuple[Growth, ...]
    """The largest first."""
    shrunk: tuple[Change, ...]
    """The peaks that fell by more than the tolerance, the largest fall first."""
    compared: int
    missing: tuple[FunctionId, ...]
    """Those of the baseline that have no figure now."""

    @property
    def passed(self) -> bool:
        return bool(self.compared) and not self.growths


class _Cause(NamedTuple):
    """Peaks that have the same are told together."""

    function: FunctionId
    is_frame: bool


def compare(baseline: Baseline, table: Table, tolerance: Tolerance) -> Comparison:
    now = Baseline.of(table).entries
    pairs = dict(_paired(now, baseline.entries, set(map(key_of, table.never_ran)), tolerance))
    old = {key: baseline.entries[earlier] for key, earlier in pairs.items()}
    clones = defaultdict(list)
    for figure in table.functions:
        clones[key_of(figure.function)].append(figure)
    frames, peaks = {}, []
    for key, figures in clones.items():
        largest = max(figures, key=lambda figure: figure.frame)
        frames[key] = Change(largest, old[key].frame if key in old else None, largest.frame)
        deepest = max(figures, key=lambda figure: (figure.is_open, figure.peak or 0))
        if key in old and old[key].peak is not None and deepest.peak is not None:
            has_opened = deepest.is_open and not old[key].is_open
            peaks.append(Change(deepest, old[key].peak, deepest.peak, has_opened))
    peaks.sort(key=lambda peak: (-peak.growth, not peak.figure.public, peak.figure.function))
    raised: dict[_Cause, list[Change]] = {
        _Cause(key, True): [] for key, frame in frames.items() if _fails(frame, tolerance)
    }
    for peak in (peak for peak in peaks if _fails(peak, tolerance)):
        raised.setdefault(_cause(peak, frames), []).append(peak)
    growths = [
        _growth(changes, frames[key], old.get(key)) if is_frame else Growth(tuple(changes), None)
        for (key, is_frame), changes in raised.items()
    ]
    growths.sort(key=lambda each: (-each.lead.growth, each.lead.figure.function))
    shrunk = (p for p in reversed(peaks) if -p.growth > tolerance.of(p.before or 0))
    missing = sorted(baseline.entries.keys() - set(pairs.values()))
    return Comparison(baseline, tuple(growths), tuple(shrunk), len(pairs), tuple(missing))


def _paired(
    now: Mapping[FunctionId, Entry],
    before: Mapping[FunctionId, Entry],
    never_ran: set[FunctionId],
    tolerance: Tolerance,
) -> Iterator[tuple[FunctionId, FunctionId]]:
    """A function that moved is known by its name, and a large one that was renamed by its frame."""
    yield from ((key, key) for key in now if key in before)
    by_name, by_file = defaultdict(list), defaultdict(list)
    for key in sorted(before.keys() - now.keys() - never_ran):
        by_name[key.name].append(key)
        by_file[key.file].append(key)
    names, taken = {key.name for key in now}, set()
    for key in sorted(now.keys() - before.keys()):
        frame = now[key].frame
        renamed = (
            each
            for each in (by_file[key.file] if frame > SMALL_FRAME else ())
            if each.name not in names and abs(before[each].frame - frame) <= tolerance.size
        )
        if found := [each for each in by_name[key.name] or renamed if each not in taken]:
            nearest = min(found, key=lambda each: abs(before[each].frame - frame))
            taken.add(nearest)
            yield key, nearest


def _fails(change: Change, tolerance: Tolerance) -> bool:
    if change.before is None:
        return change.after > max(SMALL_FRAME, tolerance.size)
    return change.has_opened or change.growth > tolerance.of(change.before)


def _turns(peak: Change) -> Counter[FunctionId]:
    turns = Counter[FunctionId]()
    for step in peak.figure.path:
        turns[key_of(step.function)] += step.times * bool(step.user and step.share)
    return turns


def _cause(peak: Change, frames: Mapping[FunctionId, Change]) -> _Cause:
    """The frame on its path that grew most, or failing that the path's largest row."""
    if peak.has_opened:
        return _Cause(FunctionId(""), False)
    parts = {key: frames[key].growth * n for key, n in _turns(peak).items() if key in frames}
    # A peak may grow by less than the frame that now sets it, but not by far more than all of them.
    if 2 * sum(part for part in parts.values() if part > 0) >= peak.growth:
        return _Cause(max(parts, key=parts.__getitem__), True)
    widest = max(peak.figure.path, key=lambda step: step.share * step.times, default=peak.figure)
    return _Cause(widest.function, False)


def _growth(peaks: list[Change], frame: Change, old: Entry | None) -> Growth:
    known, new = Counter(old.variables if old else ()), []
    for local in frame.figure.variables:
        known[local.size] -= 1
        if known[local.size] < 0:
            new.append(local)
    # An array of run-time size may have grown with no change to the code.
    variables = new or [local for local in frame.figure.variables if not local.size]
    times = _turns(peaks[0])[key_of(frame.figure.function)] if peaks else 1
    return Growth(tuple(peaks), frame, times, tuple(variables))
