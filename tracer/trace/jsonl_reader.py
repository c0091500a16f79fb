"""Reads a trace of JSON lines, a few megabytes at a time."""

import json
import mmap
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tracer.record.events import Batch
from tracer.trace import metadata
from tracer.trace.from_arrow import batches_of
from tracer.trace.metadata import DamagedTrace
from tracer.trace.processes import Processes
from tracer.trace.schema import (
    ADDED_IN_FORMAT_2,
    FIELDS,
    REGISTER_COLUMNS,
    Field,
    Style,
    slot_names,
)

_CHUNK = 8 << 20


class Reader:
    def __init__(self, file: BinaryIO, name: object) -> None:
        self._text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._start = self._text.find(b"\n") + 1
        head = self._record(0, self._start or len(self._text))
        metadata.check_format(head, name)
        last = self._line_before(len(self._text))
        self._end = self._line_before(last)
        program, end = self._record(self._end, last), self._record(last, len(self._text))
        if (program.get("kind"), end.get("kind")) != ("program", "exit"):
            raise DamagedTrace("it stops before its exit record")
        self.format, self.records = head["format"], (head, program, end)

    def count_events(self) -> int:
        # Within a string its quotes would be escaped, so this occurs once in each event.
        return sum(lines.count(b'"kind":') for lines in self._chunks())

    def batches(self, processes: Processes) -> Iterator[Batch]:
        try:
            yield from batches_of(self._tables(processes), processes)
        except (pa.ArrowException, ValueError) as error:
            raise DamagedTrace(error) from error

    def _tables(self, processes: Processes) -> Iterator[pa.Table]:
        """With the columns of a Parquet file."""
        spellings = [
            slot_names(arch) for arch in {execution.arch for execution in processes.executions}
        ]
        names = {c: {s[slot] for s in spellings} - {""} for c, slot in REGISTER_COLUMNS.items()}
        fields = [f for f in FIELDS[:-1] if self.format > 1 or f.name not in ADDED_IN_FORMAT_2]
        types = {field.name: _json_type(field) for field in fields}
        types["registers"] = pa.struct({n: pa.string() for each in names.values() for n in each})
        parsing = pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore")
        for lines in self._chunks():
            reading = pyarrow.json.ReadOptions(block_size=len(lines))
            table = pyarrow.json.read_json(pa.BufferReader(lines), reading, parsing)
            columns = {f.name: _decoded(table[f.name].combine_chunks(), f) for f in fields}
            for column in filter(names.get, names):
                texts = (pc.struct_field(table["registers"], name) for name in names[column])
                columns[column] = pc.coalesce(*texts).cast(pa.uint64())
            yield pa.table(columns)

    def _chunks(self) -> Iterator[bytes]:
        """The events, in pieces that end with a line."""
        start = self._start
        while start < self._end:
            end = self._text.find(b"\n", min(start + _CHUNK, self._end - 1)) + 1
            lines, start = self._text[start:end], end
            self._text.madvise(mmap.MADV_DONTNEED)
            yield lines

    def _line_before(self, end: int) -> int:
        """Where the last line that is not blank starts."""
        while end and self._text[end - 1] in b" \r\n":
            end -= 1
        return self._text.rfind(b"\n", 0, end) + 1

    def _record(self, start: int, end: int) -> metadata.Record:
        try:
            record = json.loads(self._text[start:end])
        except (ValueError, RecursionError):
            return {}
        return record if isinstance(record, dict) else {}


def _json_type(field: Field) -> pa.DataType:
    is_text = field.style in (Style.HEX, Style.BYTES)
    return pa.string() if is_text else pa.type_for_alias(field.type)


def _decoded(column: pa.Array, field: Field) -> pa.Array:
    if field.style is Style.BYTES:
        known = [bytes.fromhex(text) for text in column.drop_null().to_pylist()]
        nothing = pa.nulls(len(column), pa.binary())
        return pc.replace_with_mask(nothing, column.is_valid(), pa.array(known, pa.binary()))
    return column.cast(pa.uint64()) if field.style is Style.HEX else column
