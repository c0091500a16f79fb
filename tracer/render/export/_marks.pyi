from typing import final

from tracer.record.events import Batch
from tracer.trace.program import Program

@final
class Marker:
    @property
    def threads(self) -> list[int]:
        """The thread of each track so far."""
    def __init__(self, program: Program, reaches: list[int]) -> None: ...
    def mark(self, batch: Batch) -> list[memoryview]:
        """The columns of `timeline.Marks` for the next batch."""

# These are used from compiled code alone.
@final
class Track: ...
