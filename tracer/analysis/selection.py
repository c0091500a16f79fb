"""Which part of a run is listed."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracer.analysis._selection import Picker
from tracer.analysis.layout.writes import merged
from tracer.binary.names import is_standard_template
from tracer.code.inlining import inlined_matching, matches
from tracer.errors import UsageError
from tracer.record.events import Batch, Detail, Kind
from tracer.record.executions import Execution
from tracer.record.recording import Function
from tracer.targets.target import Syntax
from tracer.trace.processes import PerExecution
from tracer.trace.program import Program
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
            return self.library or (function.user and not is_standard_template(function.name))
        return matches(function.name, self.only)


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
    first, stop = min(selection.steps.start, _ENDLESS), selection.steps.stop

    @cache
    def unfolded(program: Program) -> tuple[bytes, _Hosts]:
        hosts, functions = _Hosts(program, selection), enumerate(program.functions)
        return bytes(selection.unfolds(f) or n in hosts.indexes for n, f in functions), hosts

    def start(execution: Execution) -> tuple[Picker, _Hosts]:
        program = trace.processes.program_of(execution)
        (shown, hosts), depth = unfolded(program), min(selection.depth, _ENDLESS)
        # What a fork has copied is there before the child's first step.
        since = max(first, execution.step + 1) if execution.via == "fork" else first
        return Picker(program, shown, depth, since, selection.detail), hosts

    if selection.only and not any(any(unfolded(p)[0]) for p in trace.processes.programs):
        raise UsageError(
            f"the run never calls {' or '.join(selection.only)}",
            "`tracer usage` lists the functions that it does call.",
        )
    pickers = PerExecution(trace.processes, start)
    for batch in trace.batches():
        picker, hosts = pickers.of(batch)
        picks = np.empty((len(batch), len(Pick._fields)), np.uint64)
        picks = hosts.narrow(batch, picks[: picker.pick(batch, picks)])
        rows = bisect_right(batch.step, stop - 1)
        yield batch, picks[: bisect_right(picks[:, 0], rows - 1)]
        if rows < len(batch):
            return


class _Hosts:
    """The functions that are unfolded only because one that was asked for is inlined into them."""

    def __init__(self, program: Program, selection: Selection) -> None:
        self.indexes: list[int] = []
        spans: list[tuple[int, int]] = []
        for index, host in enumerate(program.functions if selection.only else ()):
            if host.user and not selection.unfolds(host):
                calls = inlined_matching(program.subprogram(host), selection.only)
                bias = program.bias(host)
                spans += [(a + bias, b + bias) for call in calls for a, b in call.ranges]
                self.indexes += [index] * bool(calls)
        self._edges = np.array(merged(spans), np.uint64).ravel()
        self._hosts = self._dropped = np.empty(0, np.uint64)

    def narrow(self, batch: Batch, picks: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """Leave out what a host does outside the inlined calls, and the calls it makes there."""
        if not self.indexes:
            return picks
        rows, anchors = picks[:, 0].astype(np.intp), picks[:, 2]
        names = "kind", "pc", "old", "value"
        kinds, pcs, callees, parents = (np.asarray(getattr(batch, name))[rows] for name in names)
        outside = np.searchsorted(self._edges, pcs, "right") % 2 == 0
        enters, leaves = kinds == Kind.ENTER, kinds == Kind.LEAVE
        self._hosts = np.union1d(self._hosts, anchors[enters & np.isin(callees, self.indexes)])
        folded = enters & outside & (picks[:, 3] == 0) & np.isin(parents, self._hosts)
        self._dropped = np.union1d(self._dropped, anchors[folded])
        own = np.isin(anchors, self._hosts) & outside & ~enters & ~leaves
        kept = (kinds == Kind.OUTPUT) | ~(own | np.isin(anchors, self._dropped))
        self._hosts = np.setdiff1d(self._hosts, anchors[leaves])
        self._dropped = np.setdiff1d(self._dropped, anchors[leaves])
        return np.compress(kept, picks, axis=0)
