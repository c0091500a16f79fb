from collections.abc import Callable

from tracer.record.events import Batch
from tracer.trace.schema import Style

def select(kinds: memoryview, wanted: int) -> tuple[bytearray, int]: ...
def select_where(
    kinds: memoryview, kind: int, cells: memoryview, table: bytes | None
) -> bytearray: ...
def select_filled(among: bytearray | None, offsets: memoryview) -> bytearray: ...
def look_up(cells: memoryview, table: memoryview) -> bytearray: ...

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
def count_needed(kinds: memoryview, kind: int, cells: memoryview) -> int: ...
