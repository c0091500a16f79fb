"""Which part of a run is listed."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracer.analysis._selection import Picker
from tracer.binary.names import spellings
from tracer.errors import UsageError
from tracer.record.events import Batch, Detail
from tracer.record.recording import Function
from tracer.targets.target import Syntax
from tracer.trace.trace import Trace

_ENDLESS = 1 << 62


@dataclass(frozen=True)
class Selection:
    detail: Detail = Detail.WRITES
    library: bool = False
    """Unfold library code too."""
    only: tuple[str, ...] = ()
    """Patterns for the functions to unfold; all the others fold."""
    depth: int = _ENDLESS
    """How many levels of calls to unfold."""
    steps: range = range(_ENDLESS)
    limit: int = 0
    """How many events to list before skipping to the end; 0 for all."""
    syntax: Syntax = "att"
    old_values: bool = False

    def unfolds(self, function: Function) -> bool:
        if not self.only:
            return function.user or self.library
        names = spellings(function.name)
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.only)


class Pick(NamedTuple):
    """An event to list. Adjacent writes by one instruction, or by one folded call, are one."""

    row: int
    depth: int
    anchor: int
    """The id of the innermost frame that the listing names."""
    shown: int
    """Whether that frame is unfolded, and so the one that runs."""
    low: int
    high: int


Sifted = tuple[Batch, NDArray[np.uint64]]


def sift(trace: Trace, selection: Selection) -> Iterator[Sifted]:
    """Each batch, with a row of `Pick` fields for each of its selected events."""
    shown = bytes(map(selection.unfolds, trace.program.functions))
    if selection.only and not any(shown):
        raise UsageError(
            f"the run never calls {' or '.join(selection.only)}",
            "`tracer usage` lists the functions that it does call.",
        )
    first, stop = min(selection.steps.start, _ENDLESS), selection.steps.stop
    picker = Picker(trace.program, shown, min(selection.depth, _ENDLESS), first, selection.detail)
    for batch in trace.batches():
        picks = np.empty((len(batch), len(Pick._fields)), np.uint64)
        picks = picks[: picker.pick(batch, picks)]
        rows = bisect_right(batch.step, stop - 1)
        yield batch, picks[: bisect_right(picks[:, 0], rows - 1)]
        if rows < len(batch):
            return
