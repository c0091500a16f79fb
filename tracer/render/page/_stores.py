# cython: boundscheck=False, wraparound=False
"""Compact containers for what a page holds millions of. _stores.pyi describes them."""

import mmap

import cython
import numpy as np
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free, malloc
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tracer.render.page._stores import Entry

from tracer.text import printable

_ENTRIES = cython.declare(cython.Py_ssize_t, 1 << 18)
_BLOCK_ROWS = cython.declare(cython.Py_ssize_t, 1 << 13)
_MOST_KNOWN = cython.declare(cython.Py_ssize_t, 1 << 15)


class Memo:
    def __cinit__(self):
        self.entries = cython.cast(cython.pointer[Entry], calloc(_ENTRIES, cython.sizeof(Entry)))
        if not self.entries:
            raise MemoryError

    def __dealloc__(self):
        free(self.entries)

    def find(self, key):
        entry: cython.pointer[Entry] = self._place(key)
        return entry if entry.key else cython.NULL

    def put(self, key, first, second, third):
        if self.used > _ENTRIES // 2:
            memset(self.entries, 0, _ENTRIES * cython.sizeof(Entry))
            self.used = 0
        entry: cython.pointer[Entry] = self._place(key)
        self.used += not entry.key
        entry[0] = Entry(key | 1, first, second, third)
        return entry

    def _place(self, key):
        at: uint64_t = key >> 1
        while True:
            entry: cython.pointer[Entry] = self.entries + (at & (_ENTRIES - 1))
            if entry.key == 0 or entry.key == key | 1:
                return entry
            at += 1


class Log:
    def __init__(self, *names):
        self.names, self.width = names, len(names)
        self.kept = [[_memory(_BLOCK_ROWS), np.dtype(np.int8)] for _ in names]
        # The spare cells keep the columns from competing for the same lines of the cache.
        self.block = np.empty((len(names), _BLOCK_ROWS + 8), np.int64)
        view: int64_t[:, ::1] = self.block
        self.cells = cython.address(view[0, 0])

    def add(self, row):
        column: cython.Py_ssize_t
        for column in range(self.width):
            cell: int64_t = cython.cast(cython.pointer[int64_t], row)[column]
            self.cells[column * (_BLOCK_ROWS + 8) + self.filled] = cell
        self.filled += 1
        return self._flush() if self.filled == _BLOCK_ROWS else 0

    def take(self):
        self._flush()
        kept, self.kept = self.kept, None
        columns = [np.frombuffer(*each, self.count) for each in kept]
        return dict(zip(self.names, columns, strict=True))

    def _flush(self):
        block, end = self.block[:, : self.filled], self.count + self.filled
        lows, highs = block.min(1, initial=0).tolist(), block.max(1, initial=0).tolist()
        for kept, cells, low, high in zip(self.kept, block, lows, highs, strict=True):
            needed = np.min_scalar_type(min(low, ~high))
            if needed.itemsize > kept[1].itemsize:
                wider = _memory(end * needed.itemsize)
                np.frombuffer(wider, needed, self.count)[:] = np.frombuffer(*kept, self.count)
                kept[:] = wider, needed
            if len(kept[0]) < end * kept[1].itemsize:
                kept[0].resize(2 * end * kept[1].itemsize)
            np.frombuffer(*kept, end)[self.count :] = cells
        self.count, self.filled = end, 0
        return 0


class Pool:
    def __init__(self):
        self.known, self.forms, self.word_forms = {}, {}, []
        self.chosen, self.numbers = Log("form"), Log("blank", "number")
        self.add("")

    def __getitem__(self, item):
        number = self.known.get(item)
        if number is None:
            if not item:
                return 0
            if len(self.known) > _MOST_KNOWN:
                self.known.clear()
            number = self.add(item) if isinstance(item, str) else self.add_bytes(item, len(item))
            self.known[item] = number
        return number

    def add(self, text):
        encoded: bytes = (text if text.isprintable() else _plain(text)).encode()
        size: cython.Py_ssize_t = len(encoded)
        numbers = cython.cast(cython.pointer[uint64_t], malloc(9 * size + 1))
        if not numbers:
            raise MemoryError
        try:
            form: cython.p_char = cython.cast(cython.p_char, numbers + size)
            length, count = _split(encoded, form, numbers)
            return self._fill(self._form(form[:length]), numbers, count)
        finally:
            free(numbers)

    def add_bytes(self, data, size):
        count: cython.Py_ssize_t = (size + 7) >> 3
        while len(self.word_forms) <= count:
            self.word_forms.append(self._form(b" ".join([b"0x\0"] * len(self.word_forms))))
        words = cython.cast(cython.pointer[uint64_t], calloc(count + 1, 8))
        if not words:
            raise MemoryError
        try:
            memcpy(words, data, size)
            return self._fill(self.word_forms[count], words, count)
        finally:
            free(words)

    def take(self):
        numbers = self.numbers.take()
        in_order = numbers["number"][np.argsort(numbers["blank"], kind="stable")]
        return list(self.forms), self.chosen.take()["form"], in_order

    def _form(self, form):
        """Its number, and that of its first blank among those of all forms."""
        found = self.forms.get(form)
        if found is None:
            found = self.forms[form] = len(self.forms), self.blanks
            self.blanks += form.count(0)
        return found

    def _fill(self, form, numbers, count):
        row = cython.declare(int64_t[2])
        row[0] = form[0]
        self.chosen.add(row)
        first: int32_t = form[1]
        blank: cython.Py_ssize_t
        for blank in range(count):
            row[0], row[1] = first + blank, numbers[blank]
            self.numbers.add(row)
        self.count += 1
        return self.count - 1


def _memory(size):
    """It grows without a copy, and leaves no hole in the heap when it is freed."""
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE)


@cython.cfunc
def _split(
    text: cython.p_const_char, form: cython.p_char, numbers: cython.pointer[uint64_t]
) -> tuple[cython.Py_ssize_t, cython.Py_ssize_t]:
    """Puts a NUL in place of each number, which is hexadecimal after `0x`. Gives both counts."""
    length: cython.Py_ssize_t = 0
    count: cython.Py_ssize_t = 0
    while text[0]:
        is_hex: cython.bint = length > 1 and form[length - 2] == 48 and form[length - 1] == 120
        base: cython.int = 16 if is_hex else 10
        if not 0 < _digit(text[0]) < base:
            form[length] = text[0]
            text, length = text + 1, length + 1
            continue
        numbers[count] = 0
        for _ in range(16 if is_hex else 19):
            if _digit(text[0]) >= base:
                break
            numbers[count] = numbers[count] * base + _digit(text[0])
            text += 1
        form[length] = 0
        length, count = length + 1, count + 1
    return length, count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _digit(character: uint8_t) -> cython.int:
    if 48 <= character <= 57:
        return character - 48
    return character - 87 if 97 <= character <= 102 else 16


def _plain(text):
    """`printable`, with tabs and line breaks left as they are."""
    lines = [line.split("\t") for line in text.split("\n")]
    return "\n".join(["\t".join(map(printable, line)) for line in lines])
