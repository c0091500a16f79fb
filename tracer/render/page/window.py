"""Which part of a run a page shows, and the limit on its size."""

from dataclasses import dataclass

import numpy as np

from tracer.binary.names import spellings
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
        self._program, self._fix, self.shown = program, fix, 0
        name, hash, nth = (window.function or "").rpartition("#")
        numbered = hash and nth.isascii() and nth.isdigit() and len(nth) < 19 and int(nth)
        self._function = name if numbered else window.function
        self._nth, self._calls, self._frame = int(nth) if numbered else 1, 0, 0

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
        if self._function is not None and not self._frame:
            self._find_call(batch, (kinds == Kind.ENTER) & self._holds(steps))
            if not self._frame:
                return
        if self._frame:
            leaves = steps[(kinds == Kind.LEAVE) & (np.asarray(batch.frame) == self._frame)]
            self.last = int(leaves.min(initial=self.last))
        self.shown += int(np.count_nonzero((kinds == Kind.STEP) & self._holds(steps)))
        if self.shown > MOST_STEPS:
            cause = f"a page holds {MOST_STEPS:,} instructions of your code, and this has more"
            raise TooLong(cause, self._fix)

    def _holds(self, steps: np.ndarray) -> np.ndarray:
        return (steps >= self.first) & (steps <= self.last)

    def _find_call(self, batch: Batch, entries: np.ndarray) -> None:
        functions = enumerate(self._program.functions)
        wanted = [n for n, f in functions if f.user and self._function in spellings(f.name)]
        rows = np.flatnonzero(entries & np.isin(np.asarray(batch.old), wanted))
        if self._calls + len(rows) >= self._nth:
            row = int(rows[self._nth - self._calls - 1])
            self._frame, self.first = batch.frame[row], batch.step[row]
        self._calls += len(rows)

    def _require_steps(self, steps: int) -> None:
        if self._function is not None and not self._frame:
            cause = f"there is no call {self._function}#{self._nth} of a function of yours"
            fix = f"The last is #{self._calls}." if self._calls else "`tracer frames` lists them."
            raise TracerError(cause, fix)
        if not self.shown and (self.first or self.last < ENDLESS):
            fix = f"The run has {steps:,} steps, and the loader takes the first of them."
            raise TracerError("none of your code runs in those steps", fix)
        if not self.shown:
            raise TracerError("none of your code ran", "Name some functions with --user.")
