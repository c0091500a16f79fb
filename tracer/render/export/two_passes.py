"""A depth includes the red zone, whose use by each function is known only when the run ends."""

from collections.abc import Callable

from tracer.analysis.usage.measure import RunUsage
from tracer.record.events import Batch, Kind
from tracer.record.recording import Recording
from tracer.render.export.formats import Writer
from tracer.render.export.timeline import Reaches
from tracer.trace.processes import Processes
from tracer.trace.spool import Spool

_LEAST_PER_CALL = 32
"""No format takes fewer bytes to open and close a slice."""


class TwoPasses:
    """Holds a run back, and then gives it to the writer that `start` makes from the reaches.

    `limit` raises if the file is too large, or will be at the size that it is given.
    """

    def __init__(
        self, processes: Processes, start: Callable[[Reaches], Writer], limit: Callable[[int], None]
    ) -> None:
        self._usage, self._spool, self._calls = RunUsage(processes), Spool(), 0
        self._start, self._limit = start, limit

    def write(self, batch: Batch) -> None:
        self._calls += bytes(batch.kind).count(Kind.ENTER)
        self._limit(self._calls * _LEAST_PER_CALL)
        self._usage.feed(batch)
        self._spool.write(batch)

    def finish(self, recording: Recording) -> None:
        writer = self._start({p: fold.reaches() for p, fold in self._usage.folds.items()})
        for batch in self._spool.batches():
            writer.write(batch)
            self._limit(0)
        writer.finish(recording)
