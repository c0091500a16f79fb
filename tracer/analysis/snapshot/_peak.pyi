from array import array
from typing import final

from tracer.record.events import Batch
from tracer.trace.program import Program

@final
class OwnPeak:
    def __init__(self, program: Program, least: array[int], fixed: array[int]) -> None:
        """By function: how far its red zone reaches, and its size if it realigns the stack."""
    def feed(self, batch: Batch) -> None: ...
    @property
    def peak(self) -> int: ...
    @property
    def function(self) -> int:
        """The deepest one."""
