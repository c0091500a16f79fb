# cython: boundscheck=False, wraparound=False
"""Follows the user's frames and the library calls that they make. See _frames.pxd.

A *pile* is a list of user frames that lie one below the other, so that it can be bisected.
"""

from bisect import bisect_left, bisect_right

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.tracer.analysis.snapshot._parts import Routine
from cython.cimports.tracer.analysis.snapshot._tracks import Track
from cython.cimports.tracer.record import _model as m


class Frame:
    def offset_of(self, address):
        """As in a call whose CFA is aligned, so that where the stack starts makes no difference."""
        offset: int64_t = address - self.cfa
        return offset + self.shift if offset < self.routine.realigned_at else offset


class Frames:
    """A frame that snapshots leave out, such as a library's own callee, stands for its parent."""

    def __init__(self, host, root, count):
        self.host, self.routines = host, [None] * count
        self.root = self.left = self.last = Frame()
        self.root.routine = root
        self.open, self.piles, self.tops = {0: self.root}, [], []

    def get(self, id):
        if id != self.last_id:
            self.last, self.last_id = self.open[id], id
        return self.last

    def enter(self, now, id, parent, function, cfa, via):
        outer: Frame = self.get(parent)
        caller: Frame = self.left if via == m.VIA_TAIL else outer
        routine: Routine = self.routines[function]
        if routine is None:
            routine = self.routines[function] = self.host.routine(function)
        if outer.id == parent and via != m.VIA_TAIL:
            outer.pc = now.pc
        if not routine.user and not caller.routine.user:
            self.open[id] = caller
            return 0
        # Whether a library calls back by a tail call is its own affair.
        is_own: cython.bint = caller.routine.user and caller is not outer
        kind: uint64_t = via if via == m.VIA_SIGNAL or is_own else m.VIA_CALL
        key: uint64_t = (now.pc * 8 + kind) ^ function << 50 ^ function >> 14
        if key not in caller.routine.edges:
            caller.routine.edges[key] = self.host.edge(caller.routine, routine, kind, now.pc)
        edge: Track = caller.routine.edges[key]
        if edge is None:
            self.open[id] = outer
            return 0
        edge.add(now, 0, 0, 0, None)
        if caller.routine.user and kind != m.VIA_SIGNAL:
            caller.routine.calls.add(now, 0, 0, edge.key, None)
            caller.routine.writes.add(now, 0, 0, edge.key, None)
        frame: Frame = Frame.__new__(Frame)
        frame.routine, frame.id, frame.cfa, frame.pc, frame.pile = routine, id, cfa, 0, outer.pile
        self.open[id] = frame
        if routine.user:
            self._push(frame, outer.pile)
        return 0

    def leave(self, now, id, via):
        frame: Frame = self.open.pop(id)
        self.left, self.last, self.last_id = frame, self.root, 0
        if frame.id != id or not frame.routine.user:
            return 0
        frame.routine.calls.add(now, 0, 0, via, None)
        frame.routine.writes.add(now, 0, 0, via, None)
        frame.pile.pop()
        if not frame.pile:
            position = bisect_left(self.tops, frame.cfa + frame.routine.high)
            while self.piles[position] is not frame.pile:
                position += 1
            del self.tops[position], self.piles[position]
        return 0

    def owner_elsewhere(self, address):
        """On the stack of any thread or coroutine. One may lie within a frame of another."""
        position: cython.Py_ssize_t = bisect_right(self.tops, address)
        for position in range(position, min(position + 2, len(self.piles))):  # noqa: B020
            owner: Frame = owner_in(self.piles[position], address)
            if owner is not None:
                return owner
        return None

    def _push(self, frame, pile):
        routine: Routine = frame.routine
        if routine.alignment:
            aligned: uint64_t = routine.aligned_from
            frame.shift = (frame.cfa + aligned) % routine.alignment - aligned % routine.alignment
        if not pile or frame.cfa >= cython.cast(Frame, pile[len(pile) - 1]).cfa:
            frame.pile = []
            position = bisect_right(self.tops, frame.cfa + routine.high)
            self.tops.insert(position, frame.cfa + routine.high)
            self.piles.insert(position, frame.pile)
        frame.pile.append(frame)
        return 0


def owner_in(pile, address):
    """The frame that holds an address. Stack arguments belong to the callee."""
    low: cython.Py_ssize_t = 0
    high: cython.Py_ssize_t = len(pile)
    middle: cython.Py_ssize_t = high - 1
    frame: Frame
    while low < high:
        frame = cython.cast(Frame, pile[middle])
        if address < frame.cfa + frame.routine.high:
            low = middle + 1
        else:
            high = middle
        middle = (low + high) >> 1
    if not low:
        return None
    frame = cython.cast(Frame, pile[low - 1])
    return frame if frame.offset_of(address) >= frame.routine.low else None
