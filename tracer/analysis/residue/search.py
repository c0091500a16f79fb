"""Runs a program with its secret as it is and changed, and compares the dead stacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracer.analysis.addresses import CallStack
from tracer.analysis.residue.gaps import gaps_in, without_secrets
from tracer.analysis.residue.matching import Mask, copies
from tracer.analysis.residue.model import Divergence, ResidueReport, Site
from tracer.analysis.residue.remains import Remains, remains_of, rows_of
from tracer.analysis.residue.secret import Secret
from tracer.analysis.residue.watch import Call, Change, Watch
from tracer.analysis.residue.writers import Mark, residue_of, site_of
from tracer.analysis.verdict import Expectation, verdict_of
from tracer.errors import TracerError
from tracer.notices import Notice, Topic
from tracer.record.events import Detail
from tracer.record.executions import signal_name
from tracer.text import counted
from tracer.trace.trace import Trace

Record = Callable[[Watch, Detail, int | None], Trace]
"""Records the same program each time, with a probe and any limit on steps."""

_MOST_RUNS = 100
"""For each way to change the secret."""
_MOST_STEPS_KEPT = 10_000_000
"""Up to here, a run can be recorded by steps to find the very branch at which it diverges."""
_SPARE_STEPS = 10_000_000


@dataclass
class _Comparison:
    """What the changed runs have shown of one call's remains."""

    remains: Remains
    copied: Mask
    differing: Mask
    unknown: Mask
    runs: int = 0
    reacted: bool = False
    """Whether any write of the call changed with the secret."""

    @classmethod
    def of(cls, remains: Remains) -> "_Comparison":
        return cls(remains, *np.zeros((3, len(remains.data)), np.bool_))

    def add(self, other: Remains | None) -> None:
        """`other` is None if the call did not end in the changed run."""
        own, size = self.remains, len(self.remains.data)
        written, self.runs = own.ages > 0, self.runs + 1
        if other is None:
            self.unknown |= written
            return
        data = np.concatenate([np.zeros(size, np.uint8), other.data])[len(other.data) :]
        pcs = np.concatenate([np.zeros(size, np.uint32), other.pcs])[len(other.pcs) :]
        self.reacted |= other.path.values.digest() != own.path.values.digest()
        # Bytes that different instructions wrote may differ for that reason alone.
        same_writer, differs = pcs == own.pcs, data != own.data
        self.copied |= written & copies(own.data, own.call.secret, data, other.call.secret)
        self.differing |= written & same_writer & differs
        self.unknown |= written & ~same_writer & (differs | (pcs == 0))

    @property
    def found(self) -> Mask:
        return self.copied | self.differing | self.remains.lookalikes

    def marks(self, seen: set[object]) -> Iterator[Mark]:
        """Those that no earlier call has left in the same place from the same instruction."""
        remains, call = self.remains, self.remains.call
        is_copy, changed = self.copied | remains.lookalikes, self.copied | self.differing
        at = np.flatnonzero(self.found)
        columns = (
            at - len(remains.data),
            remains.ages[at],
            remains.pcs[at],
            is_copy[at],
            changed[at],
        )
        for offset, age, pc, copy, confirmed in zip(*(c.tolist() for c in columns), strict=True):
            address, step = call.cfa + offset, call.start + age
            if (offset, pc, copy) not in seen and (address, step) not in seen:
                yield Mark(address, step, "copy" if copy else "derived", confirmed, call)
            seen.add((offset, pc, copy) if pc else (address, step))
            if copy:
                # The next call may find this very write still there.
                seen.add((address, step))


class _Diverged(NamedTuple):
    call: Call
    change: Change
    ending: str


