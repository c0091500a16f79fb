# cython: boundscheck=False, wraparound=False
"""The loops that turn a batch's columns into Arrow buffers and JSON lines."""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

from tracer.trace.schema import Style

Text = cython.typedef(cython.pointer[cython.char])

_HEX = cython.declare(cython.int, Style.HEX.value)
_OPTIONAL = cython.declare(cython.int, Style.OPTIONAL.value)
_CHOICE = cython.declare(cython.int, Style.CHOICE.value)
_BYTES = cython.declare(cython.int, Style.BYTES.value)
_REGISTERS = cython.declare(cython.int, Style.REGISTERS.value)

_ONES = cython.declare(uint64_t, 0x0101_0101_0101_0101)
# Multiplying by this collects the low bit of each byte in the top byte.
_GATHER = cython.declare(uint64_t, 0x0102_0408_1020_4080)
_DIGITS = cython.declare(cython.p_const_char, b"0123456789abcdef")


@cython.final
@cython.cclass
class Planes:
    """A column of numbers below 16 as four bitmaps, so that a question costs little per 64 rows."""

    storage: bytearray
    rows: cython.Py_ssize_t

    def __init__(self, cells: cython.const[uint8_t][::1]):
        self.rows = cells.shape[0]
        self.storage = bytearray(32 * (self.rows // 64 + 1))
        planes: cython.pointer[uint8_t] = self.storage
        index: cython.size_t
        bit: cython.int
        with cython.nogil:
            for index in range(cython.cast(cython.size_t, self.rows + 7) >> 3):
                eight: uint64_t = 0
                if 8 * index + 8 <= cython.cast(cython.size_t, self.rows):
                    memcpy(cython.address(eight), cython.address(cells[8 * index]), 8)
                else:
                    memcpy(cython.address(eight), cython.address(cells[8 * index]), self.rows & 7)
                first: cython.pointer[uint8_t] = planes + 32 * (index >> 3) + (index & 7)
                for bit in range(4):
                    first[8 * bit] = (eight >> bit & _ONES) * _GATHER >> 56

    def select(self, numbers):
        count: cython.Py_ssize_t = self.rows // 64 + 1
        bitmap = bytearray(8 * count)
        words = cython.cast(cython.pointer[uint64_t], cython.cast(Text, bitmap))
        planes = cython.cast(cython.pointer[uint64_t], cython.cast(Text, self.storage))
        number: uint64_t
        index: cython.Py_ssize_t
        bit: cython.int
        for number in numbers:
            for index in range(count):
                matches: uint64_t = ~cython.cast(uint64_t, 0)
                for bit in range(4):
                    matches &= planes[4 * index + bit] ^ (number >> bit & 1) - 1
                words[index] |= matches
        return bitmap


def rows_of(kinds: cython.const[uint8_t][::1], kind: uint8_t):
    found = bytearray(4 * kinds.shape[0] + 4)
    rows = cython.cast(cython.pointer[uint32_t], cython.cast(Text, found))
    count: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(kinds.shape[0]):
            rows[count] = row
            count += kinds[row] == kind
    return memoryview(found).cast("I")[:count]


def select_where(rows: cython.const[uint32_t][::1], cells: cython.const[uint64_t][::1]):
    bitmap = bytearray(cells.shape[0] // 8 + 1)
    bits: cython.pointer[uint8_t] = bitmap
    index: cython.Py_ssize_t
    with cython.nogil:
        for index in range(rows.shape[0]):
            bits[rows[index] >> 3] |= (cells[rows[index]] != 0) << (rows[index] & 7)
    return bitmap


def count_needed(rows: cython.const[uint32_t][::1], cells: cython.const[uint64_t][::1]):
    needed: uint64_t = 0
    index: cython.Py_ssize_t
    with cython.nogil:
        for index in range(rows.shape[0]):
            needed = max(needed, cells[rows[index]] + 1)
    return needed


def select_filled(among, offsets: cython.const[uint32_t][::1]):
    rows: cython.Py_ssize_t = offsets.shape[0] - 1
    bitmap = bytearray(rows // 8 + 1)
    bits: cython.pointer[uint8_t] = bitmap
    chosen: cython.pointer[uint8_t] = among
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(rows if offsets[0] != offsets[rows] else 0):
            bits[row >> 3] |= chosen[row >> 3] & (offsets[row] != offsets[row + 1]) << (row & 7)
    return bitmap


def look_up(
    rows: cython.const[uint32_t][::1],
    cells: cython.const[uint64_t][::1],
    table: cython.const[int32_t][::1],
    numbers: int32_t[::1],
    flags: uint8_t[::1],
):
    index: cython.Py_ssize_t
    with cython.nogil:
        for index in range(rows.shape[0]):
            row: uint32_t = rows[index]
            numbers[row] = table[cells[row]] >> 1
            flags[row >> 3] |= (table[cells[row]] & 1) << (row & 7)


def join_offsets(parts: list):
    joined = bytearray(4 + 4 * sum([len(each) - 1 for each in parts]))
    out = cython.cast(cython.pointer[uint32_t], cython.cast(Text, joined))
    part: cython.const[uint32_t][::1]
    row: cython.Py_ssize_t
    for part in parts:
        for row in range(1, part.shape[0]):
            out[row] = out[0] + part[row] - part[0]
        out += part.shape[0] - 1
    return joined


@cython.final
@cython.cclass
class Piece:
    """One field of a JSON line: the text before its value, and where the value comes from."""

    prefix: bytes
    style: cython.int
    choices: list
    cells: cython.const[uint8_t][::1]
    width: cython.int

    def __init__(self, prefix, style, column, choices):
        self.prefix, self.style, self.choices = prefix, style.value, choices
        self.cells, self.width = column.cast("B"), column.itemsize

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def cell(self, row: cython.Py_ssize_t) -> uint64_t:
        at = cython.address(self.cells[row * self.width])
        if self.width == 8:
            return cython.cast(cython.pointer[uint64_t], at)[0]
        return cython.cast(cython.pointer[uint32_t], at)[0] if self.width == 4 else at[0]


def json_lines(batch, pieces: list, longest: cython.Py_ssize_t, quote_bytes, write):
    """Format a batch. `pieces` has a list for each kind; no line is `longest`, bytes aside."""
    kinds: cython.const[uint8_t][::1] = batch.kind
    offsets: cython.const[uint32_t][::1] = batch.offsets
    chunk = bytearray((1 << 20) + longest)
    start: Text = chunk
    out: Text = start
    row: cython.Py_ssize_t
    piece: Piece
    for row in range(kinds.shape[0]):
        for piece in cython.cast(list, pieces[kinds[row]]):
            if piece.style == _REGISTERS:
                if offsets[row] != offsets[row + 1]:
                    out = _registers(_copy(out, piece.prefix), piece, offsets[row])
                continue
            out = _copy(out, piece.prefix)
            if piece.style == _BYTES:
                write(chunk[: out - start] + quote_bytes(kinds[row], batch.payload(row)))
                out = start
            else:
                out = _value(out, piece, piece.cell(row))
        out = _copy(out, b"}\n")
        if out - start > 1 << 20:
            write(memoryview(chunk)[: out - start])
            out = start
    write(memoryview(chunk)[: out - start])


@cython.cfunc
@cython.inline
def _value(out: Text, piece: Piece, cell: uint64_t) -> Text:
    if piece.style == _HEX:
        return _hex(out, cell)
    if piece.style == _CHOICE:
        return _copy(out, piece.choices[cell])
    if piece.style == _OPTIONAL and not cell:
        return _copy(out, b"null")
    digits = cython.declare(cython.char[40])
    first: cython.int = 20
    while cell or first == 20:
        first -= 1
        digits[first] = 48 + cell % 10
        cell //= 10
    memcpy(out, digits + first, 20)
    return out + 20 - first


@cython.cfunc
def _registers(out: Text, piece: Piece, offset: uint32_t) -> Text:
    words = cython.cast(cython.pointer[uint64_t], cython.address(piece.cells[offset]))
    mask: uint64_t = words[0]
    slot: cython.int = 0
    opening: Text = out
    while mask:
        if mask & 1:
            words += 1
            out = _hex(_copy(out, piece.choices[slot]), words[0])
        mask, slot = mask >> 1, slot + 1
    opening[0] = ord("{")
    return _copy(out, b"}")


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hex(out: Text, value: uint64_t) -> Text:
    count: cython.int = 1
    while count < 16 and value >> 4 * count:
        count += 1
    memcpy(out, cython.cast(cython.p_const_char, b'"0x'), 3)
    index: cython.int
    for index in range(count):
        out[2 + count - index] = _DIGITS[value >> 4 * index & 15]
    out[3 + count] = ord('"')
    return out + 4 + count


@cython.cfunc
@cython.inline
def _copy(out: Text, text: bytes) -> Text:
    memcpy(out, cython.cast(Text, text), len(text))
    return out + len(text)
