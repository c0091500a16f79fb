"""The memory that the hooks write events into."""

import ctypes
import mmap
import struct
from contextlib import suppress
from itertools import accumulate, pairwise

from tracer.record.events import COLUMN_FORMATS, Batch

ROWS = 1 << 17
PAYLOAD_BYTES = 4 << 20
"""A batch ends once its payloads pass this. One more, of the same size, still fits."""
_SKEW = 320
"""Columns that start at the same offset in their pages would share a cache set."""


def address_of(buffer: mmap.mmap | memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


class Buffer:
    """Room for one batch."""

    def __init__(self, will_fill: bool) -> None:
        sizes = {name: ROWS * struct.calcsize(form) for name, form in COLUMN_FORMATS.items()}
        sizes |= {"offsets": 4 * (ROWS + 1), "payloads": 2 * PAYLOAD_BYTES}
        starts = list(accumulate((size + -size % 64 + _SKEW for size in sizes.values()), initial=0))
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
        addresses = [address_of(column) for column in self._columns.values()]
        self._table = (ctypes.c_void_p * len(addresses))(*addresses)
        self.table = ctypes.addressof(self._table)
        """The address of a `Columns` structure for the hooks."""

    def batch(self, rows: int, payload_size: int) -> Batch:
        lengths = {"offsets": rows + 1, "payloads": payload_size}
        return Batch(**{n: column[: lengths.get(n, rows)] for n, column in self._columns.items()})
