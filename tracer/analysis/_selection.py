# cython: boundscheck=False, wraparound=False
"""Picks the events that a listing shows, and works out how deep in its tree each one lies."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay, Rows

# An anchor is the nearest frame that the listing names: one that it shows, or folds to a line.
Seen = cython.struct(anchor=uint64_t, anchor_cfa=uint64_t, depth=uint64_t, shown=cython.bint)

_RED_ZONE = cython.declare(uint64_t, 128)


@cython.final
@cython.cclass
class Picker:
    """See _selection.pyi."""

    shown: bytes
    deepest: uint64_t
    first_step: uint64_t
    detail: cython.int
    replay: Replay

    def __init__(self, program, shown, deepest, first_step, detail):
        self.shown, self.deepest = shown, deepest
        self.first_step, self.detail = first_step, detail
        self.replay = Replay(program.arch.word, program.functions, note_size=cython.sizeof(Seen))

    def pick(self, batch, picks: uint64_t[:, ::1]):
        count: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        rows: cython.pointer[Rows] = cython.address(self.replay.rows)
        for row in range(self.replay.load(batch)):
            self.replay.apply(row)
            kind: uint8_t = rows.kind[row]
            seen = cython.cast(cython.pointer[Seen], self.replay.notes) + self.replay.slot
            if kind == m.ENTER:
                self._enter(self.replay.frames + self.replay.slot, seen)
            if rows.step[row] < self.first_step:
                continue
            if not self._wanted(seen, kind, rows.flag[row], rows.frame[row], rows.addr[row]):
                continue
            low: uint64_t = rows.addr[row]
            high: uint64_t = low + rows.size[row]
            if kind in (m.WRITE, m.STORE) and count and picks[count - 1, 2] == seen.anchor:
                last: uint64_t = picks[count - 1, 0]
                together: cython.bint = rows.step[last] == rows.step[row] or not seen.shown
                touches: cython.bint = low <= picks[count - 1, 5] and picks[count - 1, 4] <= high
                alike: cython.bint = rows.kind[last] == kind and rows.flag[last] == rows.flag[row]
                if alike and together and touches:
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
    ) -> cython.bint:
        if kind == m.OUTPUT or not seen.anchor:
            return kind == m.OUTPUT
        if kind in (m.ENTER, m.LEAVE):
            return frame == seen.anchor and flag != m.VIA_EXIT
        if self.detail == m.DETAIL_FRAMES:
            return False
        if kind == m.WRITE and not seen.shown:
            # All but its own scratch. Below the stack pointer, the kernel builds signal frames.
            lowest: uint64_t = self.replay.sp - (0 if flag == m.BY_KERNEL else _RED_ZONE)
            return not lowest <= address < seen.anchor_cfa
        if kind == m.STORE:
            return self.detail == m.DETAIL_STEPS
        if kind == m.STEP:
            return self.detail == m.DETAIL_STEPS and seen.shown
        return seen.shown and kind in (m.WRITE, m.SP)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _enter(self, frame: cython.pointer[Frame], seen: cython.pointer[Seen]) -> cython.void:
        seen[0] = cython.cast(cython.pointer[Seen], self.replay.notes)[frame.parent]
        depth: uint64_t = seen.depth + 1 if seen.anchor else 0
        shown: cython.bint = self.shown[frame.function] and depth < self.deepest
        if shown or seen.shown:
            seen.anchor, seen.anchor_cfa, seen.depth = frame.id, frame.cfa, depth
        seen.shown = shown
