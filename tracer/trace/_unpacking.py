# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Reads the `packed_registers` of format 1, as docs/trace-format.md describes them."""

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


@cython.final
@cython.cclass
class Unpacker:
    held: uint64_t[72]  # for each slot its value, then the one before
    guesses: uint64_t[65536]
    kinds: cython.const[uint8_t][::1]
    values: cython.const[uint64_t][::1]

    def unpack(self, batch, around, first: cython.Py_ssize_t):
        offsets: cython.const[uint32_t][::1] = batch.offsets
        rows: cython.Py_ssize_t = len(batch)
        if offsets[0] == offsets[rows]:
            return batch
        self.kinds, self.values = around.kind, around.value
        pcs: cython.const[uint64_t][::1] = batch.pc
        payloads: cython.const[uint8_t][::1] = batch.payloads
        # Each word took a byte at least.
        most_words: cython.size_t = (m.REGISTER_SLOTS + 1) * rows
        room: cython.size_t = offsets[rows] - offsets[0]
        room += 7 * min(room, most_words)
        new_offsets, new_payloads = bytearray(4 * rows + 4), bytearray(room + 8)
        ends = cython.cast(cython.pointer[uint32_t], cython.cast(Bytes, new_offsets))
        start: Bytes = new_payloads
        out: Bytes = start
        row: cython.Py_ssize_t
        for row in range(rows):
            size: uint32_t = offsets[row + 1] - offsets[row]
            if size:
                cell = cython.cast(Bytes, cython.address(payloads[offsets[row]]))
                if self.kinds[first + row] in (m.ENTER, m.LEAVE, m.STEP):
                    out = self._unpack(cell, size, first + row, pcs[row], out)
                else:
                    out = cython.cast(Bytes, memcpy(out, cell, size)) + size
                if not out:
                    raise DamagedTrace("an event's registers cannot be unpacked")
            ends[row + 1] = out - start
        return replace(
            batch,
            offsets=memoryview(new_offsets).cast("I"),
            payloads=memoryview(new_payloads)[: out - start],
        )

    @cython.cfunc
    @cython.exceptval(check=False)
    def _unpack(
        self, cell: Bytes, size: uint32_t, row: cython.Py_ssize_t, pc: uint64_t, out: Bytes
    ) -> Bytes:
        """NULL for a cell that makes no sense."""
        mask: uint64_t = 0
        memcpy(cython.address(mask), cell, min(size, _MASK_BYTES))
        codes: Bytes = cell + _MASK_BYTES
        tail: Bytes = codes + m.count_bits(mask)
        if mask >> m.REGISTER_SLOTS or tail > cell + size:
            return cython.NULL
        memcpy(out, cython.address(mask), 8)
        while mask:
            slot: cython.int = m.lowest_bit(mask)
            site: cython.size_t = (pc * m.REGISTER_SLOTS + slot) & 0xFFFF
            code: uint8_t = codes[0]
            mask, codes, out = mask & mask - 1, codes + 1, out + 8
            value: uint64_t = self.guesses[site]
            taken: cython.int = code if code <= 8 else code == _NEAR_GUESS
            other: cython.Py_ssize_t = row + code - _THIS_ROW
            if tail + taken > cell + size:
                return cython.NULL
            if code <= 8:
                memcpy(cython.address(value), tail, taken)
            elif code == _NEAR_GUESS:
                value += cython.cast(int8_t, tail[0])
            elif _HELD <= code < _HELD + 2 * m.REGISTER_SLOTS:
                value = self.held[code - _HELD]
            elif code >= 128 and 0 <= other < self.kinds.shape[0] and self.kinds[other] == m.WRITE:
                value = self.values[other]
            else:
                return cython.NULL
            tail += taken
            memcpy(out, cython.address(value), 8)
            self.held[2 * slot + 1] = self.held[2 * slot]
            self.held[2 * slot] = self.guesses[site] = value
        return out + 8 if tail == cell + size else cython.NULL
