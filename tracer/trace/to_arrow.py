"""Shows batches as an Arrow table of the public fields, mostly without copying them."""

from array import array
from bisect import bisect_left
from collections import deque
from functools import cache
from itertools import accumulate
from mmap import MAP_PRIVATE, mmap

import pyarrow as pa

from tracer.record.events import BATCHES_KEPT, REGISTER_SLOTS, Batch, Detail, Kind
from tracer.record.executions import Execution
from tracer.record.recording import is_thunk
from tracer.trace._encode import Planes, count_needed, look_up, rows_of, select_filled, select_where
from tracer.trace._registers import Spreader
from tracer.trace._replay import Replay
from tracer.trace.grouping import joined
from tracer.trace.processes import PerExecution, Processes
from tracer.trace.schema import (
    ARGUMENT_COLUMNS,
    FIELDS,
    REGISTER_COLUMNS,
    RESULT_COLUMN,
    Field,
    Style,
    slot_names,
)

_SELECTIONS = {field.kinds for field in FIELDS if len(field.kinds) < len(Kind)}


@cache
def schema(dictionaries: bool, stored: bool = False) -> pa.Schema:
    """With `dictionaries`, strings are indices into a list, as `Tables` makes them.

    A `stored` table has a column for each register.
    """

    def type_of(field: Field) -> pa.DataType:
        if field.type == "string" and dictionaries:
            return pa.dictionary(pa.int8() if field.choices else pa.int32(), pa.string())
        return pa.type_for_alias(field.type)

    fields = [pa.field(f.name, type_of(f), len(f.kinds) < len(Kind)) for f in FIELDS]
    if stored:
        fields[-1:] = (pa.field(name, pa.uint64()) for name in REGISTER_COLUMNS)
    return pa.schema(fields)


