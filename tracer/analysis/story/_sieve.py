# cython: boundscheck=False, wraparound=False
"""Picks the events that a listing shows, and works out how deep in its tree each one lies."""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m

# An anchor is the nearest frame that the listing names: one that it shows, or folds to a line.
Seen = cython.struct(
    anchor=uint64_t, anchor_cfa=uint64_t, depth=uint64_t, parent=int32_t, shown=cython.bint
)

_RED_ZONE = cython.declare(uint64_t, 128)


@cython.final
@cython.cclass
class Sieve:
    """See _sieve.pyi."""

    shown: bytes
    deepest: uint64_t
    first_step: uint64_t
    detail: cython.int
    storage: bytearray
    seen: cython.pointer[Seen]
    running: int32_t

    def __init__(self, shown, deepest, first_step, detail):
        self.shown, self.deepest = shown, deepest
        self.first_step, self.detail = first_step, detail
        self.storage = bytearray(256 * cython.sizeof(Seen))
        self.seen = cython.cast(cython.pointer[Seen], cython.cast(cython.p_char, self.storage))

    def sift(self, batch, context, picks: uint64_t[:, ::1]):
        kinds: cython.const[uint8_t][::1] = batch.kind
        flags: cython.const[uint8_t][::1] = batch.flag
        sizes: cython.const[uint8_t][::1] = batch.size
        steps: cython.const[uint64_t][::1] = batch.step
        frames: cython.const[uint64_t][::1] = batch.frame
        addrs: cython.const[uint64_t][::1] = batch.addr
        values: cython.const[uint64_t][::1] = batch.value
        olds: cython.const[uint64_t][::1] = batch.old
        slots: int32_t[::1] = context.slot
        sps: uint64_t[::1] = context.sp
        count: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        for row in range(kinds.shape[0]):
            kind: uint8_t = kinds[row]
            if kind == m.ENTER:
                parent: int32_t = self.running if values[row] else 0
                self._enter(slots[row], parent, frames[row], addrs[row], olds[row])
            seen: cython.pointer[Seen] = self.seen + slots[row]
            self.running = seen.parent if kind == m.LEAVE else slots[row]
            if steps[row] < self.first_step:
                continue
            if not self._wanted(seen, kind, flags[row], frames[row], addrs[row], sps[row]):
                continue
            low: uint64_t = addrs[row]
            high: uint64_t = low + sizes[row]
            if kind == m.WRITE and count and picks[count - 1, 2] == seen.anchor:
                last: uint64_t = picks[count - 1, 0]
                together: cython.bint = steps[last] == steps[row] or not seen.shown
                touches: cython.bint = low <= picks[count - 1, 5] and picks[count - 1, 4] <= high
                if kinds[last] == m.WRITE and flags[last] == flags[row] and together and touches:
                    count -= 1
                    low, high = min(low, picks[count, 4]), max(high, picks[count, 5])
            picks[count, 0], picks[count, 1], picks[count, 2] = row, seen.depth, seen.anchor
            picks[count, 3], picks[count, 4], picks[count, 5] = seen.shown, low, high
            count += 1
        return count

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _wanted(
        self,
        seen: cython.pointer[Seen],
        kind: uint8_t,
        flag: uint8_t,
        frame: uint64_t,
        address: uint64_t,
        sp: uint64_t,
    ) -> cython.bint:
        if kind == m.OUTPUT or not seen.anchor:
            return kind == m.OUTPUT
        if kind in (m.ENTER, m.LEAVE):
            return frame == seen.anchor and flag != m.VIA_EXIT
        if self.detail == m.DETAIL_FRAMES:
            return False
        if kind == m.WRITE and not seen.shown:
            # All but its own scratch. Below the stack pointer, the kernel builds signal frames.
            lowest: uint64_t = sp if flag == m.BY_KERNEL else sp - _RED_ZONE
            return not lowest <= address < seen.anchor_cfa
        if kind == m.STEP:
            return self.detail == m.DETAIL_STEPS and seen.shown
        return seen.shown and kind in (m.WRITE, m.SP)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _enter(
        self, slot: int32_t, parent: int32_t, frame: uint64_t, cfa: uint64_t, function: uint64_t
    ) -> cython.int:
        if slot * cython.sizeof(Seen) >= cython.cast(cython.size_t, len(self.storage)):
            self.storage.extend(bytes(len(self.storage)))
            self.seen = cython.cast(cython.pointer[Seen], cython.cast(cython.p_char, self.storage))
        if function >= cython.cast(cython.size_t, len(self.shown)):
            raise IndexError(function)
        seen: Seen = self.seen[parent]
        depth: uint64_t = seen.depth + 1 if seen.anchor else 0
        shown: cython.bint = self.shown[function] and depth < self.deepest
        if shown or seen.shown:
            seen.anchor, seen.anchor_cfa, seen.depth = frame, cfa, depth
        seen.parent, seen.shown = parent, shown
        self.seen[slot] = seen
        return 0
