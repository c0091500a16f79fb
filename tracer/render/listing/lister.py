"""Turns the selected events of a run into entries, and skips the middle of a long one."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tracer.analysis.selection import Pick, Selection, sift
from tracer.record.events import Batch, Detail, Kind, Store, Via
from tracer.record.executions import Execution, signal_name
from tracer.render.listing.calls import CallEntries, bare_name
from tracer.render.listing.cursor import Cursor
from tracer.render.listing.entries import Acted, Called, Entry, Printed, Returned, Switched
from tracer.render.listing.reasons import Reason
from tracer.render.listing.skipped import Skipped
from tracer.render.listing.writes import WriteEntries, WriteGroup
from tracer.trace.processes import PerExecution
from tracer.trace.trace import Trace

_WRITES = Kind.WRITE, Kind.STORE
_LAST_EVENTS = 40
_MOST_HELD_ROWS, _MOST_HELD_BATCHES = 1 << 19, 64
_MOST_HELD_ENTRIES = 200


def entries_of(trace: Trace, selection: Selection) -> Iterator[Entry]:
    """The entries of a listing, in order. Memory does not grow with the run."""
    return _with_results(_Listing(trace, selection).entries())


class _Listing:
    """Gives each execution's events to a lister of its own, and marks each change between them."""

    def __init__(self, trace: Trace, selection: Selection) -> None:
        self._trace, self._selection = trace, selection
        self._listers = PerExecution(trace.processes, lambda each: _Lister(trace, selection, each))
        self._current: _Lister | None = None
        self._named = trace.executions[0]
        """The one that the latest entry belongs to."""
        self._told = 0

    def entries(self) -> Iterator[Entry]:
        limit, sifted = self._selection.limit, sift(self._trace, self._selection)
        parts = ((self._listers.of(batch), batch, picks) for batch, picks in sifted)
        for lister, batch, picks in parts:
            yield from self._turn_to(lister)
            for done, fields in enumerate(picks):
                if limit and self._told >= limit:
                    yield from self._turn_to(None)
                    yield from self._skip_to_end((lister, batch, picks[done:]), parts)
                    return
                yield from self._marked(lister, lister.tell(batch, Pick(*fields.tolist())))
            yield from self._marked(lister, lister.finish(batch))
        yield from self._turn_to(None)

    def _skip_to_end(self, first: "_Part", rest: "Iterator[_Part]") -> Iterator[Entry]:
        skipped, held = Skipped(self._trace.executions, self._selection.limit), deque([first])
        for part in rest:
            held.append(part)
            while (
                sum(len(picks) for *_, picks in held) - len(held[0][2]) >= _LAST_EVENTS
                or sum(len(batch) for _, batch, _ in held) > _MOST_HELD_ROWS
                or len(held) > _MOST_HELD_BATCHES
            ):
                lister, batch, picks = held.popleft()
                yield from skipped.add(batch, picks)
                lister.cursor.finish(batch)
        excess = sum(len(picks) for *_, picks in held) - _LAST_EVENTS
        for number, (lister, batch, picks) in enumerate(held):
            cut = min(max(excess, 0), len(picks))
            yield from skipped.add(batch, picks[:cut])
            held[number], excess = (lister, batch, picks[cut:]), excess - cut
        yield from skipped.gap()
        for lister, batch, picks in held:
            yield from self._turn_to(lister)
            for fields in picks.tolist():
                yield from self._marked(lister, lister.tell(batch, Pick(*fields)))
            yield from self._marked(lister, lister.finish(batch))
        yield from self._turn_to(None)

    def _turn_to(self, lister: "_Lister | None") -> Iterator[Entry]:
        last, self._current = self._current, lister
        if last and last is not lister:
            yield from self._marked(last, last.flush())
            if lister:
                last.paused_at = last.cursor.state.step
            if last.has_ended and last.is_named and (words := _ending(last.execution)):
                yield Switched(f"process {last.execution.process} {words}")

    def _marked(self, lister: "_Lister", entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if lister.execution is not self._named:
                self._named = lister.execution
                text = f"process {self._named.process}{'' if lister.is_named else self._origin()}"
                yield Switched(text, lister.cursor.program)
            self._told += not isinstance(entry, Switched)
            lister.is_named = True
            yield entry

    def _origin(self) -> str:
        execution = self._named
        if execution.via == "fork" and execution.parent is not None:
            parent = self._trace.executions[execution.parent].process
            return f", forked from process {parent} with a copy of its stack"
        return f", running {execution.program}"


def _ending(execution: Execution) -> str:
    """How a child ended. The first process's end is the run's, which is told last."""
    outcome = execution.ending.outcome if execution.process and execution.ending else None
    if outcome and outcome.reason == "exited":
        return f"exits with status {outcome.status}"
    return f"dies of {signal_name(outcome.signal)}" if outcome and outcome.signal else ""


class _Lister:
    def __init__(self, trace: Trace, selection: Selection, execution: Execution) -> None:
        self.execution, self.is_named, self.has_ended = execution, False, False
        self.paused_at = execution.step if execution.inherited else -1
        self.cursor = cursor = Cursor(trace, selection, execution)
        self._calls, self._writes = CallEntries(cursor), WriteEntries(cursor)
        self._group: WriteGroup | None = None
        self._instruction: tuple[int, Acted] | None = None
        """A step, and its entry in case nothing else is listed for it."""
        self._thread, self._base, self._left_at, self._replaced = execution.thread, 0, 0, 0

    def finish(self, batch: Batch) -> Iterator[Entry]:
        """An instruction's writes are told while the state still stands at it."""
        if self._group and self._group.pick.shown and self._group.step < batch.step[-1]:
            yield from self.flush()
        self.cursor.finish(batch)
        ending, last = self.execution.ending, (batch.kind[-1], batch.flag[-1], batch.step[-1])
        self.has_ended = ending is not None and last == (Kind.LEAVE, Via.EXIT, ending.steps)

    def tell(self, batch: Batch, pick: Pick) -> Iterator[Entry]:
        cursor, row = self.cursor, pick.row
        kind, flag, step = batch.kind[row], batch.flag[row], batch.step[row]
        group = self._group
        if self._instruction and self._instruction[0] == step:
            self._instruction = None
        if group and group.by_kernel and (kind, flag) == (Kind.ENTER, Via.SIGNAL):
            yield self._signal_frame(group)
        elif not (group and kind in _WRITES and group.takes(pick.anchor, step, flag)):
            yield from self.flush()
        cursor.move_to(batch, pick)
        if kind in _WRITES:
            self._replaced = batch.old[row]
            self._group = self._group or WriteGroup(
                pick, step, flag == Store.KERNEL, self._replaced
            )
            self._group.spans.append((pick.low, pick.high))
        else:
            yield from self._announced(self._other(batch, pick))

    def _other(self, batch: Batch, pick: Pick) -> Iterator[Entry]:
        cursor, row, pc = self.cursor, pick.row, batch.pc[pick.row]
        match batch.kind[row]:
            case Kind.ENTER:
                yield from self._calls.entered(pick.depth, bool(pick.shown), self._replaced)
            case Kind.LEAVE:
                via, self._left_at = Via(batch.flag[row]), batch.step[row]
                for entry in self._calls.left(pick.depth, bool(pick.shown), via, batch.value[row]):
                    # The line that names this call lies before a change of process.
                    if isinstance(entry, Returned) and cursor.frame.step <= self.paused_at:
                        name = bare_name(cursor.frame.function.name)
                        entry = replace(entry, text=f"{name} {entry.text}")
                    yield entry
                cursor.frames.pop()
            case Kind.SP:
                yield from self._moved(pick.depth + 1, pc)
            case Kind.OUTPUT:
                depth = pick.depth + 1 if pick.anchor else 0
                yield Printed(depth, batch.flag[row], bytes(batch.payload(row)))
            case Kind.STEP:
                self._instruction = batch.step[row], self._plain(pick.depth + 1, pc)

    def _moved(self, depth: int, pc: int) -> Iterator[Entry]:
        cursor, frame = self.cursor, self.cursor.frame
        before, after = cursor.sp_before, cursor.state.sp
        instruction = cursor.program.instruction_at(pc)
        if self._left_at == cursor.state.step and instruction and instruction.is_return:
            return
        effect = f"{cursor.arch.sp} {'+' if after > before else '-'}= {abs(after - before):,}"
        if instruction and cursor.arch.sp in instruction.writes:
            reason = cursor.reasons.move(
                frame.function, pc, before - frame.cfa, after - frame.cfa, frame.cfa
            )
            yield Acted(depth, cursor.instruction(pc), effect, reason, cursor.line_at(pc))
        else:
            yield Acted(depth, "by the kernel", effect, Reason("", "resumes after the signal"))

    def _plain(self, depth: int, pc: int) -> Acted:
        cursor = self.cursor
        reason = cursor.reasons.instruction(cursor.frame.function, pc)
        instruction, fp = cursor.program.instruction_at(pc), cursor.arch.fp
        marks = reason.phase == "prologue" and instruction and instruction.writes == {fp}
        effect = f"{fp} ← {cursor.arch.sp}" if marks else ""
        return Acted(depth, cursor.instruction(pc), effect, reason, cursor.line_at(pc))

    def _signal_frame(self, group: WriteGroup) -> Acted:
        self._group = None
        reason = Reason("", "signal frame: every register, saved")
        return Acted(group.pick.depth + 1, "by the kernel", f"{group.size:,} bytes", reason)

    def flush(self) -> Iterator[Entry]:
        group, self._group = self._group, None
        if self._instruction:
            yield from self._announced([self._instruction[1]])
            self._instruction = None
        if group:
            yield from self._announced(self._writes.tell(group))
            yield from self._frame_pointer(group)

    def _frame_pointer(self, group: WriteGroup) -> Iterator[Entry]:
        """Setting the frame pointer is no event, but no prologue makes sense without it."""
        cursor = self.cursor
        pushed = cursor.program.instruction_at(cursor.state.pc) if group.pick.shown else None
        if pushed and pushed.pushes and cursor.selection.detail < Detail.STEPS:
            following = self._plain(group.pick.depth + 1, pushed.end)
            if following.effect:
                yield following

    def _announced(self, told: Iterable[Entry]) -> Iterator[Entry]:
        """Say first if the entries belong to another stack than the last."""
        cursor = self.cursor
        for entry in told:
            thread, base = (
                cursor.state.thread,
                cursor.frames[0].cfa if cursor.frames else self._base,
            )
            if thread != self._thread:
                yield Switched(f"thread {thread}")
            elif self._base not in (0, base):
                yield Switched("on another stack")
            self._thread, self._base = thread, base
            yield entry


_Part = tuple[_Lister, Batch, NDArray[np.uint64]]


def _with_results(told: Iterator[Entry]) -> Iterator[Entry]:
    """Move a folded call's result up to its own line, unless it calls back into listed code."""
    held: list[Entry] = []
    for entry in told:
        if held and isinstance(entry, Printed | Acted) and len(held) < _MOST_HELD_ENTRIES:
            held.append(entry)
            continue
        if held and isinstance(entry, Returned) and entry.value is not None:
            assert isinstance(held[0], Called)
            yield from (replace(held[0], result=entry.value), *held[1:])
            held = []
            continue
        yield from held
        held = [entry] if isinstance(entry, Called) and entry.folded else []
        if not held:
            yield entry
    yield from held
