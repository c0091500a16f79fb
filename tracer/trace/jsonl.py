"""Writes a trace as JSON lines: a header, the events, the program, and how it ended."""

import json
from typing import BinaryIO

from tracer.record.events import Batch, Kind
from tracer.record.executions import Execution
from tracer.text import decode
from tracer.trace import metadata
from tracer.trace._encode import Piece, json_lines
from tracer.trace.processes import Processes
from tracer.trace.schema import FIELDS, Field, Style, slot_names

_LONGEST_BUT_NAME = 4096

_Choices = dict[str, list[bytes]]


class Writer:
    def __init__(self, file: BinaryIO, processes: Processes) -> None:
        self._file, self._processes = file, processes
        self._by_catalog: dict[int, _Choices] = {}
        self._write_record(metadata.header_record(processes.program.header))

    def write(self, batch: Batch) -> None:
        choices = self._choices(self._processes.executions[batch.execution])
        pieces = [(field.kinds, _piece(batch, field, choices[field.name])) for field in FIELDS]
        by_kind = [[piece for kinds, piece in pieces if kind in kinds] for kind in Kind]
        longest = _LONGEST_BUT_NAME + max(map(len, choices["function"]), default=0)
        json_lines(batch, by_kind, longest, _quoted_bytes, self._file.write)

    def finish(self, program: metadata.Record, end: metadata.Record) -> None:
        self._write_record(program)
        self._write_record(end)

    def close(self) -> None:
        """Nothing is held but the file, which is the caller's."""

    def _choices(self, execution: Execution) -> _Choices:
        if (choices := self._by_catalog.get(id(execution.catalog))) is None:
            choices = {field.name: list(map(_quoted, field.choices)) for field in FIELDS}
            choices["registers"] = [b",%b:" % _quoted(name) for name in slot_names(execution.arch)]
            self._by_catalog[id(execution.catalog)] = choices
        for function in execution.catalog.functions[len(choices["function"]) :]:
            choices["function"].append(_quoted(function.name))
            choices["user"].append(_quoted(function.user))
        choices["process"] = [_quoted(execution.process)] * len(Kind)
        return choices

    def _write_record(self, record: metadata.Record) -> None:
        self._file.write(_quoted(record) + b"\n")


def _piece(batch: Batch, field: Field, choices: list[bytes]) -> Piece:
    prefix = b'%b"%b":' % (b"{" if field is FIELDS[0] else b",", field.name.encode())
    if not field.column:
        # It is the same for every kind.
        return Piece(prefix, Style.CHOICE, batch.kind, choices)
    cells = getattr(batch, field.column)
    if field.style in (Style.BYTES, Style.REGISTERS) and not cells:
        cells = memoryview(b"\0")
    return Piece(prefix, field.style, cells, choices)


def _quoted(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _quoted_bytes(kind: int, data: memoryview) -> bytes:
    """Hexadecimal is exact; output comes as text too, for people and for `jq`."""
    text = b',"text":' + _quoted(decode(bytes(data))) if kind == Kind.OUTPUT else b""
    return _quoted(data.hex()) + text
