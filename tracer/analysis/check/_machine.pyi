from typing import final

from tracer.analysis.check.model import Bug, Reason, Writer
from tracer.record.events import Batch
from tracer.targets.target import Target
from tracer.trace.state import State

NOTE_SIZE: int
"""What the replay must keep for each frame."""

@final
class Shadow:
    def __init__(self, target: Target, replay: State, check: object) -> None:
        """`check`, a `run.Check`, answers what needs Python, and must outlive the shadow."""
    def inherit(self, parent: Shadow, inherited: dict[int, int]) -> None:
        """Start as a copy of a process that has just forked. See `Execution.inherited`."""
    def take_over(self, other: Shadow) -> None:
        """Go on with the instructions, and their counts, of the process that ran last."""
    def give_back(self, parent: Shadow) -> None:
        """What a child wrote in the memory that they shared is defined for its parent too."""
    def advance(self, batch: Batch, start: int, stop: int) -> None:
        """Apply the rows from `start` up to `stop`, to the replay too."""
    def overflow(self) -> Bug:
        """The running frame has overflowed its stack. Nothing more is reported from it."""
    def count(self, pc: int, reason: Reason) -> int:
        """How often an instruction gave this reason; 0 if that was taken back."""
    def writer(self, address: int, since: int) -> Writer | None:
        """Who last wrote a byte, unless that was before the frame whose `birth` is `since`."""
