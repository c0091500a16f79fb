from tracer.record.events import Batch
from tracer.trace.context import Context
from tracer.trace.stack_ranges import StackRanges

class Marker:
    threads: list[int]
    """The thread of each track so far."""
    def __init__(self, stacks: StackRanges) -> None: ...
    def mark(self, batch: Batch, context: Context) -> list[memoryview]:
        """The columns of `timeline.Marks` for the next batch."""
