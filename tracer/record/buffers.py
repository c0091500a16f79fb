"""The memory that the hooks write events into."""

import ctypes
import mmap
import struct

from tracer.record.events import COLUMN_FORMATS, Batch

ROWS = 1 << 17
PAYLOAD_BYTES = 4 << 20
"""A batch ends once its payloads pass this. One more, of the same size, still fits."""


def address_of(buffer: mmap.mmap | memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


class Buffer:
    """Room for one batch."""

    def __init__(self) -> None:
        self._columns = {}
        for number, (name, form) in enumerate(COLUMN_FORMATS.items()):
            cells = 2 * PAYLOAD_BYTES if name == "payloads" else ROWS + 1
            # Columns that start at the same offset in their pages would share a cache set.
            skew = 320 * number
            memory = mmap.mmap(-1, skew + cells * struct.calcsize(form), flags=mmap.MAP_PRIVATE)
            self._columns[name] = memoryview(memory)[skew:].cast(form)
        addresses = [address_of(column) for column in self._columns.values()]
        self._table = (ctypes.c_void_p * len(addresses))(*addresses)
        self.table = ctypes.addressof(self._table)
        """The address of a `Columns` structure for the hooks."""

    def batch(self, rows: int, payload_size: int) -> Batch:
        lengths = {"offsets": rows + 1, "payloads": payload_size}
        return Batch(**{n: column[: lengths.get(n, rows)] for n, column in self._columns.items()})
