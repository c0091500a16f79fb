# cython: boundscheck=False, wraparound=False
"""Sorts calls into tracks on which they nest, and follows each track's stack depth."""

from array import array

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.tracer.record import _model as m

# These mirror timeline.Mark.
_OPEN = cython.declare(uint8_t, 0)
_CLOSE = cython.declare(uint8_t, 1)
_DEPTH = cython.declare(uint8_t, 2)


@cython.final
@cython.cclass
class Track:
    number: uint32_t
    thread: uint32_t
    top: int32_t  # a slot, as in `Context`; 0 is none
    marked: uint64_t  # the step of its last call or return
    shown: uint64_t  # its last depth


@cython.final
@cython.cclass
class Frame:
    track: Track
    parent: int32_t
    cfa: uint64_t
    above: uint64_t  # bytes in use above the CFA
    floor: uint64_t  # of its stack


@cython.final
@cython.cclass
class Marker:
    """See _timeline.pyi."""

    stacks: object
    frames: list
    track: Track
    count: cython.Py_ssize_t
    kinds: uint8_t[::1]
    tracks: uint32_t[::1]
    steps: uint64_t[::1]
    values: uint64_t[::1]
    sizes: uint64_t[::1]
    threads = cython.declare(list, visibility="readonly")

    def __init__(self, stacks):
        self.stacks, self.frames, self.threads = stacks, [None], []

    def mark(self, batch, context):
        kinds: cython.const[uint8_t][::1] = batch.kind
        threads: cython.const[uint32_t][::1] = batch.thread
        steps: cython.const[uint64_t][::1] = batch.step
        addrs: cython.const[uint64_t][::1] = batch.addr
        values: cython.const[uint64_t][::1] = batch.value
        slots: cython.const[int32_t][::1] = context.slot
        functions: cython.const[int32_t][::1] = context.function
        columns = [array(form, [0]) * (3 * len(batch)) for form in "BIQQQ"]
        self.kinds, self.tracks, self.steps, self.values, self.sizes = columns
        self.count = 0
        row: cython.Py_ssize_t
        frame: Frame
        for row in range(kinds.shape[0]):
            if kinds[row] == m.ENTER:
                if not values[row]:
                    self._start_tree(threads[row], steps[row])
                frame = self._open(slots[row], addrs[row])
                self._depth(frame.above, steps[row])
                self._emit(_OPEN, steps[row], functions[row], 0)
            elif kinds[row] == m.LEAVE:
                frame = self.frames[slots[row]]
                self.track, frame.track.top = frame.track, frame.parent
                self._depth(frame.above + values[row], steps[row])
                self._emit(_CLOSE, steps[row], functions[row], values[row])
                if not frame.parent:
                    self._depth(0, steps[row])
            elif kinds[row] == m.SWITCH and slots[row]:
                self.track = cython.cast(Frame, self.frames[slots[row]]).track
            elif kinds[row] == m.STACK:
                self.stacks.add_stack(addrs[row], addrs[row] + values[row])
        return [memoryview(column)[: self.count] for column in columns]

    @cython.cfunc
    def _start_tree(self, thread: uint32_t, step: uint64_t):
        """A tree goes on where its thread's last one ended, if that has ended."""
        if self.track is None or self.track.top or self.track.thread != thread:
            self.track = Track()
            self.track.number, self.track.thread = len(self.threads), thread
            self.track.marked = step
            self.threads.append(thread)

    @cython.cfunc
    def _open(self, slot: int32_t, cfa: uint64_t) -> Frame:
        if slot == len(self.frames):
            self.frames.append(Frame())
        parent: Frame = self.frames[self.track.top]
        frame: Frame = self.frames[slot]
        frame.track, frame.parent, frame.cfa, frame.above = self.track, self.track.top, cfa, 0
        if parent is not None and parent.floor < cfa <= parent.cfa:
            frame.floor, frame.above = parent.floor, parent.above + parent.cfa - cfa
        else:
            # A handler's own stack adds its frames, and not its distance from this one.
            frame.floor = self.stacks.floor_of(cfa)
            if parent is not None:
                frame.above = parent.above
                if cfa < parent.cfa and frame.floor == self.stacks.floor_of(parent.cfa):
                    frame.above += parent.cfa - cfa
        self.track.top = slot
        return frame

    @cython.cfunc
    @cython.exceptval(check=False)
    def _depth(self, depth: uint64_t, step: uint64_t) -> cython.void:
        """Only the call or return that ends a stretch tells how deep the stack was during it."""
        if depth != self.track.shown:
            self._emit(_DEPTH, self.track.marked, depth, 0)
        self.track.marked, self.track.shown = step, depth

    @cython.cfunc
    @cython.initializedcheck(False)
    @cython.exceptval(check=False)
    def _emit(self, kind: uint8_t, step: uint64_t, value: uint64_t, size: uint64_t) -> cython.void:
        row: cython.Py_ssize_t = self.count
        self.kinds[row], self.tracks[row], self.steps[row] = kind, self.track.number, step
        self.values[row], self.sizes[row] = value, size
        self.count += 1
