from collections.abc import Callable, Iterable
from typing import final

from tracer.record.events import Batch
from tracer.trace.schema import Style

@final
class Planes:
    def __init__(self, cells: memoryview) -> None: ...
    def select(self, numbers: Iterable[int]) -> bytearray:
        """A bitmap of the rows that hold one of these. Bits past the last row are arbitrary."""

def rows_of(kinds: memoryview, kind: int) -> memoryview: ...
def select_where(rows: memoryview, cells: memoryview) -> bytearray:
    """A bitmap of those of the rows whose cell is not 0."""

def select_filled(among: bytearray | None, offsets: memoryview) -> bytearray:
    """Of the rows in a bitmap, those that have a payload."""

def count_needed(rows: memoryview, cells: memoryview) -> int:
    """How long a table must be for the cells of these rows to index it."""

def look_up(
    rows: memoryview, cells: memoryview, table: memoryview, numbers: memoryview, flags: bytearray
) -> None:
    """At these rows, the low bit of the cell's entry goes to a bitmap and the rest to `numbers`."""

def join_offsets(parts: list[memoryview]) -> bytearray:
    """The offsets into the payloads of several batches, once those are laid end to end."""

@final
class Piece:
    def __init__(
        self, prefix: bytes, style: Style, column: memoryview, choices: list[bytes]
    ) -> None: ...

def json_lines(
    batch: Batch,
    pieces: list[list[Piece]],
    longest: int,
    quote_bytes: Callable[[int, memoryview], bytes],
    write: Callable[[memoryview], object],
) -> None: ...
