# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Turns the registers that a batch holds as changes into a column for each, and back."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay

Bytes = cython.typedef(cython.pointer[uint8_t])
Words = cython.typedef(cython.pointer[uint64_t])


@cython.final
@cython.cclass
class Spreader:
    replay: Replay
    unreported: uint64_t
    at_enter: uint64_t
    at_return: uint64_t

    def __init__(self, replay, every, at_enter, at_return):
        self.replay, self.unreported = replay, every
        self.at_enter, self.at_return = at_enter, at_return

    def spread(
        self,
        batch,
        hidden: bytes,
        first: cython.Py_ssize_t,
        values: uint64_t[::1],
        present: uint8_t[::1],
    ):
        replay: Replay = self.replay
        count: cython.Py_ssize_t = replay.load(batch)
        rows: cython.Py_ssize_t = values.shape[0] // m.REGISTER_SLOTS
        is_hidden: Bytes = hidden
        used: uint64_t = 0
        row: cython.Py_ssize_t
        with cython.nogil:
            for row in range(count):
                replay.apply(row)
                kind: uint8_t = replay.rows.kind[row]
                mask: uint64_t = replay.changed
                if kind == m.ENTER and not replay.rows.size[row]:
                    mask |= self.at_enter * _has_registers(replay, is_hidden)
                elif kind == m.LEAVE and replay.rows.flag[row] == m.VIA_RET:
                    mask |= self.at_return * _has_registers(replay, is_hidden)
                if not mask:
                    continue
                mask, self.unreported = mask | self.unreported, 0
                used |= mask
                while mask:
                    slot: cython.int = m.lowest_bit(mask)
                    cell: cython.Py_ssize_t = slot * rows + first + row
                    values[cell] = replay.registers[slot]
                    present[cell >> 3] |= 1 << (cell & 7)
                    mask &= mask - 1
        return used


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _has_registers(replay: Replay, is_hidden: Bytes) -> uint64_t:
    """Whether the recorder looked at them. If none had changed, the event does not show it."""
    frame: cython.pointer[Frame] = replay.frames + replay.slot
    called_by_user: cython.bint = frame.parent and replay.frames[frame.parent].user == frame.parent
    return not is_hidden[frame.function] and (frame.user == replay.slot or called_by_user)


@cython.final
@cython.cclass
class Gatherer:
    columns: list
    cells: Words[36]
    masks: uint64_t[::1]
    kinds: cython.const[uint8_t][::1]
    offsets: cython.const[uint32_t][::1]
    data: cython.const[uint8_t][::1]

    def __init__(self, batch):
        self.kinds, self.offsets, self.data = batch.kind, batch.offsets, batch.payloads
        self.masks, self.columns = memoryview(bytearray(8 * len(batch))).cast("Q"), []

    def add(
        self,
        slot: cython.int,
        values: cython.const[uint64_t][::1],
        rows: cython.const[uint64_t][::1],
    ):
        self.columns.append(values)
        self.cells[slot] = cython.cast(Words, cython.address(values[0]))
        index: cython.Py_ssize_t
        for index in range(rows.shape[0]):
            self.masks[rows[index]] |= cython.cast(uint64_t, 1) << slot

    def gather(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t, held: uint64_t[::1]):
        room: cython.size_t = self.offsets[stop] - self.offsets[start]
        row: cython.Py_ssize_t
        for row in range(start, stop):
            if self.masks[row]:
                room += 8 + 8 * m.count_bits(self.masks[row])
        offsets, payloads = bytearray(4 * (stop - start + 1)), bytearray(room)
        ends = cython.cast(cython.pointer[uint32_t], cython.cast(Bytes, offsets))
        base: Bytes = payloads
        out: Bytes = base
        for row in range(start, stop):
            size: uint32_t = self.offsets[row + 1] - self.offsets[row]
            if self.kinds[row] in (m.ENTER, m.LEAVE, m.STEP):
                out = self._changes(row, cython.address(held[0]), out)
            elif size:
                memcpy(out, cython.address(self.data[self.offsets[row]]), size)
                out += size
            ends[row - start + 1] = out - base
        return offsets, memoryview(payloads)[: out - base]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _changes(self, row: cython.Py_ssize_t, held: Words, out: Bytes) -> Bytes:
        mask: uint64_t = self.masks[row]
        changed: uint64_t = 0
        end: Bytes = out + 8
        while mask:
            slot: cython.int = m.lowest_bit(mask)
            if self.cells[slot][row] != held[slot]:
                held[slot] = self.cells[slot][row]
                memcpy(end, held + slot, 8)
                end, changed = end + 8, changed | mask & ~(mask - 1)
            mask &= mask - 1
        if not changed:
            return out
        memcpy(out, cython.address(changed), 8)
        return end
