"""A trace as a Parquet file: the events are its table, and the rest is in its metadata."""

import json
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from tracer.record.events import BATCHES_KEPT, Batch
from tracer.trace import metadata
from tracer.trace.grouping import Grouper
from tracer.trace.metadata import DamagedTrace, Record
from tracer.trace.processes import Processes
from tracer.trace.row_groups import Joiner
from tracer.trace.schema import ADDED_IN_FORMAT_2, FIELDS, REGISTER_COLUMNS
from tracer.trace.to_arrow import Tables, schema

_KEYS = ("tracer.header", "tracer.program", "tracer.exit")
_STRINGS = [field.name for field in FIELDS if field.type == "string"]
_PAGE_ROWS = 1 << 17
_SCHEMA = schema(True, stored=True)
# These mostly hold few distinct values. Once a dictionary is full, pyarrow writes plain ones.
_REPETITIVE = ["pc"]
_DICTIONARY_BYTES = 64 << 10
# For the other numbers, byte planes are the quickest encoding and the one that zstd likes best.
_NUMBERS = [f.name for f in FIELDS if "int" in f.type and f.name not in _REPETITIVE]
_ENCODINGS = dict.fromkeys([*_NUMBERS, *REGISTER_COLUMNS], "BYTE_STREAM_SPLIT")
_ENCODINGS |= dict.fromkeys(("step", "cfa", "sp"), "DELTA_BINARY_PACKED")
_ENCODINGS |= {"process": "PLAIN", "thread": "PLAIN"}
# The guest's data is most of a file. It recurs as whole words, which a higher level finds.
_ENCODINGS |= {"value": "PLAIN", "old": "PLAIN"}
_LEVELS = {name: 3 if name in ("value", "old") else 1 for name in _SCHEMA.names}


class Writer:
    def __init__(self, file: BinaryIO, processes: Processes) -> None:
        self._head = metadata.header_record(processes.program.header)
        self._grouper, self._tables = Grouper(), Tables(processes, stored=True)
        self._joiner = Joiner(file)
        self._workers = ThreadPoolExecutor(BATCHES_KEPT)
        self._encoding: deque[Future[pa.Buffer] | None] = deque()
        """What each of the latest batches set off."""

    def write(self, batch: Batch) -> None:
        self._encode(self._grouper.add(batch))

    def finish(self, program: Record, end: Record) -> None:
        self._encode(self._grouper.rest())
        texts = map(json.dumps, (self._head, program, end))
        for part in filter(None, self._encoding):
            self._joiner.append(part.result())
        self._joiner.close(_encoded(None, dict(zip(_KEYS, texts, strict=True))))

    def _encode(self, group: list[Batch]) -> None:
        if len(self._encoding) == BATCHES_KEPT and (oldest := self._encoding.popleft()):
            self._joiner.append(oldest.result())
        task = self._workers.submit(_encoded, self._tables.of(group), {}) if group else None
        self._encoding.append(task)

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
        # These let a query pass over the registers that a group does not use.
        write_statistics=list(REGISTER_COLUMNS),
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
            self._columns = _columns(head["format"], found.names)
            if not set(self._columns.names) <= set(found.names):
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
        self.format, self.records = head["format"], (head, program, end)

    def count_events(self) -> int:
        described = self._file.metadata
        return sum(described.row_group(n).num_rows for n in range(described.num_row_groups))

    def batches(self, processes: Processes) -> Iterator[Batch]:
        from tracer.trace.from_arrow import batches_of, old_batches_of

        try:
            if self.format == 1:
                yield from old_batches_of(self._tables(), processes, self._columns.names[-1])
            else:
                yield from batches_of(self._tables(), processes)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise DamagedTrace(error) from error

    def _tables(self) -> Iterator[pa.Table]:
        """Of a useful size, however the file's rows are grouped."""
        held, rows = [], 0
        for number in range(self._file.num_row_groups):
            for part in self._file.iter_batches(_PAGE_ROWS, [number], self._columns.names):
                wanted = pa.schema(f for f in self._columns if not _is_unused(part, f.name))
                part = part.select(wanted.names)
                held.append(pa.table(part).cast(wanted))
                if (rows := rows + len(part)) >= _PAGE_ROWS // 2:
                    yield pa.concat_tables(held, promote_options="default")
                    held, rows = [], 0
        if held:
            yield pa.concat_tables(held, promote_options="default")


def _is_unused(part: pa.RecordBatch, name: str) -> bool:
    """The statistics would tell without reading, but pyarrow aborts on damaged column metadata."""
    return name in REGISTER_COLUMNS and part[name].null_count == len(part)


def _columns(format: int, found: list[str]) -> pa.Schema:
    """Those that are read."""
    unread = ("function", "user", *(ADDED_IN_FORMAT_2 if format == 1 else ()))
    unread += tuple({"flags", "block"} - set(found))
    words = pa.dictionary(pa.int32(), pa.string())
    wanted = {
        field.name: words if field.name in _STRINGS else field.type
        for field in schema(False, stored=format > 1)
        if field.name not in unread
    }
    if format == 1 and "packed_registers" in found:
        wanted["packed_registers"] = wanted.pop("registers")
    return pa.schema(wanted)
