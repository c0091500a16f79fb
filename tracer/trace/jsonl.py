"""Writes a trace as JSON lines: a header, the events, the program, and how it ended."""

import json
from typing import BinaryIO

from tracer.record.events import Batch, Kind
from tracer.record.recording import Catalog, Recording
from tracer.text import decode
from tracer.trace import metadata
from tracer.trace._encode import Piece, json_lines
from tracer.trace.metadata import Header
from tracer.trace.schema import FIELDS, Field, Style, slot_names

_LONGEST_BUT_NAME = 4096


class Writer:
    def __init__(self, file: BinaryIO, header: Header, catalog: Catalog) -> None:
        self._file = file
        self._catalog = catalog
        self._events = 0
        self._choices = {field.name: list(map(_quoted, field.choices)) for field in FIELDS}
        self._choices["registers"] = [b",%b:" % _quoted(name) for name in slot_names(header.arch)]
        self._write_record(metadata.header_record(header))

    def write(self, batch: Batch) -> None:
        self._events += len(batch)
        names = self._choices["function"]
        for function in self._catalog.functions[len(names) :]:
            names.append(_quoted(function.name))
            self._choices["user"].append(_quoted(function.user))
        pieces = {field: self._piece(batch, field) for field in FIELDS}
        by_kind = [[pieces[field] for field in FIELDS if kind in field.kinds] for kind in Kind]
        longest = _LONGEST_BUT_NAME + max(map(len, names), default=0)
        json_lines(batch, by_kind, longest, _quoted_bytes, self._file.write)

    def finish(self, header: Header, recording: Recording) -> None:
        for record in metadata.closing_records(header, self._catalog, recording, self._events):
            self._write_record(record)

    def close(self) -> None:
        """Nothing is held but the file, which is the caller's."""

    def _piece(self, batch: Batch, field: Field) -> Piece:
        prefix = (b"{" if field is FIELDS[0] else b",") + _quoted(field.name) + b":"
        cells = getattr(batch, field.column)
        if field.style in (Style.BYTES, Style.REGISTERS) and not cells:
            cells = memoryview(b"\0")
        return Piece(prefix, field.style, cells, self._choices[field.name])

    def _write_record(self, record: metadata.Record) -> None:
        self._file.write(_quoted(record) + b"\n")


def _quoted(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _quoted_bytes(kind: int, data: memoryview) -> bytes:
    """Hexadecimal is exact; output comes as text too, for people and for `jq`."""
    text = b',"text":' + _quoted(decode(bytes(data))) if kind == Kind.OUTPUT else b""
    return _quoted(data.hex()) + text