def search(record: Record, after: str, secret: Secret, expected: Expectation) -> ResidueReport:
    watch = Watch(after, secret)
    trace = record(watch, Detail.WRITES, None)
    verdict = without_secrets(verdict_of(trace, expected), watch.calls)
    remains = sorted(remains_of(trace, watch.calls, True), key=lambda each: each.call.number)
    compared = list(map(_Comparison.of, remains))
    runs = _ChangedRuns(record, after, secret, trace.steps)
    for inverse in False, True:
        runs.compare(compared, inverse)
    seen = set[object]()
    residue = residue_of(trace, [mark for each in compared for mark in each.marks(seen)])
    divergence, doubts = None, []
    if runs.diverged:
        first = runs.diverged[min(runs.diverged)]
        unknown = max(int((each.unknown & ~each.found).sum()) for each in compared)
        site, number = runs.parting(first), first.call.number + 1
        divergence = Divergence(site, number, len(runs.diverged), unknown, first.ending)
        if unknown:
            cause = f"the path of {after} depends on {secret.name}, so some bytes are unknown"
            doubts.append((cause, "wipe them, or make the path the same for every secret"))
    if missed := sum(each.runs < 2 for each in compared):
        cause = f"{counted(missed, 'call')} could not be compared in {_MOST_RUNS} changed runs"
        doubts.append((cause, "make fewer calls, or let the program go on after a wrong result"))
    if any(each.is_constant for each in watch.locators.values()) and not any(
        c.reacted for c in compared
    ):
        cause = f"{secret.name} is read-only, and the compiler may have built it into the code"
        doubts.append((cause, "name a parameter that points to it, or let the program write it"))
    # A gate that has failed already keeps the status which says why.
    topic = Topic.REMARK if residue or not verdict.run_passed else Topic.ERROR
    notices = [Notice(topic, after, *doubt) for doubt in doubts]
    notices += gaps_in(trace, watch, remains, topic)
    verdict = verdict.after_reading(trace.processes).noting(notices).finding(residue)
    return ResidueReport(after, secret.name, len(remains), tuple(residue), divergence, verdict)


class _ChangedRuns:
    def __init__(self, record: Record, after: str, secret: Secret, steps: int) -> None:
        self.diverged: dict[int, _Diverged] = {}
        self._record, self._after, self._secret = record, after, secret
        # A changed secret may send the program into an endless loop.
        self._most_steps = 2 * steps + _SPARE_STEPS

    def compare(self, compared: list[_Comparison], inverse: bool) -> None:
        """A changed result may lead the caller astray, as when a test of known answers aborts.

        The next run then leaves the secret alone until the first call that was not compared.
        """
        for _ in range(_MOST_RUNS):
            if compared:
                change = Change(compared[0].remains.call.number, inverse)
                compared = compared[self._compare_run(compared, change) :]

    def parting(self, diverged: _Diverged) -> Site | None:
        """The last instruction that a call has in common with its changed twin."""
        call, limit = diverged.call, diverged.call.end + _SPARE_STEPS // 10
        detail = Detail.STEPS if limit < _MOST_STEPS_KEPT else Detail.WRITES
        runs = [self._run(change, detail, limit) for change in (None, diverged.change)]
        (trace, _), (own, other) = runs[0], (_path(*run, call) for run in runs)
        common = min(len(own), len(other))
        differs = np.append((own[:common] != other[:common]).any(axis=1), True)
        if not (count := int(differs.argmax())):
            return None
        step, pc = own[count - 1].tolist()
        part = trace.part(call.execution)
        stack = CallStack.of(part.state_at(call.start + step - 1), call.thread)
        return site_of(part.program, stack._replace(pc=pc))

    def _compare_run(self, compared: list[_Comparison], change: Change) -> int:
        """Gives how many of the calls this run has settled."""
        trace, calls = self._run(change, Detail.WRITES, self._most_steps)
        first, calls = compared[0].remains.call, calls[change.first :]
        if not calls or (calls[0].identity, calls[0].start) != (first.identity, first.start):
            raise TracerError(
                "the program did not run the same way twice",
                "Give its input from a file, and change none of its files meanwhile.",
            )
        others = {each.call.identity: each for each in remains_of(trace, calls, False)}
        for count, each in enumerate(compared):
            call = each.remains.call
            other = others.get(call.identity)
            if other is None or not other.path.is_like(each.remains.path):
                if count and (other is None or not self.diverged):
                    return count
                ending = "" if other else _ending(trace, calls[0])
                self.diverged.setdefault(call.number, _Diverged(call, change, ending))
            each.add(other)
        return len(compared)

    def _run(self, change: Change | None, detail: Detail, limit: int) -> tuple[Trace, list[Call]]:
        watch = Watch(self._after, self._secret, change)
        return self._record(watch, detail, limit), watch.calls


def _path(trace: Trace, calls: list[Call], twin: Call) -> np.ndarray:
    """A row for each event of a call: its step within the call, and its PC."""
    parts = [np.zeros((0, 2), np.uint64)]
    for call in (each for each in calls if each.identity == twin.identity):
        for batch in filter(len, trace.batches()):
            rows, _ = rows_of(batch, call)
            steps = np.asarray(batch.step)[rows] - np.uint64(call.start)
            parts.append(np.stack([steps, np.asarray(batch.pc)[rows]], axis=1))
    return np.concatenate(parts)


def _ending(trace: Trace, call: Call) -> str:
    outcome = (trace.executions[call.execution].ending or trace.recording).outcome
    if outcome.signal:
        return f"died of {signal_name(outcome.signal)}"
    return "exited" if outcome.reason == "exited" else "had to be stopped"
