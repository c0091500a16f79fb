# cython: boundscheck=False, wraparound=False
"""The peak of the user's frames alone, which no library, signal frame or alignment moves."""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay


@cython.final
@cython.cclass
class OwnPeak:
    """See _peak.pyi."""

    replay: Replay
    least: int64_t[::1]
    fixed: int64_t[::1]
    peak = cython.declare(int64_t, visibility="readonly")
    function = cython.declare(cython.int, visibility="readonly")

    def __init__(self, program, least, fixed):
        self.least, self.fixed = least, fixed
        # A frame's note is the bytes of the user frames above it.
        self.replay = Replay(program.arch.word, program.functions, note_size=cython.sizeof(int64_t))

    def feed(self, batch):
        row: cython.Py_ssize_t
        size: int64_t
        for row in range(self.replay.load(batch)):
            self.replay.apply(row)
            frame: cython.pointer[Frame] = self.replay.frames + self.replay.slot
            above = cython.cast(cython.pointer[int64_t], self.replay.notes)
            if self.replay.rows.kind[row] == m.ENTER:
                parent: cython.pointer[Frame] = self.replay.frames + frame.parent
                size = 0 if frame.cfa == frame.root else above[frame.parent]
                if frame.cfa != frame.root and parent.user == frame.parent:
                    size += self.fixed[parent.function] or parent.cfa - frame.caller_sp
                above[self.replay.slot] = size
            elif self.replay.rows.kind[row] == m.LEAVE and frame.user == self.replay.slot:
                size = self.fixed[frame.function] or self.replay.rows.value[row]
                size = above[self.replay.slot] + max(size, self.least[frame.function])
                if size > self.peak:
                    self.peak, self.function = size, frame.function
