"""A recorded run."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from tracer.errors import TracerError, UsageError
from tracer.record.events import Batch, Detail, Kind, Via
from tracer.record.recording import Recording
from tracer.trace.program import Program

if TYPE_CHECKING:
    import pyarrow as pa

    from tracer.trace.calls import Call
    from tracer.trace.event import Event
    from tracer.trace.state import State


class Fold(Protocol):
    """An analysis that sees each batch once, in order."""

    def feed(self, batch: Batch) -> None: ...


AnyFold = TypeVar("AnyFold", bound=Fold)


class Trace:
    """Events are read on demand, a batch at a time, so a trace may be far larger than memory."""

    def __init__(
        self, program: Program, recording: Recording, batches: Callable[[], Iterator[Batch]]
    ) -> None:
        self.program = program
        self.recording = recording
        self.batches = batches
        """Gives the events as `tracer.record.events.Batch` columns, from the start each time."""
        self.arch = program.arch
        self.detail = program.header.detail
        self.outcome = recording.outcome
        self.status = recording.outcome.status
        """The exit status that `tracer run` gives."""
        self.steps = recording.steps

    def __repr__(self) -> str:
        name, ending = self.program.header.program, f"{self.outcome.reason} {self.status}"
        return f"<Trace of {name!r}: {self.arch.name}, {self.steps:,} steps, {ending}>"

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
        return [call for call in self._calls if name in (None, call.name)]

    @property
    def tree(self) -> "list[Call]":
        """The roots of the call tree: the loader, the start-up code, threads and coroutines."""
        return [call for call in self._calls if call.parent is None]

    def events(self, *kinds: str) -> "Iterator[Event]":
        """The events of these kinds, or all of them, in order."""
        from tracer.trace.event import events_of

        for table in self.tables(*kinds):
            yield from events_of(table, self.arch)

    def table(self, *kinds: str) -> "pa.Table":
        """The events of these kinds, or all of them, as one Arrow table."""
        import pyarrow as pa

        return pa.concat_tables(self.tables(*kinds))

    def tables(self, *kinds: str) -> "Iterator[pa.Table]":
        """`table` in parts, for a trace that does not fit in memory."""
        import pyarrow.compute as pc

        from tracer.trace.to_arrow import Tables, schema

        known = [kind.name.lower() for kind in Kind]
        if not set(kinds) <= set(known):
            raise UsageError(f"{kinds} are not all kinds of event", f"They are {', '.join(known)}.")
        tables = Tables(self.program.functions)
        for table in map(tables.of, self.batches()):
            plain = table.cast(schema(False))
            yield plain.filter(pc.field("kind").isin(kinds)) if kinds else plain

    def state_at(self, step: int, writers: bool = False) -> "State":
        """The frames, registers and stack bytes once instruction number `step` has run.

        Steps count from 1, and 0 is the start. At the last step the frames are still open.
        """
        from tracer.trace.state import State

        if not 0 <= step <= self.steps:
            raise UsageError(f"there is no step {step:,}", f"Steps go from 0 to {self.steps:,}.")
        state = State(self.arch, self.program.functions, self.detail >= Detail.WRITES, writers)
        for batch in self.batches():
            stop = bisect_right(batch.step, step)
            for row in range(bisect_left(batch.step, step), stop):
                if batch.kind[row] == Kind.LEAVE and batch.flag[row] == Via.EXIT:
                    stop = row
                    break
            state.advance(batch, 0, stop)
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

        with storing(Path(path), self.program, format) as store:
            for batch in self.batches():
                store.write(batch)
            store.finish(self.recording)

    @cached_property
    def _calls(self) -> "list[Call]":
        from tracer.trace.calls import read_calls

        return read_calls(self.batches(), self.program.functions)
