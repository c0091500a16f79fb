from collections.abc import Callable, Iterable
from typing import final

from tracer.record.events import Batch
from tracer.trace.program import Program

@final
class Lines:
    @property
    def pc(self) -> int:
        """That of the last line."""
    @property
    def count(self) -> int: ...
    def __init__(self, program: Program, write: Callable[[bytes], object]) -> None: ...
    def feed(self, batch: Batch) -> None:
        """Write a line for each STEP event."""
    def add_line(self, pc: int, registers: Iterable[int]) -> None: ...

# These are used from compiled code alone.
@final
class Text: ...

@final
class Page: ...

@final
class Accesses:
    def __init__(self, prefix: bytes) -> None: ...
