"""Which part of a run a page shows, and the limit on its size."""

from dataclasses import dataclass

import numpy as np

from tracer.analysis.calls import CallFinder
from tracer.errors import TracerError, UsageError
from tracer.record.events import Batch, Kind
from tracer.trace.program import Program
from tracer.trace.trace import Trace

MOST_STEPS = 2_000_000
"""Instructions of user code on one page."""
ENDLESS = 1 << 62

NARROW = "Show part of the run with --from STEP and --to STEP, or one call with --function NAME."
SHORTEN = "Compare a shorter run: a smaller input, --entry or --max-steps."


@dataclass(frozen=True)
class Window:
    """A range of steps, or one call within it: `function` is a name, or `name#3` for the third."""

    first: int = 0
    last: int = ENDLESS
    function: str | None = None


class TooLong(TracerError):
    """The run does not fit on a page."""


class Scope:
    """A fold that finds a window's steps, and gives up as soon as they prove too many."""

    def __init__(self, program: Program, window: Window, fix: str = NARROW) -> None:
        if window.first > window.last:
            raise UsageError("--from comes after --to", "Both are numbers of steps.")
        self.first, self.last = min(window.first, ENDLESS), min(window.last, ENDLESS)
        self._fix, self.shown = fix, 0
        name, hash, nth = (window.function or "").rpartition("#")
        numbered = hash and nth.isascii() and nth.isdigit() and len(nth) < 19 and int(nth)
        name, number = (name, int(nth)) if numbered else (window.function or "", 1)
        self._call = f"{name}#{number}"
        self._finder = None
        if window.function is not None:
            self._finder = CallFinder(program, name, number, self.first)

    @classmethod
    def of(cls, trace: Trace, window: Window, fix: str = NARROW) -> "Scope":
        scope = cls(trace.program, window, fix)
        for batch in trace.batches():
            if len(batch) and batch.step[0] > scope.last:
                break
            scope.feed(batch)
        outcome = trace.outcome
        if not scope.shown and outcome.reason in ("limit", "error") and trace.steps < scope.last:
            raise TracerError(f"there is nothing to show: {outcome.message}", outcome.fix)
        scope._require_steps(trace.steps)
        return scope

    def feed(self, batch: Batch) -> None:
        kinds, steps = np.asarray(batch.kind), np.asarray(batch.step)
        last = self.last
        if finder := self._finder:
            finder.feed(batch)
            if not finder.found:
                return
            self.first, last = finder.found.first, min(finder.found.last or last, last)
            self.last = last if finder.is_complete else self.last
        within = (self.first <= steps) & (steps <= last)
        self.shown += int(np.count_nonzero((kinds == Kind.STEP) & within))
        if self.shown > MOST_STEPS:
            cause = f"a page holds {MOST_STEPS:,} instructions of your code, and this has more"
            raise TooLong(cause, self._fix)

    def _require_steps(self, steps: int) -> None:
        if (finder := self._finder) and not finder.found:
            cause = f"there is no call {self._call} of a function of yours"
            fix = f"The last is #{finder.seen}." if finder.seen else "`tracer frames` lists them."
            raise TracerError(cause, fix)
        if not self.shown and (self.first or self.last < ENDLESS):
            fix = f"The run has {steps:,} steps, and the loader takes the first of them."
            raise TracerError("none of your code runs in those steps", fix)
        if not self.shown:
            raise TracerError("none of your code ran", "Name some functions with --user.")