class Tables:
    """Converts the batches of one run, in order."""

    def __init__(self, processes: Processes, stored: bool = False) -> None:
        self._processes, self._schema = processes, schema(True, stored)
        self._spreaders = PerExecution(processes, _spreader) if stored else None
        self._memory: deque[mmap] = deque()
        self._names: dict[str, int] = {}
        self._dictionary = _strings(())
        self._functions: dict[int, tuple[array[int], bytes]] = {}
        """For each catalog, what `look_up` and `spread` need to know of its functions."""

    def of(self, group: list[Batch]) -> pa.Table:
        """The table may share the batches' memory. A stored one lasts as long as a batch does."""
        batch = joined(group)
        entries, planes = rows_of(batch.kind, Kind.ENTER), Planes(batch.kind)
        chosen = {kinds: planes.select(kinds) for kinds in _SELECTIONS}
        found = self._look_up(group, batch, entries)
        columns = [
            self._column(batch, field, described.type, chosen.get(field.kinds), found)
            for field, described in zip(FIELDS, self._schema, strict=False)
            if field.name == described.name
        ]
        if self._spreaders:
            columns += self._registers(self._spreaders, group, len(batch))
        return pa.Table.from_arrays(columns, schema=self._schema)

    def _look_up(
        self, group: list[Batch], batch: Batch, entries: memoryview
    ) -> dict[str, bytearray]:
        """The fields that depend on a row's execution."""
        names, users = bytearray(4 * len(batch)), bytearray(len(batch) // 8 + 1)
        processes, start = bytearray(), 0
        for part in group:
            execution, stop = self._processes.executions[part.execution], start + len(part)
            rows = entries[bisect_left(entries, start) : bisect_left(entries, stop)]
            table = self._learn_functions(execution, count_needed(rows, batch.old))
            look_up(rows, batch.old, memoryview(table), memoryview(names).cast("i"), users)
            processes += execution.process.to_bytes(4, "little") * len(part)
            start = stop
        if len(self._dictionary) < len(self._names):
            self._dictionary = _strings(tuple(self._names))
        return {"function": names, "user": users, "process": processes}

    def _learn_functions(self, execution: Execution, count: int) -> "array[int]":
        """No more than the batch needs: how far the recorder is ahead differs from run to run."""
        names, detail = self._names, self._processes.program.header.detail
        table, hidden = self._functions.get(id(execution.catalog)) or (array("i"), b"")
        new = execution.catalog.functions[len(table) : count]
        table.extend(2 * names.setdefault(f.name, len(names)) + f.user for f in new)
        hidden += bytes(detail < (Detail.STEPS if is_thunk(f) else Detail.WRITES) for f in new)
        self._functions[id(execution.catalog)] = table, hidden
        return table

    def _column(
        self,
        batch: Batch,
        field: Field,
        type: pa.DataType,
        present: bytearray | None,
        found: dict[str, bytearray],
    ) -> pa.Array:
        cells = memoryview(found[field.name]) if field.name in found else vars(batch)[field.column]
        contents: list[memoryview | bytes | bytearray] = [cells]
        if field.style is Style.OPTIONAL:
            present = select_where(rows_of(batch.kind, field.kinds[0]), cells)
        elif field.type == "binary":
            contents = [batch.offsets, cells]
            if field.style is Style.REGISTERS:
                present = select_filled(present, batch.offsets)
        elif field.type == "bool" and field.choices:
            contents = [Planes(cells).select([field.choices.index(True)])]
        elif len(set(field.choices)) < len(field.choices):
            numbers = bytes(map(field.choices.index, field.choices)).ljust(256, b"\0")
            contents = [bytes(cells).translate(numbers)]
        buffers = [pa.py_buffer(present) if present else None, *map(pa.py_buffer, contents)]
        if field.type != "string":
            return pa.Array.from_buffers(type, len(batch), buffers)
        words = _choices(field.choices) if field.choices else self._dictionary
        return pa.DictionaryArray.from_buffers(type, len(batch), buffers, words)

    def _registers(
        self, spreaders: PerExecution[Spreader], group: list[Batch], rows: int
    ) -> list[pa.Array]:
        room = -(-rows // 64) * 64
        size = 8 * REGISTER_SLOTS * room
        # Fresh pages would cost more than the work. Only cells that are present are ever touched.
        memory = self._memory.popleft() if len(self._memory) == BATCHES_KEPT else None
        if memory is None or len(memory) < size:
            memory = mmap(-1, size, flags=MAP_PRIVATE)
        self._memory.append(memory)
        cells, present = memoryview(memory)[:size].cast("Q"), bytearray(size // 64)
        used = start = 0
        for batch in group:
            hidden = self._functions[id(self._processes.executions[batch.execution].catalog)][1]
            used |= spreaders.of(batch).spread(batch, hidden, start, cells, present)
            start += len(batch)
        buffers = [pa.py_buffer(present), pa.py_buffer(memory)]
        return [
            pa.Array.from_buffers(
                pa.uint64(), rows, buffers, -1 if used >> n & 1 else rows, n * room
            )
            for n in REGISTER_COLUMNS.values()
        ]


def _spreader(execution: Execution) -> Spreader:
    def mask(*names: str) -> int:
        return sum(1 << REGISTER_COLUMNS[name] for name in names)

    arch = execution.arch
    every = mask(*(name for name, slot in REGISTER_COLUMNS.items() if slot_names(arch)[slot]))
    arguments = mask(*(name for name in ARGUMENT_COLUMNS if name in arch.registers))
    replay = Replay(arch.word, execution.catalog.functions)
    return Spreader(replay, every, arguments, mask(RESULT_COLUMN))


@cache
def _choices(choices: tuple[str, ...]) -> pa.Array:
    return _strings(tuple(dict.fromkeys(choices)))


def _strings(texts: tuple[str, ...]) -> pa.Array:
    """Built from buffers, since `pyarrow.array` would import pandas where that is installed."""
    encoded = [text.encode("utf-8", "backslashreplace") for text in texts]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)
