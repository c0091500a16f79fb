# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Spells each register by where its value can be found, as docs/trace-format.md describes.

Most values are copies of another register or of a nearby write. Parquet compresses each column
by itself, so it would pay for them again.
"""

from dataclasses import replace

import cython
from cython.cimports.libc.stdint import int8_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.record import _model as m

from tracer.trace.metadata import DamagedTrace

Bytes = cython.typedef(cython.pointer[uint8_t])

_MASK_BYTES = cython.declare(cython.uint, 5)
# A value's code. Up to 8, it counts the low bytes that differ from the guess.
_NEAR_GUESS = cython.declare(cython.int, 9)
_HELD = cython.declare(cython.int, 16)
_THIS_ROW = cython.declare(cython.int, 192)
_ROWS_SEARCHED = cython.declare(cython.int, 16)


@cython.final
@cython.cclass
class Packing:
    """What the registers have held. It takes one trace's batches in order, in one direction."""

    held: uint64_t[72]  # for each slot its value, then the one before
    guesses: uint64_t[65536]
    codes: uint8_t[65536]  # what found each of `guesses`, and is likely to find the next
    kinds: cython.const[uint8_t][::1]
    values: cython.const[uint64_t][::1]
    row: cython.Py_ssize_t
    pc: uint64_t

    def pack(self, batch):
        return self._converted(batch, True)

    def unpack(self, batch):
        return self._converted(batch, False)

    @cython.cfunc
    def _converted(self, batch, packs: cython.bint):
        offsets: cython.const[uint32_t][::1] = batch.offsets
        rows: cython.Py_ssize_t = len(batch)
        if offsets[0] == offsets[rows]:
            return batch
        self.kinds, self.values = batch.kind, batch.value
        pcs: cython.const[uint64_t][::1] = batch.pc
        payloads: cython.const[uint8_t][::1] = batch.payloads
        # Each word packs to between one byte and nine.
        most_words: cython.size_t = (m.REGISTER_SLOTS + 1) * rows
        room: cython.size_t = offsets[rows] - offsets[0]
        room += room // 8 if packs else 7 * min(room, most_words)
        new_offsets, new_payloads = bytearray(4 * rows + 4), bytearray(room + 8)
        ends = cython.cast(cython.pointer[uint32_t], cython.cast(Bytes, new_offsets))
        start: Bytes = new_payloads
        out: Bytes = start
        row: cython.Py_ssize_t
        with cython.nogil:
            for row in range(rows):
                size: uint32_t = offsets[row + 1] - offsets[row]
                if size:
                    cell = cython.cast(Bytes, cython.address(payloads[offsets[row]]))
                    self.row, self.pc = row, pcs[row]
                    if self.kinds[row] in (m.ENTER, m.LEAVE, m.STEP):
                        out = self._pack(cell, out) if packs else self._unpack(cell, size, out)
                    else:
                        out = cython.cast(Bytes, memcpy(out, cell, size)) + size
                    if not out:
                        break
                ends[row + 1] = out - start
        if not out:
            raise DamagedTrace("an event's registers cannot be unpacked")
        return replace(
            batch,
            offsets=memoryview(new_offsets).cast("I"),
            payloads=memoryview(new_payloads)[: out - start],
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _pack(self, cell: Bytes, out: Bytes) -> Bytes:
        mask: uint64_t = _number(cell, 8)
        memcpy(out, cell, _MASK_BYTES)
        codes: Bytes = out + _MASK_BYTES
        out = codes + m.count_bits(mask)
        while mask:
            slot: cython.int = m.lowest_bit(mask)
            mask, cell = mask & mask - 1, cell + 8
            value: uint64_t = _number(cell, 8)
            site: cython.size_t = self._site(slot)
            code: uint8_t = self._code_for(value, slot, site)
            if code == _NEAR_GUESS:
                out[0], out = value - self.guesses[site], out + 1
            elif code < _NEAR_GUESS:
                out = cython.cast(Bytes, memcpy(out, cell, 8)) + code
            codes[0], codes, self.codes[site] = code, codes + 1, code
            self._remember(value, slot, site)
        return out

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _unpack(self, cell: Bytes, size: uint32_t, out: Bytes) -> Bytes:
        """NULL for a cell that `_pack` could not have made."""
        mask: uint64_t = _number(cell, _MASK_BYTES) if size >= _MASK_BYTES else 0
        codes: Bytes = cell + _MASK_BYTES
        tail: Bytes = codes + m.count_bits(mask)
        if mask >> m.REGISTER_SLOTS or tail > cell + size:
            return cython.NULL
        memcpy(out, cython.address(mask), 8)
        while mask:
            slot: cython.int = m.lowest_bit(mask)
            site: cython.size_t = self._site(slot)
            code: uint8_t = codes[0]
            mask, codes, out = mask & mask - 1, codes + 1, out + 8
            value: uint64_t = self.guesses[site]
            taken: cython.int = code if code <= 8 else code == _NEAR_GUESS
            if tail + taken > cell + size:
                return cython.NULL
            if code <= 8:
                memcpy(cython.address(value), tail, taken)
            elif code == _NEAR_GUESS:
                value += cython.cast(int8_t, tail[0])
            elif not self._recall(code, cython.address(value)):
                return cython.NULL
            tail += taken
            memcpy(out, cython.address(value), 8)
            self._remember(value, slot, site)
        return out + 8 if tail == cell + size else cython.NULL

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _code_for(self, value: uint64_t, slot: cython.int, site: cython.size_t) -> uint8_t:
        """Where several would do, the same one each time compresses best."""
        guess: uint64_t = self.guesses[site]
        if self._gives(self.codes[site], value):
            return self.codes[site]
        if value == guess:
            return 0
        if value == self.held[2 * slot + 1]:
            return _HELD + 2 * slot + 1
        index: cython.int
        # A small number that is found elsewhere is mostly there by chance.
        if value > 15:
            for index in range(32):
                if value == self.held[index]:
                    return _HELD + index
            for index in range(1, _ROWS_SEARCHED + 1):
                if self._gives(_THIS_ROW + index, value):
                    return _THIS_ROW + index
                if self._gives(_THIS_ROW - index, value):
                    return _THIS_ROW - index
        if value - guess + 128 < 256:
            return _NEAR_GUESS
        index = 2
        while index < 8 and (value ^ guess) >> 8 * index:
            index += 1
        return index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _gives(self, code: uint8_t, value: uint64_t) -> cython.bint:
        found: uint64_t = 0
        return self._recall(code, cython.address(found)) and found == value

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _recall(self, code: uint8_t, value: cython.pointer[uint64_t]) -> cython.bint:
        """Fetch the value that a code points to, if it points to one."""
        if code < 128:
            if not _HELD <= code < _HELD + 2 * m.REGISTER_SLOTS:
                return False
            value[0] = self.held[code - _HELD]
            return True
        row: cython.Py_ssize_t = self.row + code - _THIS_ROW
        if not 0 <= row < self.kinds.shape[0] or self.kinds[row] != m.WRITE:
            return False
        value[0] = self.values[row]
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _site(self, slot: cython.int) -> cython.size_t:
        return (self.pc * m.REGISTER_SLOTS + slot) & 0xFFFF

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _remember(self, value: uint64_t, slot: cython.int, site: cython.size_t) -> cython.void:
        self.held[2 * slot + 1] = self.held[2 * slot]
        self.held[2 * slot] = self.guesses[site] = value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _number(data: Bytes, size: cython.size_t) -> uint64_t:
    value: uint64_t = 0
    memcpy(cython.address(value), data, size)
    return value
