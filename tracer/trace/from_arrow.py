"""Rebuilds a batch from a table of the public fields, and refuses cells that make no sense.

The compiled readers index memory by these cells, so this is where a stored trace is checked.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tracer.record.events import COLUMN_FORMATS, REGISTER_SLOTS, Batch, Kind
from tracer.trace._packing import Packing
from tracer.trace.metadata import DamagedTrace
from tracer.trace.schema import FIELDS, PACKED_REGISTERS, Field, Style

Cells = NDArray[np.unsignedinteger]

_LONGEST_STACK = 1 << 36


def to_batch(table: pa.Table, function_count: int, packing: Packing | None = None) -> Batch:
    rows = table.num_rows
    columns = {name: np.zeros(rows, form) for name, form in COLUMN_FORMATS.items()}
    rows_of: dict[tuple[Kind, ...], NDArray[np.bool_]] = {}
    for field in FIELDS:
        is_looked_up = field.style is Style.CHOICE and not field.choices
        if field.type == "binary" or is_looked_up or field.column not in columns:
            continue
        column = table[field.name].combine_chunks()
        if len(field.kinds) == len(Kind):
            _require(not column.null_count, f"an event has no {field.name}")
            columns[field.column] = _cells(column, field).astype(columns[field.column].dtype)
            continue
        if field.kinds not in rows_of:
            rows_of[field.kinds] = _is_any(columns["kind"], field.kinds)
        wanted = rows_of[field.kinds]
        if field.style is not Style.OPTIONAL:
            whole = rows - column.null_count == np.count_nonzero(wanted)
            _require(whole, f"an event lacks its {field.name}, or has one that it should not")
        else:
            column = column.fill_null(0)
        if column.null_count < rows:
            cells = _cells(column, field).astype(columns[field.column].dtype, copy=False)
            columns[field.column] |= cells * wanted
    columns["offsets"], columns["payloads"] = _payloads(table)
    if "process" in table.column_names:
        _require(not pc.max(table["process"]).as_py(), "an event is of a second process")
    batch = Batch.of(columns.values())
    if packing:
        batch = packing.unpack(batch)
    _check(batch, function_count)
    return batch


def _is_any(kinds: Cells, wanted: tuple[Kind, ...]) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = np.logical_or.reduce([kinds == kind.value for kind in wanted])
    return found


def _cells(column: pa.Array, field: Field) -> Cells:
    """The column's numbers. What stands in place of a null is arbitrary."""
    if field.type == "bool":
        return numbers_of(column.fill_null(False).cast(pa.uint8())) * field.choices.index(True)
    if field.choices:
        column = column.dictionary_encode()
        words = column.dictionary.to_pylist()
        _require(set(words) <= set(field.choices), f"an event has an unknown {field.name}")
        numbers = np.array([field.choices.index(word) for word in words], np.uint8)
        return numbers.take(numbers_of(column.indices), mode="clip")
    return numbers_of(column)


def numbers_of(column: pa.Array) -> Cells:
    """Unlike `to_numpy`, this takes nulls, and needs no pyarrow that knows of NumPy."""
    width = column.type.bit_width // 8
    return np.frombuffer(column.buffers()[1], f"u{width}", len(column), column.offset * width)


def _payloads(table: pa.Table) -> tuple[Cells, Cells]:
    registers = PACKED_REGISTERS if PACKED_REGISTERS in table.column_names else "registers"
    merged = pc.coalesce(table["data"], table[registers]).combine_chunks()
    _, offsets, data = merged.buffers()
    ends = np.frombuffer(offsets, np.uint32, len(merged) + 1, merged.offset * 4)
    return ends, np.frombuffer(data or b"", np.uint8)


def _check(batch: Batch, function_count: int) -> None:
    kind, size, step, offsets = map(np.asarray, (batch.kind, batch.size, batch.step, batch.offsets))
    lengths = np.diff(offsets)
    _require(bool(np.all(step[1:] >= step[:-1])), "steps are out of order")
    unknown = (kind == Kind.ENTER.value) & (np.asarray(batch.old) >= function_count)
    _require(not unknown.any(), "an event names an unknown function")
    accesses = _is_any(kind, (Kind.WRITE, Kind.READ))
    _require(not (accesses & (size - np.uint8(1) > 7)).any(), "an access is not 1 to 8 bytes")
    stacks = np.flatnonzero(kind == Kind.STACK.value)
    extents = np.asarray(batch.value)[stacks]
    fits = (lengths[stacks] <= extents) & (extents <= _LONGEST_STACK)
    _require(bool(fits.all()), "a stack has an impossible length")
    rows = np.flatnonzero(_is_any(kind, FIELDS[-1].kinds) & (lengths > 0))
    if len(rows):
        _require(bool(lengths[rows].min() >= 16), "an event's registers are cut short")
        windows = np.ndarray(len(batch.payloads) - 7, "<u8", batch.payloads, 0, (1,))
        masks = windows[offsets[rows]]
        sizes = 8 + 8 * np.bitwise_count(masks).astype(np.uint32)
        whole = (sizes == lengths[rows]) & (masks >> REGISTER_SLOTS == 0)
        _require(bool(whole.all()), "an event's registers are cut short")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise DamagedTrace(problem)
