from typing import final

from tracer.record.events import Batch

@final
class Unpacker:
    """Takes one trace's batches in order."""

    def unpack(self, batch: Batch, around: Batch, first: int) -> Batch:
        """`around` has the batch's rows from `first` on, and those that its cells refer to."""
