"""A trace as a Parquet file: the events are its table, and the rest is in its metadata."""

import json
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from tracer.record.events import BATCHES_KEPT, Batch
from tracer.record.recording import Catalog, Recording
from tracer.trace import metadata
from tracer.trace._packing import Packing
from tracer.trace.metadata import DamagedTrace, Header
from tracer.trace.row_groups import Joiner
from tracer.trace.schema import ADDED_IN_FORMAT_2, FIELDS, PACKED_REGISTERS
from tracer.trace.to_arrow import Tables, schema

_KEYS = ("tracer.header", "tracer.program", "tracer.exit")
_STRINGS = [field.name for field in FIELDS if field.type == "string"]
_PAGE_ROWS = 1 << 17
_SCHEMA = schema(True, packed=True)
# These mostly hold few distinct values. Once a dictionary is full, pyarrow writes plain ones.
_REPETITIVE = ["pc", "process"]
_DICTIONARY_BYTES = 64 << 10
# For the other numbers, byte planes are the quickest encoding and the one that zstd likes best.
_NUMBERS = [f.name for f in FIELDS if "int" in f.type and f.name not in _REPETITIVE]
_ENCODINGS = dict.fromkeys(_NUMBERS, "BYTE_STREAM_SPLIT")
_ENCODINGS |= dict.fromkeys(("step", "cfa", "sp"), "DELTA_BINARY_PACKED") | {"thread": "PLAIN"}
# The guest's data is most of a file. It recurs as whole words, which a higher level finds.
_ENCODINGS |= {"value": "PLAIN", "old": "PLAIN"}
_LEVELS = {name: 3 if name in ("value", "old", PACKED_REGISTERS) else 1 for name in _SCHEMA.names}


class Writer:
    def __init__(self, file: BinaryIO, header: Header, catalog: Catalog) -> None:
        self._catalog = catalog
        self._tables, self._packing = Tables(catalog.functions, packed=True), Packing()
        self._joiner = Joiner(file)
        self._workers = ThreadPoolExecutor(BATCHES_KEPT)
        self._encoding: deque[Future[pa.Buffer]] = deque()
        self._events = 0

    def write(self, batch: Batch) -> None:
        self._events += len(batch)
        if len(self._encoding) == BATCHES_KEPT:
            self._joiner.append(self._encoding.popleft().result())
        table = self._tables.of(self._packing.pack(batch))
        self._encoding.append(self._workers.submit(_encoded, table, {}))

    def finish(self, header: Header, recording: Recording) -> None:
        closing = metadata.closing_records(header, self._catalog, recording, self._events)
        texts = map(json.dumps, (metadata.header_record(header), *closing))
        for part in self._encoding:
            self._joiner.append(part.result())
        self._joiner.close(_encoded(None, dict(zip(_KEYS, texts, strict=True))))

    def close(self) -> None:
        self._workers.shutdown()


def _encoded(table: pa.Table | None, records: dict[str, str]) -> pa.Buffer:
    """A whole Parquet file."""
    output = pa.BufferOutputStream()
    with pq.ParquetWriter(
        output,
        _SCHEMA,
        compression="zstd",
        compression_level=_LEVELS,
        use_dictionary=_STRINGS + _REPETITIVE,
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        column_encoding=_ENCODINGS,
        # Version 2 leaves the marks of nulls uncompressed, and they would be most of the file.
        data_page_version="1.0",
        write_statistics=False,
        write_page_checksum=True,
        write_batch_size=_PAGE_ROWS // 16,
        max_rows_per_page=_PAGE_ROWS,
        store_schema=False,
    ) as writer:
        if table is None:
            writer.add_key_value_metadata(records)
        else:
            writer.write_table(table, row_group_size=len(table))
    return output.getvalue()


class Reader:
    def __init__(self, file: BinaryIO, name: object) -> None:
        try:
            self._file = pq.ParquetFile(file)
            stored = self._file.metadata.metadata or {}
            head, program, end = (json.loads(stored.get(key.encode(), "null")) for key in _KEYS)
            metadata.check_format(head, name)
            found = self._file.schema_arrow
            self._is_packed = PACKED_REGISTERS in found.names
            absent = ADDED_IN_FORMAT_2 if head["format"] == 1 else ()
            expected = [f for f in schema(False, self._is_packed) if f.name not in absent]
            if not found.equals(pa.schema(expected)):
                raise DamagedTrace("its columns are not those of a trace")
            self._file = pq.ParquetFile(
                file,
                metadata=self._file.metadata,
                read_dictionary=_STRINGS,
                page_checksum_verification=True,
                pre_buffer=False,
            )
        except (pa.ArrowException, OSError, ValueError) as error:
            raise DamagedTrace(error) from error
        self.header, self.catalog, self.recording = metadata.from_records(head, program, end)
        self.format, self.stated_events = head["format"], end.get("events")

    def count_events(self) -> int:
        return sum(self._group_sizes())

    def _group_sizes(self) -> list[int]:
        described = self._file.metadata
        return [described.row_group(n).num_rows for n in range(described.num_row_groups)]

    def batches(self) -> Iterator[Batch]:
        from tracer.trace.from_arrow import to_batch

        names = [name for name in self._file.schema.names if name not in ("function", "user")]
        packing = Packing() if self._is_packed else None
        try:
            # A group is read whole, since its packed registers refer to its other rows.
            for group, size in enumerate(self._group_sizes()):
                for rows in self._file.iter_batches(max(size, 1), [group], names):
                    yield to_batch(pa.table(rows), len(self.catalog.functions), packing)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise DamagedTrace(error) from error
