"""A trace as a Parquet file: the events are its table, and the rest is in its metadata."""

import json
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from tracer.record.events import BATCHES_KEPT, Batch
from tracer.record.recording import Catalog, Recording
from tracer.trace import metadata
from tracer.trace.metadata import DamagedTrace, Header
from tracer.trace.row_groups import Joiner
from tracer.trace.schema import FIELDS
from tracer.trace.to_arrow import Tables, schema
from tracer.workers import Task, Workers

_KEYS = ("tracer.header", "tracer.program", "tracer.exit")
_STRINGS = [field.name for field in FIELDS if field.type == "string"]
_ROWS_AT_ONCE = 1 << 17
# This mostly holds few distinct values. Once a dictionary is full, pyarrow writes plain ones.
_REPETITIVE = ["pc"]
_DICTIONARY_BYTES = 64 << 10
# For the other numbers, byte planes are the quickest encoding and the one that zstd likes best.
_NUMBERS = [f.name for f in FIELDS if "int" in f.type and f.name not in _REPETITIVE]
_ENCODINGS = dict.fromkeys(_NUMBERS, "BYTE_STREAM_SPLIT")
_ENCODINGS |= {"step": "DELTA_BINARY_PACKED", "thread": "PLAIN"}
# The guest's data is most of a file. It recurs as whole words, which a higher level finds.
_ENCODINGS |= {"value": "PLAIN", "old": "PLAIN"}
_LEVELS = {f.name: 3 if f.name in ("value", "old", "registers") else 1 for f in FIELDS}


class Writer:
    def __init__(self, file: BinaryIO, header: Header, catalog: Catalog) -> None:
        self._header, self._catalog = header, catalog
        self._tables = Tables(catalog.functions)
        self._joiner = Joiner(file)
        self._workers = Workers(BATCHES_KEPT)
        self._encoding: deque[Task[pa.Buffer]] = deque()

    def write(self, batch: Batch) -> None:
        if len(self._encoding) == BATCHES_KEPT:
            self._joiner.append(self._encoding.popleft().result())
        self._encoding.append(self._workers.submit(partial(_encoded, self._tables.of(batch), {})))

    def close(self, recording: Recording | None) -> None:
        self._workers.close()
        if recording is not None:
            head = metadata.header_record(self._header)
            closing = metadata.closing_records(self._header, self._catalog, recording)
            records = dict(zip(_KEYS, map(json.dumps, (head, *closing)), strict=True))
            for task in self._encoding:
                self._joiner.append(task.result())
            self._joiner.close(_encoded(None, records))


def _encoded(table: pa.Table | None, records: dict[str, str]) -> pa.Buffer:
    """A whole Parquet file."""
    output = pa.BufferOutputStream()
    with pq.ParquetWriter(
        output,
        schema(True),
        compression="zstd",
        compression_level=_LEVELS,
        use_dictionary=_STRINGS + _REPETITIVE,
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        column_encoding=_ENCODINGS,
        # Version 2 leaves the marks of nulls uncompressed, and they would be most of the file.
        data_page_version="1.0",
        write_statistics=False,
        write_page_checksum=True,
        write_batch_size=_ROWS_AT_ONCE // 16,
        max_rows_per_page=_ROWS_AT_ONCE,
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
            if not self._file.schema_arrow.equals(schema(False)):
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

    def batches(self) -> Iterator[Batch]:
        from tracer.trace.from_arrow import to_batch

        names = [field.name for field in FIELDS if field.name not in ("function", "user")]
        try:
            for group in range(self._file.num_row_groups):
                for rows in self._file.iter_batches(_ROWS_AT_ONCE, [group], names):
                    yield to_batch(pa.table(rows), len(self.catalog.functions))
        except (pa.ArrowException, OSError, ValueError) as error:
            raise DamagedTrace(error) from error
