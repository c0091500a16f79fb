"""Every version of every row of the stack, worked out only where something has changed."""

from collections.abc import Hashable, Iterable
from functools import cache, lru_cache

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.rows import Row
from tracer.render.cells import Cells
from tracer.render.page.calls import Call, Calls
from tracer.render.page.packing import NONE, Pools, Table, exact
from tracer.render.page.pointers import NotingValues
from tracer.render.page.shapes import NO_SHAPE, Shape, Shapes
from tracer.render.spelling import format_value
from tracer.trace.state import State

FREE_WORDS = 6
"""How many words are shown below the innermost frame."""

Version = tuple[int, ...]
Spelling = tuple[Version, int | None]
Due = dict[tuple[Call, int], int | None]
"""The rows to read, by call and offset, each with an address in it that has just been written."""

# How much of a row the page has as raw bytes.
_MOST_BYTES = 32
_LONGEST_STRING = 256
_MOST_REMEMBERED = 1 << 17
_LARGEST_REMEMBERED = 64
_BUCKET_BITS = 7
# A version is a row of the table after its call, address and moment. Texts are given by number.
_VERSION = "slot", "value", "stale", "target", "bytes", "written", "writer"
_GONE = (NONE, 0, False, 0, 0, 0, 0)


class Watchers:
    """Cells, each a call and an offset, by the address that they depend on."""

    def __init__(self) -> None:
        self.buckets: dict[int, dict[tuple[int, Call, int], None]] = {}

    def add(self, target: int, call: Call, offset: int) -> None:
        self.buckets.setdefault(target >> _BUCKET_BITS, {})[target, call, offset] = None

    def release(self, low: int, high: int, due: Due) -> None:
        """Move those that depend on a range to `due`."""
        first = low >> _BUCKET_BITS
        last = high >> _BUCKET_BITS
        if last - first < len(self.buckets):
            for number in range(first, last + 1):
                self._release_bucket(number, low, high, due)
        elif self.buckets:
            for number in list(self.buckets):
                if first <= number <= last:
                    self._release_bucket(number, low, high, due)

    def _release_bucket(self, number: int, low: int, high: int, due: Due) -> None:
        bucket = self.buckets.get(number)
        if bucket is None:
            return
        for watcher in list(bucket):
            target, call, offset = watcher
            if low <= target < high:
                due.setdefault((call, offset), None)
            elif call.open:
                continue
            del bucket[watcher]
        if not bucket:
            del self.buckets[number]


