"""A recorded run."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tracer.errors import TracerError, UsageError
from tracer.record.events import Batch, Detail, Kind, Via
from tracer.record.executions import Execution
from tracer.record.recording import Recording
from tracer.trace.processes import AnyFold, Processes
from tracer.trace.program import Program

if TYPE_CHECKING:
    import pyarrow as pa

    from tracer.trace.calls import Call
    from tracer.trace.event import Event
    from tracer.trace.spool import Spool
    from tracer.trace.state import State


class Trace:
    """Events are read on demand, a batch at a time, so a trace may be far larger than memory."""

    def __init__(
        self,
        program: Program,
        recording: Recording,
        batches: Callable[[], Iterator[Batch]],
        processes: Processes | None = None,
    ) -> None:
        self.program = program
        self.processes = processes or Processes.single(program, recording)
        self.origin: tuple[Trace, int] | None = None
        """For one execution of a larger run, that run and the execution's index in it."""
        self._by_program: dict[int, Trace] = {}
        self.recording = recording
        self.batches = batches
        """Gives the events as `tracer.record.events.Batch` columns, from the start each time."""
        self.arch = program.arch
        self.detail = program.header.detail
        self.outcome = recording.outcome
        self.status = recording.outcome.status
        """The exit status that `tracer run` gives."""
        self.returned = recording.outcome.returned
        """What the function of `entry` returned. None if there is none, or it did not return."""
        self.steps = recording.steps

    def __repr__(self) -> str:
        name, ending = self.program.header.program, f"{self.outcome.reason} {self.status}"
        return f"<Trace of {name!r}: {self.arch.name}, {self.steps:,} steps, {ending}>"

    @property
    def executions(self) -> list[Execution]:
        """Each program that each process ran, in the order in which they began."""
        return self.processes.executions

    def process(self, number: int | str) -> "Trace":
        """One process alone: its last program with user code, or with "2.1" the first of 2."""
        return self.part(self.processes.find(number))

    def part(self, index: int) -> "Trace":
        """One execution alone."""
        if len(self.executions) == 1:
            return self
        execution, spool = self.executions[index], self._spool
        program = self.processes.program_of(execution)
        part = Trace(
            program,
            replace(execution.ending or self.recording, notices=self.recording.notices),
            lambda: (replace(batch, execution=0) for batch in spool.batches({index})),
            Processes(program, [replace(execution, parent=None)]),
        )
        part.origin = self, index
        return part

    def history(self) -> Iterator[Batch]:
        """The batches. A forked process's begin with what its forebears did before the fork."""
        if not self.origin or self.executions[0].via != "fork":
            return self.batches()
        from tracer.trace.lineage import lineage

        whole, index = self.origin
        return lineage(whole.executions, index, whole._spool.batches)

    @cached_property
    def true_thread(self) -> Callable[[int, int], int]:
        """Given a step and its thread in `history`, names the thread that ran it."""
        if not self.origin or self.executions[0].via != "fork":
            return lambda _, thread: thread
        from tracer.trace.lineage import true_threads

        whole, index = self.origin
        return true_threads(whole.executions, index, whole._spool.batches)

    def of_program(self, execution: Execution) -> "Trace":
        """All the executions that ran the same program as this one, for an analysis of frames."""
        key = id(execution.catalog)
        if key not in self._by_program:
            own = {n for n, other in enumerate(self.executions) if id(other.catalog) == key}
            if len(own) == len(self.executions):
                return self
            program, batches = self.processes.program_of(execution), self._spool.batches
            view = Trace(program, self.recording, partial(batches, own), self.processes)
            self._by_program[key] = view
        return self._by_program[key]

    def execution_at(self, step: int) -> int:
        """The index of the execution that ran an instruction, as far as the events tell."""
        index = 0
        for batch in self.batches():
            if self.executions[batch.execution].step < step:
                index = batch.execution
            if batch.step[-1] >= step:
                break
        return index

    @property
    def stdout(self) -> bytes:
        return b"".join(data for descriptor, data in self.output if descriptor == 1)

    @property
    def stderr(self) -> bytes:
        return b"".join(data for descriptor, data in self.output if descriptor == 2)

    @cached_property
    def output(self) -> list[tuple[int, bytes]]:
        """What the program wrote, in order, with each piece's descriptor."""
        pieces = []
        for batch in self.batches():
            kinds, row = bytes(batch.kind), -1
            while (row := kinds.find(Kind.OUTPUT, row + 1)) >= 0:
                pieces.append((batch.flag[row], bytes(batch.payload(row))))
        return pieces

    def calls(self, name: str | None = None) -> "list[Call]":
        """The calls of one function, or all calls, in order. They link up into the call tree."""
        return [call for call in self._calls if name in (None, call.name) and not call.inherited]

    @property
    def tree(self) -> "list[Call]":
        """The roots of the call tree: the loader, the start-up code, threads and coroutines."""
        return [call for call in self._calls if call.parent is None]

    def events(self, *kinds: str) -> "Iterator[Event]":
        """The events of these kinds, or all of them, in order."""
        from tracer.trace.event import events_of

        for execution, table in self._tables(kinds):
            yield from events_of(table, execution.arch)

    def table(self, *kinds: str) -> "pa.Table":
        """The events of these kinds, or all of them, as one Arrow table."""
        import pyarrow as pa

        return pa.concat_tables(self.tables(*kinds))

    def tables(self, *kinds: str) -> "Iterator[pa.Table]":
        """`table` in parts, for a trace that does not fit in memory."""
        return (table for _, table in self._tables(kinds))

    def state_at(self, step: int, writers: bool = False) -> "State":
        """The frames, registers and stack bytes once instruction number `step` has run.

        Steps count from 1, and 0 is the start. At the last step the frames are still open.
        They are those of the process that ran the step.
        """
        from tracer.trace.state import State

        if not 0 <= step <= self.steps:
            raise UsageError(f"there is no step {step:,}", f"Steps go from 0 to {self.steps:,}.")
        if len(self.executions) > 1:
            part = self.part(self.execution_at(step))
            return part.state_at(min(step, part.steps), writers)
        state = State(self.arch, self.program.functions, self.detail >= Detail.WRITES, writers)
        for batch in self.history():
            stop = bisect_right(batch.step, step)
            for row in range(bisect_left(batch.step, step), stop):
                if batch.kind[row] == Kind.LEAVE and batch.flag[row] == Via.EXIT:
                    stop = row
                    break
            if stop:
                state.advance(batch, 0, stop - 1)
                returns = batch.kind[stop - 1] == Kind.LEAVE and batch.flag[stop - 1] == Via.RET
                left = state.innermost() if returns and state.running() else None
                state.returned_handler = left if left and left.caller_sp != left.cfa else None
                state.advance(batch, stop - 1, stop)
            if stop < len(batch):
                state.upcoming = batch.thread[stop], batch.pc[stop]
                break
        return state

    def stack_at(self, step: int, address: int, size: int) -> bytes:
        """The stack's bytes at an address, once instruction number `step` has run."""
        self.require(Detail.WRITES, "reading the stack's bytes")
        return self.state_at(step).read(address, size)

    def feed(self, fold: AnyFold) -> AnyFold:
        """Give every batch to an analysis, and return it."""
        for batch in self.batches():
            fold.feed(batch)
        return fold

    def require(self, detail: Detail, purpose: str) -> None:
        """Refuse, unless this much was recorded."""
        if self.detail < detail:
            raise TracerError(
                f"{purpose} needs a trace with --detail {detail}, and this one has {self.detail}",
                f"Record it again with --detail {detail}.",
            )

    def save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Store the trace as `parquet` or `jsonl`; by default the file's suffix says which."""
        from tracer.trace.storing import storing

        with storing(Path(path), self.processes, format) as store:
            for batch in self.batches():
                store.write(batch)
            store.finish(self.recording)

    def _tables(self, kinds: tuple[str, ...]) -> "Iterator[tuple[Execution, pa.Table]]":
        """Each is of one architecture, and comes with the execution of its first row."""
        from itertools import groupby

        import pyarrow.compute as pc

        from tracer.trace.grouping import grouped
        from tracer.trace.to_arrow import Tables, schema

        known = [kind.name.lower() for kind in Kind]
        if not set(kinds) <= set(known):
            raise UsageError(f"{kinds} are not all kinds of event", f"They are {', '.join(known)}.")
        tables, executions = Tables(self.processes), self.executions
        for _, run in groupby(self.batches(), lambda b: executions[b.execution].arch):
            for group in grouped(run):
                plain = tables.of(group).cast(schema(False))
                chosen = plain.filter(pc.field("kind").isin(kinds)) if kinds else plain
                yield executions[group[0].execution], chosen

    @cached_property
    def _spool(self) -> "Spool":
        """The events, where those of one execution can be had without decoding the rest."""
        from tracer.trace.spool import Spool

        if isinstance(held := getattr(self.batches, "__self__", None), Spool):
            return held
        spool = Spool()
        for batch in self.batches():
            spool.write(batch)
        return spool

    @cached_property
    def _calls(self) -> "list[Call]":
        from tracer.trace.calls import read_calls

        return read_calls(self.batches(), self.processes)
