"""Every version of every row of the stack, worked out only where something has changed."""

from collections.abc import Hashable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from tracer.analysis.cells import Cells, Row
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.spelling import format_value
from tracer.render.page.calls import Call
from tracer.render.page.packing import NONE, Pools, Table, exact
from tracer.render.page.pointers import NotingValues, Watchers
from tracer.render.page.shapes import NO_SHAPE, Shape, Shapes
from tracer.trace.state import State

FREE_WORDS = 6
"""How many words are shown below the innermost frame."""

_MOST_BYTES = 32
"""How much of a row the page has as raw bytes."""
_LONGEST_STRING = 256
_MOST_REMEMBERED = 1 << 17
_LARGEST_REMEMBERED = 64
_NOBODY = (0, NONE)

Spelling = tuple[tuple[int, int, bool, int, int], int | None]
"""The first fields of a Version, and who left the bytes if they are stale."""


class Version(NamedTuple):
    """A row of the table, after its call, address and moment. Texts are given by number."""

    slot: int
    value: int
    stale: bool
    target: int
    bytes: int
    written: int
    writer: int


_GONE = Version(NONE, 0, False, 0, 0, 0, 0)


class History:
    """Is told what has changed; `record` then reads those rows from the state."""

    def __init__(self, layouts: Layouts, state: State, pools: Pools) -> None:
        self.table = Table("call", "address", "moment", *Version._fields)
        self.shapes = Shapes(layouts, pools.texts)
        self._values = NotingValues(layouts, state)
        self._layouts, self._state, self._pools = layouts, state, pools
        self._cells = Cells(layouts, state, self._values)
        self._word = state.arch.word
        self._free_slot = self.shapes.add_row(self._word, "free", "", "")
        self._shape: dict[Call, Shape] = {}
        self._latest: dict[Call, dict[int, Version]] = {}
        self._free: dict[int, Hashable] = {}
        self._known: dict[Hashable, Spelling] = {}
        self._into_frames, self._into_free = Watchers(), Watchers()
        self._unsettled: Call | None = None
        self._due: dict[tuple[Call, int], int | None] = {}
        """The rows to read, each with an address in it that has just been written."""
        self._writer_name = cache(self._name_writer)
        self._untyped = lru_cache(1 << 14)(lambda data: pools.texts[format_value(None, data)])

    @property
    def is_due(self) -> bool:
        return bool(self._due)

    def shape_of(self, call: Call) -> Shape:
        return self._shape.get(call, NO_SHAPE)

    def reshape(self, call: Call, shape: Shape) -> None:
        before = self._shape.get(call, NO_SHAPE)
        if self._unsettled is call:
            # Rows go by the next instruction, and pointers by the last: they follow a step later.
            self._retarget(call)
            self._unsettled = None
        if shape is before:
            return
        self._unsettled = call
        self._shape[call] = shape
        for offset in before.rows.keys() | shape.rows.keys():
            if before.rows.get(offset) is not shape.rows.get(offset):
                self._due.setdefault((call, offset), None)
        self._retarget(call)

    def close(self, call: Call) -> None:
        self._shape.pop(call, None)
        self._latest.pop(call, None)
        self._retarget(call)

    def touch(self, calls: Iterable[Call], low: int, high: int) -> None:
        """These bytes have been written, or reserved."""
        for call in calls:
            shape, cfa = self.shape_of(call), call.frame.cfa
            if high <= cfa + shape.bottom:
                continue
            for offset, (row, _) in shape.rows.items():
                if low < cfa + offset + row.size and cfa + offset < high:
                    self._due[call, offset] = max(low, cfa + offset)
                elif shape.dynamic and row.label.role == "dynamic":
                    self._due.setdefault((call, offset), None)
        for key in self._into_free.take(low - _LONGEST_STRING, high):
            self._due.setdefault(key, None)

    def record(self, moment: int) -> None:
        for (call, offset), touched in self._due.items():
            if not call.open:
                continue
            latest = self._latest.setdefault(call, {})
            before, found = latest.get(offset, _GONE), self.shape_of(call).rows.get(offset)
            version = self._read(call, *found, touched, before) if found else _GONE
            if version != before:
                latest[offset] = version
                self.table.add((call.number, exact(call.frame.cfa + offset), moment, *version))
        self._due.clear()

    def record_free(self, floor: int, moment: int) -> None:
        """The words below `floor`, as far as the stack goes."""
        state, word = self._state, self._word
        bottom = max((low for low, high in state.stacks if low <= floor <= high), default=floor)
        for address in range(max(floor - FREE_WORDS * word, bottom), floor, word):
            data = state.read(address, word)
            step, function = max(
                state.writer(address) or _NOBODY, state.writer(address + word - 4) or _NOBODY
            )
            if self._free.get(address) != (data, step):
                self._free[address] = data, step
                shown = self._free_slot, self._untyped(data), True, 0, self._pools.data[data]
                self.table.add((NONE, address, moment, *shown, step, self._writer_name(function)))

    def _retarget(self, call: Call) -> None:
        """Pointers into a frame depend on whether it is open, and on what it keeps where."""
        if call.fitted:
            slots, cfa = call.fitted.layout.slots, call.frame.cfa
            low, high = cfa + slots[-1].offset, cfa + slots[0].end
            for key in self._into_frames.take(low, high):
                self._due.setdefault(key, None)

    def _read(
        self, call: Call, row: Row, slot: int, touched: int | None, before: Version
    ) -> Version:
        state, frame = self._state, call.frame
        address, small = frame.cfa + row.offset, row.size <= _LARGEST_REMEMBERED
        key = None
        if small and row.label.role != "dynamic":
            fresh = state.written_since(0 if row.offset >= 0 else frame.step, address, row.size)
            key = slot, state.read(address, row.size), fresh
        contents, left_by = self._known.get(key) or self._spell(call, row, slot, key)
        places = range(address, address + min(row.size, _LARGEST_REMEMBERED), 4)
        writers = map(state.writer, (*places, touched or address))
        step, function = max(filter(None, writers), default=_NOBODY)
        writer = self._writer_name(function)
        if before.slot == contents[0] and before.written > step:
            # Only some of the bytes were asked about.
            step, writer = before.written, before.writer
        return Version(*contents, step, writer if key or left_by is None else left_by)

    def _spell(self, call: Call, row: Row, slot: int, key: Hashable) -> Spelling:
        """Remembered under `key`, unless it depends on more than the row's own bytes."""
        values, texts = self._values, self._pools.texts
        values.chain = call.chain
        values.targets.clear()
        cell = self._cells.cell(row, call.frame, call.pc)
        for target in values.targets:
            self._into_frames.add(target, call, row.offset)
            if row.label.role != "saved_register" and not values.owner(target):
                self._into_free.add(target, call, row.offset)
        if cell.row is not row:
            slot = self.shapes.number_of(cell.row)
        data = self._pools.data[self._state.read(cell.address, min(row.size, _MOST_BYTES))]
        contents = slot, texts[cell.value], cell.stale, cell.points_to or 0, data
        spelling = contents, texts[cell.left_by or ""] if cell.stale else None
        if key and not values.targets and not cell.points_to:
            if len(self._known) > _MOST_REMEMBERED:
                self._known.clear()
            self._known[key] = spelling
        return spelling

    def _name_writer(self, function: int) -> int:
        program = self._layouts.program
        name = program.short_name(program.functions[function]) if function >= 0 else ""
        return self._pools.texts[name]
