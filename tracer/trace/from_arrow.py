"""Rebuilds a batch from a table of the public fields, and refuses cells that make no sense.

The compiled readers index memory by these cells, so this is where a stored trace is checked.
"""

from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tracer.record.events import COLUMN_FORMATS, REGISTER_SLOTS, Batch, Kind
from tracer.trace._registers import Gatherer
from tracer.trace.grouping import joined
from tracer.trace.metadata import DamagedTrace
from tracer.trace.processes import PerExecution, Processes
from tracer.trace.schema import ACCESSES, FIELDS, RANGES, REGISTER_COLUMNS, Field, Style

Cells = NDArray[np.unsignedinteger]

_LONGEST_STACK = 1 << 36
_PACKED_REACH = 64
"""The rows on either side that a cell of `packed_registers` may refer to."""


def batches_of(tables: Iterable[pa.Table], processes: Processes) -> Iterator[Batch]:
    """For tables with a column for each register."""
    cutter, held = (
        _Cutter(processes),
        PerExecution(processes, lambda _: array("Q", [0] * REGISTER_SLOTS)),
    )
    for table in filter(len, tables):
        whole = _batch(table, table["data"])
        gatherer = Gatherer(whole)
        for name, slot in REGISTER_COLUMNS.items():
            if name in table.column_names and table[name].null_count < len(table):
                column = table[name].combine_chunks()
                rows = numbers_of(pc.indices_nonzero(column.is_valid()))
                gatherer.add(slot, numbers_of(column).data, rows.data)
        for execution, start, stop in cutter.cut(table):
            batch = _rows(whole, start, stop, execution)
            offsets, payloads = gatherer.gather(start, stop, held.of(batch))
            batch = replace(batch, offsets=memoryview(offsets).cast("I"), payloads=payloads)
            _check_functions(batch, processes)
            yield batch


def old_batches_of(
    tables: Iterable[pa.Table], processes: Processes, registers: str
) -> Iterator[Batch]:
    """For the Parquet of format 1, which has all registers in the column of this name."""
    batches = (_batch(t, pc.coalesce(t["data"], t[registers])) for t in filter(len, tables))
    for batch in _unpacked(batches) if registers == "packed_registers" else batches:
        _check_functions(batch, processes)
        _check_registers(batch)
        yield batch


class _Cutter:
    """Tells each row's execution: those of a process follow each other, and have known sizes."""

    def __init__(self, processes: Processes) -> None:
        self._left: dict[int, deque[tuple[int, int]]] = {}
        for index, execution in enumerate(processes.executions):
            if size := processes.sizes[index]:
                self._left.setdefault(execution.process, deque()).append((index, size))

    def cut(self, table: pa.Table) -> Iterator[tuple[int, int, int]]:
        """Each run of rows, after the index of its execution."""
        processes: Cells = np.zeros(len(table), np.uint32)
        if "process" in table.column_names:
            _require(not table["process"].null_count, "an event has no process")
            processes = numbers_of(table["process"].combine_chunks())
        changes = (np.flatnonzero(np.diff(processes)) + 1).tolist()
        for start, stop in pairwise([0, *changes, len(table)]):
            left = self._left.get(int(processes[start]), deque())
            while start < stop:
                _require(bool(left), "a process has more events than it states")
                index, size = left.popleft()
                end = min(start + size, stop)
                if end - start < size:
                    left.appendleft((index, size - (end - start)))
                yield index, start, end
                start = end


def _unpacked(batches: Iterable[Batch]) -> Iterator[Batch]:
    """All but the last batch are longer than a cell's reach."""
    from tracer.trace._unpacking import Unpacker

    unpacker, before = Unpacker(), list[Batch]()
    for batch, following in pairwise(chain(batches, [None])):
        assert batch is not None
        after = [_rows(following, 0, _PACKED_REACH)] if following else []
        yield unpacker.unpack(batch, joined([*before, batch, *after]), sum(map(len, before)))
        before = [_rows(batch, max(len(batch) - _PACKED_REACH, 0), len(batch))]


def _rows(batch: Batch, start: int, stop: int, execution: int = 0) -> Batch:
    columns = {name: getattr(batch, name)[start:stop] for name in COLUMN_FORMATS}
    columns |= {"offsets": batch.offsets[start : stop + 1], "payloads": batch.payloads}
    return Batch(**columns, execution=execution)


def _batch(table: pa.Table, payloads: pa.ChunkedArray) -> Batch:
    rows = table.num_rows
    columns = {name: np.zeros(rows, form) for name, form in COLUMN_FORMATS.items()}
    rows_of: dict[tuple[Kind, ...], NDArray[np.bool_]] = {}
    for field in FIELDS:
        is_looked_up = field.style is Style.CHOICE and not field.choices
        is_absent = not field.column or field.name not in table.column_names
        if field.type == "binary" or is_looked_up or is_absent:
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
    columns["offsets"], columns["payloads"] = _payloads(payloads.combine_chunks())
    batch = Batch.of(columns.values())
    _check(batch)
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


def _payloads(merged: pa.Array) -> tuple[Cells, Cells]:
    _, offsets, data = merged.buffers()
    ends = np.frombuffer(offsets, np.uint32, len(merged) + 1, merged.offset * 4)
    return ends, np.frombuffer(data or b"", np.uint8)


def _check(batch: Batch) -> None:
    kind, size, step, offsets = map(np.asarray, (batch.kind, batch.size, batch.step, batch.offsets))
    lengths = np.diff(offsets)
    _require(bool(np.all(step[1:] >= step[:-1])), "steps are out of order")
    accesses = _is_any(kind, ACCESSES)
    _require(not (accesses & (size - np.uint8(1) > 7)).any(), "an access is not 1 to 8 bytes")
    stacks = np.flatnonzero(_is_any(kind, (*RANGES, Kind.FREE)))
    extents = np.asarray(batch.value)[stacks]
    fits = (lengths[stacks] <= extents) & (extents <= _LONGEST_STACK)
    _require(bool(fits.all()), "a range has an impossible length")


def _check_functions(batch: Batch, processes: Processes) -> None:
    count = len(processes.executions[batch.execution].catalog.functions)
    unknown = (np.asarray(batch.kind) == Kind.ENTER.value) & (np.asarray(batch.old) >= count)
    _require(not unknown.any(), "an event names an unknown function")


def _check_registers(batch: Batch) -> None:
    kind, offsets = np.asarray(batch.kind), np.asarray(batch.offsets)
    lengths = np.diff(offsets)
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
