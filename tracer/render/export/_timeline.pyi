from collections.abc import Callable

from tracer.record.events import Batch
from tracer.trace.context import Context

class Marker:
    threads: list[int]
    """The thread of each track so far."""
    def __init__(self, same_stack: Callable[[int, int], bool]) -> None: ...
    def mark(self, batch: Batch, context: Context) -> list[memoryview]:
        """The columns of `timeline.Marks` for the next batch."""
