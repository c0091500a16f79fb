"""Reads a trace of JSON lines, a few megabytes at a time."""

import json
import mmap
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tracer.record.events import Batch
from tracer.trace import metadata
from tracer.trace.from_arrow import numbers_of, to_batch
from tracer.trace.metadata import DamagedTrace
from tracer.trace.schema import FIELDS, Field, Style, slot_names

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
        self.header, self.catalog, self.recording = metadata.from_records(head, program, end)
        self._slots = {name: n for n, name in enumerate(slot_names(self.header.arch)) if name}
        self.format, self.stated_events = head["format"], end.get("events")

    def count_events(self) -> int:
        # Within a string its quotes would be escaped, so this occurs once in each event.
        return sum(lines.count(b'"kind":') for lines in self._chunks())

    def batches(self) -> Iterator[Batch]:
        types = pa.schema([(field.name, self._json_type(field)) for field in FIELDS])
        parsing = pyarrow.json.ParseOptions(types, unexpected_field_behavior="ignore")
        for lines in self._chunks():
            try:
                reading = pyarrow.json.ReadOptions(block_size=len(lines))
                table = pyarrow.json.read_json(pa.BufferReader(lines), reading, parsing)
                columns = {f.name: self._decoded(table[f.name].combine_chunks(), f) for f in FIELDS}
                if table.num_rows:
                    yield to_batch(pa.table(columns), len(self.catalog.functions))
            except (pa.ArrowException, ValueError) as error:
                raise DamagedTrace(error) from error

    def _chunks(self) -> Iterator[bytes]:
        """The events, in pieces that end with a line."""
        start = self._start
        while start < self._end:
            end = self._text.find(b"\n", min(start + _CHUNK, self._end - 1)) + 1
            lines, start = self._text[start:end], end
            self._text.madvise(mmap.MADV_DONTNEED)
            yield lines

    def _line_before(self, end: int) -> int:
        return self._text.rfind(b"\n", 0, max(end - 2, 0)) + 1

    def _record(self, start: int, end: int) -> metadata.Record:
        try:
            record = json.loads(self._text[start:end])
        except (ValueError, RecursionError):
            return {}
        return record if isinstance(record, dict) else {}

    def _json_type(self, field: Field) -> pa.DataType:
        if field.style is Style.REGISTERS:
            return pa.struct(dict.fromkeys(self._slots, pa.string()))
        is_text = field.style in (Style.HEX, Style.BYTES)
        return pa.string() if is_text else pa.type_for_alias(field.type)

    def _decoded(self, column: pa.Array, field: Field) -> pa.Array:
        if field.style is Style.HEX:
            return column.cast(pa.uint64())
        if field.style is Style.BYTES:
            known = [bytes.fromhex(text) for text in column.drop_null().to_pylist()]
            nothing = pa.nulls(len(column), pa.binary())
            return pc.replace_with_mask(nothing, column.is_valid(), pa.array(known, pa.binary()))
        return self._packed(column) if field.style is Style.REGISTERS else column

    def _packed(self, registers: pa.StructArray) -> pa.Array:
        """Each row's mask and values, as `events.changed_slots` reads them."""
        masks = np.zeros(len(registers), np.uint64)
        found = []
        for slot, texts in zip(self._slots.values(), registers.flatten(), strict=True):
            if texts.null_count < len(texts):
                rows = numbers_of(pc.indices_nonzero(texts.is_valid()))
                rank = np.bitwise_count(masks[rows])
                found.append((rows, rank, numbers_of(texts.drop_null().cast(pa.uint64()))))
                masks[rows] |= np.uint64(1 << slot)
        starts = np.zeros(len(masks) + 1, np.int32)
        np.cumsum(np.bitwise_count(masks) + (masks > 0), dtype=np.int32, out=starts[1:])
        words = np.zeros(starts[-1], np.uint64)
        words[starts[:-1][masks > 0]] = masks[masks > 0]
        for rows, rank, values in found:
            words[starts[rows] + 1 + rank] = values
        buffers = [None, pa.py_buffer(starts * 8), pa.py_buffer(words)]
        return pa.Array.from_buffers(pa.binary(), len(masks), buffers)
