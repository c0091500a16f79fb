# cython: boundscheck=False, wraparound=False
"""Sorts calls into tracks on which they nest, and follows each track's stack depth."""

from array import array

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay, Rows

# These mirror timeline.Mark.
_OPEN = cython.declare(uint8_t, 0)
_CLOSE = cython.declare(uint8_t, 1)
_DEPTH = cython.declare(uint8_t, 2)


@cython.final
@cython.cclass
class Track:
    number: uint32_t
    thread: uint32_t
    is_open: cython.bint
    marked: uint64_t  # the step of its last call or return
    shown: uint64_t  # its last depth


@cython.final
@cython.cclass
class Marker:
    """See _marks.pyi."""

    replay: Replay
    reaches: list
    all_tracks: list
    track: Track
    count: cython.Py_ssize_t
    kinds: uint8_t[::1]
    tracks: uint32_t[::1]
    steps: uint64_t[::1]
    values: uint64_t[::1]
    sizes: uint64_t[::1]
    threads = cython.declare(list, visibility="readonly")

    def __init__(self, program, reaches):
        # Each frame's note is the number of its track.
        self.replay = Replay(program.arch.word, program.functions, note_size=4)
        self.reaches, self.all_tracks, self.threads = reaches, [], []

    def mark(self, batch):
        count: cython.Py_ssize_t = self.replay.load(batch)
        rows: Rows = self.replay.rows
        columns = [array(form, [0]) * (3 * count) for form in "BIQQQ"]
        self.kinds, self.tracks, self.steps, self.values, self.sizes = columns
        self.count = 0
        row: cython.Py_ssize_t
        for row in range(count):
            self.replay.apply(row)
            if rows.kind[row] == m.ENTER:
                self._enter(self.replay.frames + self.replay.slot, rows.step[row])
            elif rows.kind[row] == m.LEAVE:
                self._leave(self.replay.frames + self.replay.slot, rows.step[row], rows.value[row])
        return [memoryview(column)[: self.count] for column in columns]

    @cython.cfunc
    @cython.exceptval(-1)
    def _enter(self, frame: cython.pointer[Frame], step: uint64_t) -> cython.int:
        numbers = cython.cast(cython.pointer[uint32_t], self.replay.notes)
        if frame.parent:
            self.track = self.all_tracks[numbers[frame.parent]]
        elif self.track is None or self.track.is_open or self.track.thread != self.replay.thread:
            # Otherwise the tree goes on where its thread's last one ended.
            self.track = Track()
            self.track.number, self.track.thread = len(self.threads), self.replay.thread
            self.track.marked = step
            self.all_tracks.append(self.track)
            self.threads.append(self.track.thread)
        numbers[self.replay.slot], self.track.is_open = self.track.number, True
        # Until now the track was on its parent's stack.
        above: cython.pointer[Frame] = frame
        if frame.is_first and frame.via != m.VIA_TAIL:
            above = self.replay.frames + frame.parent
        self._depth(above.base - above.cfa if above.base else 0, step)
        self._emit(_OPEN, step, frame.function, 0)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _leave(self, frame: cython.pointer[Frame], step: uint64_t, size: uint64_t) -> cython.int:
        numbers = cython.cast(cython.pointer[uint32_t], self.replay.notes)
        self.track = self.all_tracks[numbers[self.replay.slot]]
        reach: uint64_t = self.reaches[frame.function] if self.reaches else 0
        self._depth(frame.base - frame.cfa + max(size, reach) if frame.base else 0, step)
        self._emit(_CLOSE, step, frame.function, size)
        if not frame.parent:
            self.track.is_open = False
            self._depth(0, step)
        return 0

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
