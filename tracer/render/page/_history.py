# cython: boundscheck=False, wraparound=False, cdivision=True
"""Every version of every row of the stack, worked out only where something has changed."""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.tracer.render.page._calls import Call, Subject, Version
from cython.cimports.tracer.render.page._spellings import Spellings, Writer
from cython.cimports.tracer.render.page._stores import Entry, Log, Memo, held, mix
from cython.cimports.tracer.trace._replay import Reservation

from tracer.render.page._calls import NO_SHAPE
from tracer.render.page.packing import FREE_WORDS, NONE
from tracer.render.spelling import word_text

# How much of a row the page has as raw bytes.
_MOST_BYTES = cython.declare(cython.int, 32)
# Of a larger row, the latest write is looked for only in so many bytes, and where it was touched.
_MOST_SEARCHED = cython.declare(cython.int, 64)
_LONGEST_STRING = cython.declare(cython.int, 256)
_BUCKET_BITS = cython.declare(cython.int, 7)
_FREE_WORDS = cython.declare(cython.int, FREE_WORDS)
_NONE = cython.declare(cython.int, NONE)
# What a memo's entry says of a cell.
_STALE = cython.declare(cython.int, 1)
_POINTS = cython.declare(cython.int, 2)
_WATCHES = cython.declare(cython.int, 4)


class Watchers:
    """Cells, each a call and an offset, by the address that they depend on."""

    def __init__(self):
        self.buckets = {}

    def add(self, target, call, offset):
        self.buckets.setdefault(held(target) >> _BUCKET_BITS, {})[held(target), call, offset] = None
        return 0

    def release(self, low, high, due):
        """Mark those that depend on a range as due."""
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
        return 0

    def _release_bucket(self, number, low, high, due):
        bucket: dict = self.buckets.get(number)
        if bucket is None:
            return 0
        target: int64_t
        offset: int64_t
        call: Call
        for watcher in list(bucket):
            target, call, offset = watcher
            if low <= target < high:
                index: cython.Py_ssize_t = call.shape.find(offset)
                if index < len(call.shape.rows):
                    _mark(call, index, due)
            elif call.is_open:
                continue
            del bucket[watcher]
        if not bucket:
            del self.buckets[number]
        return 0


