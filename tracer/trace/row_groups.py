"""Joins Parquet files of one row group each into a single file.

pyarrow encodes a file on one core, and that takes three times as long as the run itself. So each
batch becomes a file of its own, on whichever core is free. pyarrow can also merge their footers,
but not move the offsets in them, which is all that is done here by hand. pyarrow reads each
changed footer back, and it must differ from the original in those offsets alone.
"""

from contextlib import suppress
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from tracer.errors import TracerError

MAGIC = b"PAR1"

_THRIFT_I64 = 6


class Joiner:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._end = file.write(MAGIC)
        self._footers: list[pq.FileMetaData] = []

    def append(self, part: pa.Buffer) -> None:
        data = memoryview(part).cast("B")
        start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        group = pq.read_metadata(pa.BufferReader(part)).row_group(0)
        self._footers.append(_checked(bytes(data[start:-8]), group, self._end - len(MAGIC)))
        self._end += self._file.write(data[len(MAGIC) : start])

    def close(self, empty: pa.Buffer) -> None:
        """`empty` is a file with no row group, which gives the key-value metadata."""
        whole = pq.read_metadata(pa.BufferReader(empty))
        for footer in self._footers:
            whole.append_row_groups(footer)
        ending = pa.BufferOutputStream()
        whole.write_metadata_file(ending)
        self._file.write(ending.getvalue()[len(MAGIC) :])


def _checked(footer: bytes, group: pq.RowGroupMetaData, distance: int) -> pq.FileMetaData:
    with suppress(pa.ArrowException, OSError, ValueError):
        footer = _moved(footer, group, distance)
        framed = MAGIC + footer + len(footer).to_bytes(4, "little") + MAGIC
        moved = pq.read_metadata(pa.BufferReader(framed))
        if _layout(moved.row_group(0), 0) == _layout(group, distance):
            return moved
    raise TracerError(
        f"pyarrow {pa.__version__} lays out Parquet files in a way that tracer does not know",
        "Store the trace as .jsonl, or install an earlier pyarrow.",
    )


def _layout(group: pq.RowGroupMetaData, shift: int) -> list[tuple[int, ...]]:
    """All that a reader needs to find the pages."""
    return [(group.num_rows,)] + [
        (
            column.num_values,
            column.total_compressed_size,
            column.data_page_offset + shift,
            column.dictionary_page_offset + shift if column.has_dictionary_page else 0,
        )
        for column in map(group.column, range(group.num_columns))
    ]


def _moved(footer: bytes, group: pq.RowGroupMetaData, distance: int) -> bytes:
    """In parquet.thrift each run of offsets follows a count, and its ids rise by two."""
    runs = []
    for column in map(group.column, range(group.num_columns)):
        offsets = [column.data_page_offset, column.dictionary_page_offset]
        runs.append((column.total_compressed_size, offsets[: 1 + column.has_dictionary_page]))
    runs.append((group.num_rows, [len(MAGIC)]))
    pieces: list[bytes] = []
    for count, offsets in runs:
        old, new = (
            _field(1, count) + b"".join(_field(2, offset + shift) for offset in offsets)
            for shift in (0, distance)
        )
        before, footer = footer.split(old, 1)
        pieces += before, new
    return b"".join(pieces) + footer


def _field(id_step: int, value: int) -> bytes:
    """A positive i64 in Thrift's compact protocol: a type byte, then a zigzag varint."""
    encoded, value = bytearray([id_step << 4 | _THRIFT_I64]), value << 1
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
