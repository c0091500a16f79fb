"""A depth includes the red zone, whose use by each function is known only when the run ends."""

from collections.abc import Callable

from tracer.analysis.usage.measure import UsageFold
from tracer.record.events import Batch, Kind
from tracer.record.recording import Recording
from tracer.render.export.formats import Writer
from tracer.trace.program import Program
from tracer.trace.spool import Spool

_LEAST_PER_CALL = 32
"""No format takes fewer bytes to open and close a slice."""


class TwoPasses:
    """Holds a run back, and then gives it to the writer that `start` makes from the reaches.

    `limit` raises if the file is too large, or will be at the size that it is given.
    """

    def __init__(
        self, program: Program, start: Callable[[list[int]], Writer], limit: Callable[[int], None]
    ) -> None:
        self._usage, self._spool, self._calls = UsageFold(program), Spool(), 0
        self._start, self._limit = start, limit

    def write(self, batch: Batch) -> None:
        self._calls += bytes(batch.kind).count(Kind.ENTER)
        self._limit(self._calls * _LEAST_PER_CALL)
        self._usage.feed(batch)
        self._spool.write(batch)

    def finish(self, recording: Recording) -> None:
        writer = self._start(self._usage.reaches())
        for batch in self._spool.batches():
            writer.write(batch)
            self._limit(0)
        writer.finish(recording)
