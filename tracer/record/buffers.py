"""The memory that the hooks write events into."""

import ctypes
import mmap
from contextlib import suppress
from itertools import pairwise

from tracer.record._log import column_bounds
from tracer.record.events import COLUMN_FORMATS, Batch


def address_of(buffer: mmap.mmap | memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


class Buffer:
    """Room for one batch."""

    def __init__(self, will_fill: bool) -> None:
        starts = column_bounds()
        memory = mmap.mmap(-1, starts[-1], flags=mmap.MAP_PRIVATE)
        if will_fill:
            with suppress(OSError):
                memory.madvise(mmap.MADV_HUGEPAGE, 0, starts[-2])
        self._columns = {
            name: memoryview(memory)[start:end].cast(form)
            for (name, form), (start, end) in zip(
                COLUMN_FORMATS.items(), pairwise(starts), strict=True
            )
        }
        self.address = address_of(memory)
        """That of the hooks' `Columns`."""

    def batch(self, rows: int, payload_size: int, execution: int) -> Batch:
        lengths = {"offsets": rows + 1, "payloads": payload_size}
        columns = {n: column[: lengths.get(n, rows)] for n, column in self._columns.items()}
        return Batch(**columns, execution=execution)