class History:
    """Is told what has changed; `record` then reads those rows from the state."""

    def __init__(self, layouts: Layouts, state: State, calls: Calls, pools: Pools) -> None:
        self.table = Table("call", "address", "moment", *_VERSION)
        self.values = NotingValues(layouts, state, calls.stack)
        self.shapes = Shapes(layouts, self.values.addresses, pools.texts)
        self.program, self.state, self.word = layouts.program, state, state.arch.word
        self.texts, self.data = pools.texts, pools.data
        self.cells = Cells(layouts.program, state, self.values)
        self.free_slot = self.shapes.add_row(self.word, "free", "", "")
        self.free: dict[int, tuple[bytes, int]] = {}
        self.shape_of: dict[Call, Shape] = {}
        self.changes: dict[tuple[Shape, Shape], list[int]] = {}
        """By two shapes, the offsets at which they differ."""
        self.latest: dict[Call, dict[int, Version]] = {}
        self.known: dict[Hashable, Spelling] = {}
        self.due: Due = {}
        self.into_frames, self.into_free = Watchers(), Watchers()
        self.writer_name = cache(self._name_writer)
        self.untyped = lru_cache(1 << 14)(lambda data: pools.texts[format_value(None, data)])

    @property
    def is_due(self) -> bool:
        return bool(self.due)

    def reshape(self, call: Call, shape: Shape) -> None:
        before = self.shape_of.get(call, NO_SHAPE)
        if shape is before:
            return
        self.shape_of[call] = shape
        offsets = self.changes.get((before, shape))
        if offsets is None:
            offsets = self.changes[before, shape] = shape.offsets_unlike(before)
        for offset in offsets:
            self.due.setdefault((call, offset), None)
        self._retarget(call)

    def close(self, call: Call) -> None:
        self.shape_of.pop(call, None)
        self.latest.pop(call, None)
        self._retarget(call)

    def touch(self, calls: Iterable[Call], low: int, high: int) -> None:
        """These bytes have been written, or reserved."""
        for call in calls:
            shape, cfa = self.shape_of.get(call, NO_SHAPE), call.frame.cfa
            if high <= cfa + shape.bottom:
                continue
            base = exact(cfa)
            for offset, start, end in shape.extents:
                if low < base + end and base + start < high:
                    self.due[call, offset] = max(low, base + start)
        self.into_free.release(low - _LONGEST_STRING, high, self.due)

    def record(self, moment: int) -> None:
        for (call, offset), touched in self.due.items():
            if not call.open:
                continue
            latest = self.latest.setdefault(call, {})
            before = latest.get(offset, _GONE)
            found = self.shape_of.get(call, NO_SHAPE).rows.get(offset)
            version = self._read(call, found[0], found[1], touched, before) if found else _GONE
            if version != before:
                latest[offset] = version
                self.table.add([call.number, exact(call.frame.cfa + offset), moment, *version])
        self.due.clear()

    def record_free(self, floor: int, moment: int) -> None:
        """The words below `floor`, as far as the stack goes."""
        bottom = -1
        for low, high in self.state.stacks:
            if low <= floor <= high:
                bottom = max(bottom, low)
        first = floor if bottom < 0 else max(floor - FREE_WORDS * self.word, bottom)
        for address in range(first, floor, self.word):
            data = self.state.read(address, self.word)
            step, function = self.state.last_write(address, self.word)
            if self.free.get(address) != (data, step):
                self.free[address] = data, step
                shown = self.free_slot, self.untyped(data), True, 0, self.data[data]
                self.table.add([NONE, address, moment, *shown, step, self.writer_name(function)])

    def _retarget(self, call: Call) -> None:
        """Pointers into a frame depend on whether it is open, and on what it keeps where."""
        if call.extent is not None:
            self.into_frames.release(call.extent[0], call.extent[1], self.due)

    def _read(
        self, call: Call, row: Row, slot: int, touched: int | None, before: Version
    ) -> Version:
        state, frame, offset, size = self.state, call.frame, row.offset, row.size
        address, key = frame.cfa + offset, None
        if size <= _LARGEST_REMEMBERED:
            fresh = state.written_since(0 if offset >= 0 else frame.step, address, size)
            key = slot, state.read(address, size), fresh
        contents, left_by = self.known.get(key) or self._spell(call, row, slot, key)
        last = state.last_write(address, min(size, _LARGEST_REMEMBERED))
        step, function = max(last, state.last_write(touched, 1)) if touched else last
        writer = self.writer_name(function)
        if before[0] == contents[0] and before[5] > step:
            # Only some of the bytes were asked about.
            step, writer = before[5], before[6]
        return (*contents, step, writer if key or left_by is None else left_by)

    def _spell(self, call: Call, row: Row, slot: int, key: Hashable) -> Spelling:
        """The first fields of a version, and who left the bytes if they are stale.

        They are remembered under `key`, unless they depend on more than the row's own bytes.
        """
        values = self.values
        values.targets.clear()
        cell = self.cells.cell(row, call.frame)
        for target, is_owned in values.targets.items():
            self.into_frames.add(exact(target), call, row.offset)
            if row.label.role != "saved_register" and not is_owned:
                self.into_free.add(exact(target), call, row.offset)
        if cell.row is not row:
            slot = self.shapes.number_of(cell.row)
        data = self.data[self.state.read(cell.address, min(row.size, _MOST_BYTES))]
        contents = slot, self.texts[cell.value], cell.stale, cell.points_to or 0, data
        spelling = contents, self.texts[cell.left_by or ""] if cell.stale else None
        if key and not values.targets and not cell.points_to:
            if len(self.known) > _MOST_REMEMBERED:
                self.known.clear()
            self.known[key] = spelling
        return spelling

    def _name_writer(self, function: int) -> int:
        functions = self.program.functions
        return self.texts[self.program.short_name(functions[function]) if function >= 0 else ""]
