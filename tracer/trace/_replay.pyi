from collections.abc import Sequence

from tracer.record.events import Batch
from tracer.record.recording import Function

Chain = list[tuple[int, int, int, int, int, int, int, int | None, int]]
"""Open frames, outermost first: the fields of `state.OpenFrame`, with the function as an index."""

class Replay:
    @property
    def thread(self) -> int: ...
    @property
    def sp(self) -> int: ...
    @property
    def pc(self) -> int: ...
    @property
    def step(self) -> int: ...
    @property
    def stacks(self) -> list[tuple[int, int]]:
        """The start and end of each range that a STACK event gave."""
    def __init__(
        self,
        word: int,
        functions: Sequence[Function],
        memory: bool = False,
        writers: bool = False,
        note_size: int = 0,
    ) -> None: ...
    def advance(self, batch: Batch, start: int, stop: int) -> None:
        """Apply the rows from `start` up to `stop`."""
    def chain(self, thread: int) -> Chain: ...
    def running(self) -> Chain:
        """The running frame alone, if there is one."""
    def waiting_chains(self) -> list[tuple[Chain, int, int | None, int]]:
        """The fields of each `state.Waiting`."""
    def thread_sps(self) -> dict[int, int]: ...
    def register_slot(self, number: int) -> int:
        """A register slot's last reported value."""
    def reserved_by(self, slot: int) -> list[tuple[int, int, int, int]]:
        """The fields of each `state.Reservation` of an open frame. It needs `memory`."""
    def read(self, address: int, size: int) -> bytes:
        """Stack bytes; zeros where there is no stack."""
    def last_write(self, address: int, size: int) -> tuple[int, int]:
        """The step and function of the last write to every fourth byte; 0 and -1 for none."""
    def last_writes(self, start: int, end: int) -> tuple[int, bytearray, bytearray]:
        """The lowest address in use in a range, and the last write to each byte from there on.

        Those are its 64-bit step, which is 0 for none, and the low 32 bits of its PC.
        """
    def written_since(self, step: int, address: int, size: int) -> bytes:
        """1 for each byte written at or after `step`, and since its frame last reserved it."""
