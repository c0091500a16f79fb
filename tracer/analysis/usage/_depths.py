# cython: boundscheck=False, wraparound=False
"""Finds how deep each function's calls lay. It releases the GIL, to run beside the recorder."""

import cython
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay

# `group` is the host's number for the frame's stack, and `linked` whether `links` has its path.
Note = cython.struct(group=uint32_t, linked=cython.bint)
# The most that one thread has seen of a function's calls on one group of stacks: the depths of
# the CFA and of the lowest stack pointer.
Best = cython.struct(key=uint64_t, cfa=uint64_t, low=uint64_t)
# Threads share eight of them by number, so that a switch between a few costs no news for the host.
Tally = cython.struct(calls=uint64_t, size=uint64_t, from_base=Best[8], from_root=Best[8])


@cython.final
@cython.cclass
class Depths:
    """See _depths.pyi."""

    host: object
    replay: Replay
    storage: bytearray
    tallies: cython.pointer[Tally]
    links: dict
    started: uint32_t  # one more than a thread whose start the host has heard of

    def __init__(self, program, host):
        self.host, self.storage, self.links = host, bytearray(), {}
        self.replay = Replay(program.arch.word, program.functions, note_size=cython.sizeof(Note))

    def feed(self, batch):
        count: cython.Py_ssize_t = self.replay.load(batch)
        size: cython.Py_ssize_t = self.replay.function_count * cython.sizeof(Tally)
        self.storage.extend(bytes(size - len(self.storage)))
        self.tallies = cython.cast(cython.pointer[Tally], cython.cast(cython.p_char, self.storage))
        row: cython.Py_ssize_t
        with cython.nogil:
            for row in range(count):
                self.replay.apply(row)
                if self.replay.rows.kind[row] == m.ENTER:
                    # A frame that a fork has copied is no new call.
                    self.tallies[self.replay.rows.old[row]].calls += not self.replay.rows.size[row]
                    self._enter(self.replay.frames + self.replay.slot)
                elif self.replay.rows.kind[row] == m.LEAVE:
                    self._leave(self.replay.frames + self.replay.slot, self.replay.rows.value[row])

    def tally(self, function: uint64_t):
        if function >= self.replay.function_count:
            return 0, 0
        return self.tallies[function].calls, self.tallies[function].size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _enter(self, frame: cython.pointer[Frame]) -> cython.int:
        notes = cython.cast(cython.pointer[Note], self.replay.notes)
        note: cython.pointer[Note] = notes + self.replay.slot
        note.linked = False
        if frame.via != m.VIA_TAIL:
            note.group = self._group(frame) if frame.is_first else notes[frame.parent].group
        if frame.cfa == frame.base and self.started != self.replay.thread + 1:
            self._note_start(frame)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _leave(self, frame: cython.pointer[Frame], size: uint64_t) -> cython.int:
        tally: cython.pointer[Tally] = self.tallies + frame.function
        tally.size = max(tally.size, size)
        notes = cython.cast(cython.pointer[Note], self.replay.notes)
        group: uint64_t = notes[self.replay.slot].group
        key: uint64_t = group << 32 | self.replay.thread
        if _improves(tally.from_root, key, frame.root - frame.cfa, size):
            self._note_process(frame, size)
        if frame.base and _improves(tally.from_base, key, frame.base - frame.cfa, size):
            self._note_call(frame, group, size)
        return 0

    # A function that merely contains `with gil` takes the GIL each time, so these stand apart.

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _group(self, frame: cython.pointer[Frame]) -> cython.int:
        return self.host.group_of(frame.stack, frame.step)

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _note_start(self, frame: cython.pointer[Frame]) -> cython.int:
        self.started = self.replay.thread + 1
        self.host.note_start(self.replay.thread, frame.function)
        return 0

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _note_process(self, frame: cython.pointer[Frame], size: uint64_t) -> cython.int:
        self.host.note_process(self.replay.thread, frame.function, frame.root - frame.cfa, size)
        return 0

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _note_call(
        self, frame: cython.pointer[Frame], group: uint32_t, size: uint64_t
    ) -> cython.int:
        depth, link = frame.base - frame.cfa, self._link(self.replay.slot)
        call = depth, size, frame.id, frame.step, self.replay.step, link, frame.stack
        self.host.note_call(self.replay.thread, group, frame.function, call)
        return 0

    @cython.cfunc
    def _link(self, slot: int32_t):
        """The path to a frame, as nested tuples that later paths share."""
        frames: cython.pointer[Frame] = self.replay.frames
        notes = cython.cast(cython.pointer[Note], self.replay.notes)
        base: uint64_t = frames[slot].base
        pending = []
        while slot and frames[slot].base == base and not notes[slot].linked:
            pending.append(slot)
            slot = frames[slot].parent
        link = self.links[slot] if slot and frames[slot].base == base else None
        for slot in reversed(pending):
            link = self.links[slot] = frames[slot].function, frames[slot].cfa, link
            notes[slot].linked = True
        return link


def path_of(link: tuple | None, below, describe):
    path, last, frame = [], None, None
    while link:
        function, cfa, link = link
        # A recursion repeats one frame many times.
        if (function, cfa - below) != last:
            last = function, cfa - below
            frame = describe(*last)
        path.append(frame)
        below = cfa
    return tuple(reversed(path))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _improves(
    bests: cython.pointer[Best], key: uint64_t, depth: uint64_t, size: uint64_t
) -> cython.bint:
    best: cython.pointer[Best] = bests + (key + (key >> 32) & 7)
    if best.key != key:
        best.key, best.cfa, best.low = key, 0, 0
    elif depth <= best.cfa and depth + size <= best.low:
        return False
    best.cfa, best.low = max(best.cfa, depth), max(best.low, depth + size)
    return True
