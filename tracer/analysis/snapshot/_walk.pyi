from typing import Protocol

from tracer.analysis.snapshot._parts import Routine, Span
from tracer.analysis.snapshot._tracks import Track
from tracer.analysis.snapshot.places import Places
from tracer.record.events import Batch

class Host(Protocol):
    """Is asked once about each function, call site, and variable that an instruction writes."""

    places: Places
    def routine(self, function: int) -> Routine: ...
    def edge(self, caller: Routine, callee: Routine, via: int, pc: int) -> Track | None: ...
    def span(
        self, writer: int, pc: int, frame: tuple[int, int, bool] | None, offset: int
    ) -> Span: ...

class Walk:
    def __init__(
        self, host: Host, root: Routine, count: int, word: int, with_writes: bool
    ) -> None: ...
    def feed(self, batch: Batch) -> None: ...
