"""Shows a batch as an Arrow table of the public fields, mostly without copying it."""

from array import array
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import pyarrow as pa

from tracer.record.events import Batch, Kind
from tracer.record.recording import Function
from tracer.trace._encode import Planes, count_needed, look_up, rows_of, select_filled, select_where
from tracer.trace.schema import FIELDS, PACKED_REGISTERS, Field, Style

_SELECTIONS = {field.kinds for field in FIELDS if len(field.kinds) < len(Kind)}


@cache
def schema(dictionaries: bool, packed: bool = False) -> pa.Schema:
    """With `dictionaries`, strings are indices into a list, as `Tables` makes them."""

    def name_of(field: Field) -> str:
        return PACKED_REGISTERS if packed and field.style is Style.REGISTERS else field.name

    def type_of(field: Field) -> pa.DataType:
        if field.type == "string" and dictionaries:
            return pa.dictionary(pa.int8() if field.choices else pa.int32(), pa.string())
        return pa.type_for_alias(field.type)

    return pa.schema([pa.field(name_of(f), type_of(f), len(f.kinds) < len(Kind)) for f in FIELDS])


class Tables:
    """Converts the batches of one run. `functions` may grow while the run goes on."""

    def __init__(self, functions: Sequence[Function], packed: bool = False) -> None:
        self._schema = schema(True, packed)
        self._functions = functions
        self._names: dict[str, int] = {}
        self._name_numbers = array("i")
        self._is_user = b""
        self._dictionary = _strings(())

    def of(self, batch: Batch) -> pa.Table:
        """The table shares the batch's memory."""
        entries, planes = rows_of(batch.kind, Kind.ENTER), Planes(batch.kind)
        self._learn_functions(count_needed(entries, batch.old))
        chosen = {kinds: planes.select(kinds) for kinds in _SELECTIONS}
        columns = [
            self._column(batch, entries, field, described.type, chosen.get(field.kinds))
            for field, described in zip(FIELDS, self._schema, strict=True)
        ]
        return pa.Table.from_arrays(columns, schema=self._schema)

    def _learn_functions(self, count: int) -> None:
        """No more than the batch needs: how far the recorder is ahead differs from run to run."""
        if new := self._functions[len(self._name_numbers) : count]:
            names = self._names
            self._name_numbers.extend(names.setdefault(f.name, len(names)) for f in new)
            self._is_user += bytes(function.user for function in new)
            self._dictionary = _strings(tuple(names))

    def _column(
        self,
        batch: Batch,
        entries: memoryview,
        field: Field,
        type: pa.DataType,
        present: bytearray | None,
    ) -> pa.Array:
        cells: memoryview = getattr(batch, field.column)
        contents: list[memoryview | bytes | bytearray] = [cells]
        if field.style is Style.OPTIONAL:
            present = select_where(entries, cells, None)
        elif field.type == "binary":
            contents = [batch.offsets, cells]
            if field.style is Style.REGISTERS:
                present = select_filled(present, batch.offsets)
        elif field.type == "bool" and field.choices:
            contents = [Planes(cells).select([field.choices.index(True)])]
        elif field.type == "bool":
            contents = [select_where(entries, cells, self._is_user)]
        elif len(set(field.choices)) < len(field.choices):
            numbers = bytes(map(field.choices.index, field.choices)).ljust(256, b"\0")
            contents = [bytes(cells).translate(numbers)]
        elif field.style is Style.CHOICE and not field.choices:
            contents = [look_up(entries, cells, memoryview(self._name_numbers))]
        buffers = [pa.py_buffer(present) if present else None, *map(pa.py_buffer, contents)]
        if field.type != "string":
            return pa.Array.from_buffers(type, len(batch), buffers)
        words = _choices(field.choices) if field.choices else self._dictionary
        return pa.DictionaryArray.from_buffers(type, len(batch), buffers, words)


@cache
def _choices(choices: tuple[str, ...]) -> pa.Array:
    return _strings(tuple(dict.fromkeys(choices)))


def _strings(texts: tuple[str, ...]) -> pa.Array:
    """Built from buffers, since `pyarrow.array` would import pandas where that is installed."""
    encoded = [text.encode("utf-8", "backslashreplace") for text in texts]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)
