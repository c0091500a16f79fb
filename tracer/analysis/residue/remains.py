"""Replays a run, and takes what each watched call leaves below its CFA."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracer.analysis.residue.matching import lookalikes
from tracer.analysis.residue.watch import Call
from tracer.record.events import Batch, Kind
from tracer.trace.processes import PerExecution
from tracer.trace.state import State
from tracer.trace.trace import Trace

# The scheduler adds other kinds of event wherever it happens to stop a thread.
_ON_PATH = np.isin(np.arange(256), [Kind.ENTER, Kind.WRITE, Kind.LEAVE, Kind.STEP])


@dataclass
class Path:
    """The way that a call took, as far as its events show."""

    digest: blake2b = field(default_factory=blake2b)
    values: blake2b = field(default_factory=blake2b)
    """Of all that it wrote to a stack."""
    length: int = 0
    has_company: bool = False
    """Whether other threads ran meanwhile, whose steps count in its length."""
    leaves_its_stack: bool = False

    def is_like(self, other: "Path") -> bool:
        same_length = self.length == other.length or self.has_company or other.has_company
        return same_length and self.digest.digest() == other.digest.digest()


class Remains(NamedTuple):
    """The bytes that end at a call's CFA, from the lowest that is of interest."""

    call: Call
    path: Path
    data: NDArray[np.uint8]
    ages: NDArray[np.int64]
    """The step of the last write to each, counted from the call's start: above 0 in the call."""
    pcs: NDArray[np.uint32]
    """The low half of that write's PC; 0 unless it was in the call."""
    lookalikes: NDArray[np.bool_]
    """Those that the first run alone shows to be copies."""


def remains_of(trace: Trace, calls: Sequence[Call], searches: bool) -> Iterator[Remains]:
    """Of the calls that ended, in the order of their ends. `searches` looks for lookalikes."""
    processes, waiting = trace.processes, deque(call for call in calls if call.end)
    states = PerExecution(
        processes, lambda each: State(each.arch, each.catalog.functions, writers=True)
    )
    running: dict[Call, Path] = {}
    shared: dict[bytes, bytes] = {}
    for batch in trace.batches():
        if not waiting and not running:
            return
        state, done = states.of(batch), 0
        while waiting and len(batch) and waiting[0].start < batch.step[-1]:
            running[waiting.popleft()] = Path()
        for call in sorted(running, key=lambda call: call.end):
            rows, end = rows_of(batch, call)
            _extend(running[call], batch, call, rows)
            if end:
                state.advance(batch, done, done := end)
                yield _remains(state, call, running.pop(call), searches, shared)
        state.advance(batch, done, len(batch))


def rows_of(batch: Batch, call: Call) -> tuple[NDArray[np.intp], int]:
    """The rows on a call's path, and the row after its LEAVE; 0 if that is in another batch."""
    steps, kinds = np.asarray(batch.step), np.asarray(batch.kind)
    bounds = np.array([call.start, call.end or steps[-1]], np.uint64)
    low, high = np.searchsorted(steps, bounds, "right").tolist()
    is_own = np.asarray(batch.thread)[low:high] == call.thread
    rows = low + np.flatnonzero(is_own & _ON_PATH[kinds[low:high]])
    last = rows[(steps[rows] == call.end) & (kinds[rows] == Kind.LEAVE)]
    last = last[np.asarray(batch.addr)[last] == call.cfa]
    return (rows[rows <= last[0]], int(last[0]) + 1) if len(last) else (rows, 0)


def _extend(path: Path, batch: Batch, call: Call, rows: NDArray[np.intp]) -> None:
    path.digest.update(np.asarray(batch.pc)[rows].data)
    path.values.update(
        np.asarray(batch.value)[rows[np.asarray(batch.kind)[rows] == Kind.WRITE]].data
    )
    bounds = np.array([call.start, call.end - 1], np.uint64)
    low, high = np.searchsorted(np.asarray(batch.step), bounds, "right").tolist()
    path.has_company |= bool((np.asarray(batch.thread)[low:high] != call.thread).any())
    entries = rows[np.asarray(batch.kind)[rows] == Kind.ENTER]
    cfas = np.asarray(batch.addr)[entries]
    path.leaves_its_stack |= bool(((cfas < call.floor) | (cfas > call.cfa)).any())


def _remains(
    state: State, call: Call, path: Path, searches: bool, shared: dict[bytes, bytes]
) -> Remains:
    path.length = call.end - call.start
    lowest, raw_steps, raw_pcs = state.last_writes(call.floor, call.cfa)
    steps = np.frombuffer(raw_steps, np.int64)
    data = np.frombuffer(state.read(lowest, len(steps)), np.uint8)
    own = steps > call.start
    alike = lookalikes(data, call.secret) & (steps > 0) if searches else np.zeros_like(own)
    wanted = own | alike
    first = int(wanted.argmax()) if wanted.any() else len(wanted)
    ages = np.where(wanted, steps - call.start, 0)[first:]
    pcs = np.where(own, np.frombuffer(raw_pcs, np.uint32), 0)[first:]
    # Most calls write the same places at the same times, so they can share these.
    ages, pcs, alike = (
        np.frombuffer(shared.setdefault(raw := each.tobytes(), raw), each.dtype)
        for each in (ages, pcs, alike[first:])
    )
    return Remains(call, path, data[first:].copy(), ages, pcs, alike)