class History:
    """Is told what has changed; `record` then reads those rows from the state."""

    def __init__(self, spellings: Spellings, shapes):
        self.spellings, self.calls, self.shapes = spellings, spellings.calls, shapes
        self.speller, self.free_slot = spellings.speller, shapes.free_slot
        version = "slot", "value", "stale", "reach", "bytes", "written", "writer"
        self.cells, self.free = [Log("call", "offset", "moment", *version) for _ in range(2)]
        self.free_words, self.into_frames, self.into_bytes = Memo(), Watchers(), Watchers()
        self.due, self.known_shapes, self.writers = [], [], []

    def stand(self, call, sp, pc):
        """Give the innermost call the rows that it has at an instruction."""
        call.sp, call.pc = sp, pc
        key: uint64_t = self._position(call)
        entry: cython.pointer[Entry] = self.spellings.memo.find(key)
        if not entry:
            self.known_shapes.append(self.shapes.innermost(call, sp, pc))
            entry = self.spellings.memo.put(key, len(self.known_shapes) - 1, 0, 0)
        return self._reshape(call, self.known_shapes[entry.first])

    def wait(self, callee):
        """A caller's rows change as the callee takes over its arguments."""
        call: Call = callee.parent
        if call is None:
            return 0
        call.sp, call.pc = callee.held.caller_sp, callee.held.caller_pc
        key: uint64_t = mix(self._position(call), callee.held.cfa == call.sp)
        key = mix(key, cython.cast(uint64_t, cython.cast(cython.p_void, callee.kind)))
        entry: cython.pointer[Entry] = self.spellings.memo.find(key)
        if not entry:
            self.known_shapes.append(self.shapes.waiting(call, callee))
            entry = self.spellings.memo.put(key, len(self.known_shapes) - 1, 0, 0)
        return self._reshape(call, self.known_shapes[entry.first])

    def close(self, call):
        free(call.versions)
        call.versions, call.shape, call.due_to = cython.NULL, NO_SHAPE, 0
        return self._retarget(call)

    def touch(self, low, high):
        """These bytes have been written."""
        calls: list = self.calls.by_cfa
        last: cython.Py_ssize_t = min(self.calls.find(low - 1) + 1, len(calls))
        index: cython.Py_ssize_t
        for index in range(max(self.calls.find(high - 1) - 1, 0), last):
            self.touch_call(calls[index], low, high)
        if self.spellings.running is not None:
            self.touch_call(self.spellings.running, low, high)
        return self.store(low, high)

    def store(self, low, high):
        """These bytes have been written, on a stack or not."""
        return self.into_bytes.release(low - _LONGEST_STRING, high, self.due)

    def change_heap(self, start, end):
        """A block has been allocated or freed. A pointer just past its end is into it too."""
        self.spellings.change_heap(start, end)
        self.into_frames.release(held(start), held(end) + 1, self.due)
        return self.store(held(start), held(end))

    def touch_call(self, call, low, high):
        """These bytes have been written, or reserved."""
        cfa: int64_t = held(call.held.cfa)
        index: cython.Py_ssize_t
        for index in range(call.shape.find(high - 1 - cfa), len(call.shape.rows)):
            row = cython.cast(Subject, call.shape.rows[index])
            if cfa + row.end <= low:
                break
            _mark(call, index, self.due)
            call.versions[index].touched = max(low, cfa + row.offset)
        return 0

    def record(self):
        call: Call
        index: cython.Py_ssize_t
        for call in self.due:
            for index in range(call.due_from, call.due_to):
                if call.versions[index].is_due:
                    self._read(call, call.shape.rows[index], call.versions + index)
            call.due_to = 0
        del self.due[:]
        return 0

    def record_free(self, floor):
        """The words below `floor`, as far as the stack goes."""
        spellings: Spellings = self.spellings
        word: cython.int = spellings.word
        bottom: int64_t = spellings.bottom_of(floor, 1)
        address: int64_t = floor if bottom < 0 else max(floor - _FREE_WORDS * word, bottom)
        address -= word
        while address + word < floor:
            address += word
            spellings.size = word
            spellings.read(address, 0, word, 0)
            last: Writer = spellings.writer(address, word)
            contents: int64_t = mix(mix(7, spellings.word_at(0)), last.step)
            entry: cython.pointer[Entry] = self.free_words.find(mix(0, address))
            if entry and entry.first == contents:
                continue
            self.free_words.put(mix(0, address), contents, 0, 0)
            key: uint64_t = mix(mix(8, 0), spellings.word_at(0))
            entry = spellings.memo.find(key)
            if not entry:
                text: int32_t = spellings.texts.add(word_text(spellings.data[:word]))
                entry = spellings.memo.put(key, text, spellings.bytes_number(word), 0)
            version: Version = Version(
                last.step, 0, self.free_slot, entry.first, entry.second, 0, True, True, False, 0
            )
            version.writer = self._writer(last.function)
            self._log(self.free, _NONE, address, cython.address(version))
        return 0

    def _position(self, call):
        """A digest of all that a call's rows depend on."""
        key: uint64_t = cython.cast(uint64_t, cython.cast(cython.p_void, call.kind))
        if not call.is_user:
            return mix(key, call.parent is None)
        key = mix(mix(key, call.held.cfa - call.sp), call.pc)
        if call.kind.allocates:
            latest: int32_t = self.spellings.state.frames[call.held.next_free].reservation
            if latest:
                taken: Reservation = self.spellings.state.reserved[latest]
                key = mix(mix(key, taken.step), taken.start)
            key = mix(key, call.held.cfa)
        return key

    def _reshape(self, call, shape):
        if shape is call.shape:
            return 0
        before: list = call.shape.rows
        old: cython.pointer[Version] = call.versions
        new = cython.cast(
            cython.pointer[Version], calloc(len(shape.rows) + 1, cython.sizeof(Version))
        )
        if not new:
            raise MemoryError
        call.shape, call.versions, call.due_to = shape, new, 0
        i: cython.Py_ssize_t = 0
        j: cython.Py_ssize_t = 0
        while i < len(before) or j < len(shape.rows):
            was = cython.cast(Subject, before[i] if i < len(before) else None)
            row = cython.cast(Subject, shape.rows[j] if j < len(shape.rows) else None)
            if row is None or (was is not None and was.offset > row.offset):
                if old[i].exists:
                    old[i] = Version(0, 0, _NONE, 0, 0, 0, False, False, False, 0)
                    self._log(self.cells, call.number, was.offset, old + i)
                i += 1
                continue
            if was is not None and was.offset == row.offset:
                new[j] = old[i]
                i += 1
            if was is not row or new[j].is_due:
                _mark(call, j, self.due)
            j += 1
        free(old)
        return self._retarget(call)

    def _retarget(self, call):
        """Pointers into a frame depend on whether it is open, and on what it keeps where."""
        cfa: int64_t = held(call.held.cfa)
        if not call.is_user:
            return 0
        return self.into_frames.release(cfa + call.kind.low, cfa + call.kind.high, self.due)

    def _read(self, call, row, version):
        spellings: Spellings = self.spellings
        address: uint64_t = call.held.cfa + row.offset
        # The caller writes the arguments before the frame opens.
        spellings.load(row, address, 0 if row.offset >= 0 else call.held.step)
        now: Version = Version(0, 0, row.number, 0, 0, 0, False, True, False, 0)
        now.data = spellings.bytes_number(min(row.size, _MOST_BYTES))
        if spellings.is_scalar(row):
            now.value = spellings.scalar(row)
        else:
            self._spell(call, row, cython.address(now))
        last: Writer = spellings.writer(
            address, row.size if now.stale else min(row.size, _MOST_SEARCHED)
        )
        if version.touched and not now.stale:
            touched: Writer = spellings.writer(version.touched, 1)
            last = touched if touched.step > last.step else last
        now.step, now.writer = last.step, self._writer(last.function)
        if (
            version.exists
            and version.slot == now.slot
            and version.step > now.step
            and not now.stale
        ):
            # Only some of the bytes were asked about.
            now.step, now.writer = version.step, version.writer
        if not version.exists or _differ(version, cython.address(now)):
            self._log(self.cells, call.number, row.offset, cython.address(now))
        version[0] = now
        return 0

    def _spell(self, call, row, version):
        """Fill in what Python makes of the bytes that were loaded."""
        spellings: Spellings = self.spellings
        key: uint64_t = spellings.key(row, call)
        entry: cython.pointer[Entry] = spellings.memo.find(key)
        found = cython.declare(Entry)
        at: cython.Py_ssize_t
        if entry:
            found = entry[0]
        else:
            del spellings.read_outside[:]
            slot, text, stale, points, targets = self.speller.cell(call, row)
            marks = _STALE * stale | _POINTS * points | _WATCHES * bool(targets)
            found = Entry(key, spellings.texts[text], slot, marks)
            for at in range(0, spellings.size if targets else 0, spellings.word):
                targets.discard(spellings.address_at(at))
            # The key knows only of addresses that are whole, aligned words of the row.
            for target in targets:
                if spellings.may_change(target):
                    self._watch(call, row, target)
                    key = 0
            for start, size in spellings.read_outside:
                for target in range(start, start + size, _LONGEST_STRING):
                    self.into_bytes.add(target, call, row.offset)
            if key and not spellings.read_outside:
                spellings.memo.put(key, found.first, found.second, found.third)
        version.slot, version.value, version.stale = found.second, found.first, found.third & _STALE
        if found.third & _POINTS:
            version.target = held(spellings.address_at(0)) - held(call.held.cfa + row.offset)
        if found.third & _WATCHES and not spellings.is_link(row, call):
            for at in range(0, spellings.size, spellings.word):
                if spellings.may_change(spellings.address_at(at)):
                    self._watch(call, row, spellings.address_at(at))
        return 0

    def _watch(self, call, row, target):
        self.into_frames.add(target, call, row.offset)
        # What no frame holds may be shown as a string.
        is_on_a_stack: cython.bint = self.spellings.is_on_a_stack(target)
        if is_on_a_stack and self.calls.owner(self.spellings.running, target) is None:
            self.into_bytes.add(target, call, row.offset)
        return 0

    def _log(self, log, call, offset, version):
        row: int64_t[10] = [
            call, offset, self.moment, version.slot, version.value, version.stale, version.target,
            version.data, version.step, version.writer,
        ]  # fmt: skip
        return log.add(row)

    def _writer(self, function):
        while len(self.writers) <= function + 1:
            self.writers.append(None)
        if self.writers[function + 1] is None:
            self.writers[function + 1] = self.spellings.texts[self.speller.function_name(function)]
        return self.writers[function + 1]


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _mark(call: Call, index: cython.Py_ssize_t, due: list) -> cython.int:
    if not call.due_to:
        due.append(call)
        call.due_from = index
    call.due_from, call.due_to = min(call.due_from, index), max(call.due_to, index + 1)
    call.versions[index].is_due = True
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _differ(a: cython.pointer[Version], b: cython.pointer[Version]) -> cython.bint:
    if a.step != b.step or a.slot != b.slot or a.value != b.value or a.data != b.data:
        return True
    return a.target != b.target or a.stale != b.stale or a.writer != b.writer
