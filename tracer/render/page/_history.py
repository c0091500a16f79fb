# cython: boundscheck=False, wraparound=False
"""Every version of every row of the stack, worked out only where something has changed."""

from functools import cache, lru_cache

import cython
from cython.cimports.libc.stdint import int64_t

from tracer.analysis.spelling import format_value
from tracer.render.cells import Cells
from tracer.render.page.packing import NONE, Table, exact
from tracer.render.page.pointers import NotingValues
from tracer.render.page.shapes import NO_SHAPE, Shapes

FREE_WORDS = 6

# How much of a row the page has as raw bytes.
_MOST_BYTES = 32
_LONGEST_STRING = cython.declare(int64_t, 256)
_MOST_REMEMBERED = 1 << 17
_LARGEST_REMEMBERED = 64
_BUCKET_BITS = cython.declare(cython.int, 7)
# A version is a row of the table after its call, address and moment. Texts are given by number.
_VERSION = "slot", "value", "stale", "target", "bytes", "written", "writer"
_GONE = cython.declare(tuple, (NONE, 0, False, 0, 0, 0, 0))


@cython.final
@cython.cclass
class Watchers:
    """Cells, each a call and an offset, by the address that they depend on."""

    buckets: dict

    def __init__(self):
        self.buckets = {}

    @cython.cfunc
    def add(self, target: int64_t, call, offset):
        self.buckets.setdefault(target >> _BUCKET_BITS, {})[target, call, offset] = None

    @cython.cfunc
    def release(self, low: int64_t, high: int64_t, due: dict):
        """Move those that depend on a range to `due`."""
        first: int64_t = low >> _BUCKET_BITS
        last: int64_t = high >> _BUCKET_BITS
        number: int64_t
        if last - first < len(self.buckets):
            for number in range(first, last + 1):
                self._release_bucket(number, low, high, due)
        elif self.buckets:
            for number in list(self.buckets):
                if first <= number <= last:
                    self._release_bucket(number, low, high, due)

    @cython.cfunc
    def _release_bucket(self, number, low: int64_t, high: int64_t, due: dict):
        bucket: dict = self.buckets.get(number)
        if bucket is None:
            return
        target: int64_t
        for watcher in list(bucket):
            target, call, offset = watcher
            if low <= target < high:
                due.setdefault((call, offset), None)
            elif call.open:
                continue
            del bucket[watcher]
        if not bucket:
            del self.buckets[number]


@cython.final
@cython.cclass
class History:
    """See _history.pyi."""

    table = cython.declare(object, visibility="readonly")
    shapes = cython.declare(object, visibility="readonly")
    values: object
    program: object
    state: object
    texts: object
    data: object
    cells: object
    word: int64_t
    free_slot: object
    free: dict
    shape_of: dict
    changes: dict  # by two shapes, the offsets at which they differ
    latest: dict
    known: dict
    into_frames: Watchers
    into_free: Watchers
    due: dict  # the rows to read, each with an address in it that has just been written
    writer_name: object
    untyped: object

    def __init__(self, layouts, state, calls, pools):
        self.table = Table("call", "address", "moment", *_VERSION)
        self.values = NotingValues(layouts, state, calls.stack)
        self.shapes = Shapes(layouts, self.values.addresses, pools.texts)
        self.program, self.state, self.word = layouts.program, state, state.arch.word
        self.texts, self.data = pools.texts, pools.data
        self.cells = Cells(layouts.program, state, self.values)
        self.free_slot = self.shapes.add_row(self.word, "free", "", "")
        self.free, self.shape_of, self.changes, self.latest = {}, {}, {}, {}
        self.known, self.due = {}, {}
        self.into_frames, self.into_free = Watchers(), Watchers()
        self.writer_name = cache(self._name_writer)
        self.untyped = lru_cache(1 << 14)(lambda data: pools.texts[format_value(None, data)])

    @property
    def is_due(self):
        return bool(self.due)

    def reshape(self, call, shape):
        before = self.shape_of.get(call, NO_SHAPE)
        if shape is before:
            return
        self.shape_of[call] = shape
        offsets: list = self.changes.get((before, shape))
        if offsets is None:
            offsets = self.changes[before, shape] = shape.offsets_unlike(before)
        for offset in offsets:
            self.due.setdefault((call, offset), None)
        self._retarget(call)

    def close(self, call):
        self.shape_of.pop(call, None)
        self.latest.pop(call, None)
        self._retarget(call)

    def touch(self, calls, low: int64_t, high: int64_t):
        start: int64_t
        end: int64_t
        for call in calls:
            shape, cfa = self.shape_of.get(call, NO_SHAPE), call.frame.cfa
            if high <= cfa + shape.bottom:
                continue
            base: int64_t = exact(cfa)
            for offset, start, end in shape.extents:
                if low < base + end and base + start < high:
                    self.due[call, offset] = max(low, base + start)
        self.into_free.release(low - _LONGEST_STRING, high, self.due)

    def record(self, moment):
        for (call, offset), touched in self.due.items():
            if not call.open:
                continue
            latest: dict = self.latest.setdefault(call, {})
            before: tuple = latest.get(offset, _GONE)
            found = self.shape_of.get(call, NO_SHAPE).rows.get(offset)
            version = self._read(call, found[0], found[1], touched, before) if found else _GONE
            if version != before:
                latest[offset] = version
                self.table.add([call.number, exact(call.frame.cfa + offset), moment, *version])
        self.due.clear()

    def record_free(self, floor: int64_t, moment):
        bottom: int64_t = -1
        for low, high in self.state.stacks:
            if low <= floor <= high:
                bottom = max(bottom, low)
        at: int64_t = floor if bottom < 0 else max(floor - FREE_WORDS * self.word, bottom)
        while at < floor:
            address, at = cython.cast(object, at), at + self.word
            data = self.state.read(address, self.word)
            step, function = self.state.last_write(address, self.word)
            if self.free.get(address) != (data, step):
                self.free[address] = data, step
                shown = self.free_slot, self.untyped(data), True, 0, self.data[data]
                self.table.add([NONE, address, moment, *shown, step, self.writer_name(function)])

    @cython.cfunc
    def _retarget(self, call):
        """Pointers into a frame depend on whether it is open, and on what it keeps where."""
        if call.extent is not None:
            self.into_frames.release(call.extent[0], call.extent[1], self.due)

    @cython.cfunc
    def _read(self, call, row, slot, touched, before: tuple) -> tuple:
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

    @cython.cfunc
    def _spell(self, call, row, slot, key) -> tuple:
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

    def _name_writer(self, function):
        functions = self.program.functions
        return self.texts[self.program.short_name(functions[function]) if function >= 0 else ""]
