from collections.abc import MutableSequence
from typing import final

from tracer.record.events import Batch
from tracer.trace._replay import Replay

@final
class Spreader:
    """Takes one execution's batches in order."""

    def __init__(self, replay: Replay, every: int, at_enter: int, at_return: int) -> None:
        """The masks are of the slots to give even if unchanged. `every` is for the first report."""
    def spread(
        self, batch: Batch, hidden: bytes, first: int, values: memoryview, present: bytearray
    ) -> int:
        """Fill the rows from `first` on, and give the mask of the slots that got any.

        `values` and the bitmap `present` hold one column after another. `hidden` marks the
        functions whose calls are recorded with no registers.
        """

@final
class Gatherer:
    def __init__(self, batch: Batch) -> None:
        """The batch has the `data` of its events, and no registers."""
    def add(self, slot: int, values: memoryview, rows: memoryview) -> None:
        """A register's column, and the rows where it is not null."""
    def gather(
        self, start: int, stop: int, held: MutableSequence[int]
    ) -> tuple[bytearray, memoryview]:
        """The offsets and payloads of some rows of one execution, whose registers are `held`."""
