# cython: boundscheck=False, wraparound=False
"""Finds how deep each function's calls lay, and how deep the stack went under each.

It releases the GIL, to run beside the recorder.
"""

import cython
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay

from tracer.analysis.usage import paths

# `group` is the host's number for the frame's stack, and `linked` whether `links` has its path.
# `own` is the Outermost of the frame's function, and `last` the innermost one on its stack.
Note = cython.struct(group=uint32_t, linked=cython.bint, own=int32_t, last=int32_t)
# A function's outermost open call on one stack. Only that can set the function's peak, so a frame
# answers to no more of these than there are functions, however deep a recursion is. One that ends
# in a tail call stays open until its slot is left. `context` is a hash of it and all those above.
Outermost = cython.struct(
    context=uint64_t,
    cfa=uint64_t,
    first=uint64_t,  # the id of the first frame on its stack
    function=int32_t,
    slot=int32_t,
    above=int32_t,  # also links the free ones
    frames=int32_t,  # how many of the function are open from it down
)
# The most that one thread has seen of a function's calls on one group of stacks: the depths of
# the CFA and of the lowest stack pointer.
Best = cython.struct(key=uint64_t, cfa=uint64_t, low=uint64_t)
# Threads share eight of them by number, so that a switch between a few costs no news for the host.
Tally = cython.struct(
    calls=uint64_t,
    size=uint64_t,
    caller=uint64_t,  # the key of its latest edge
    is_resolver=cython.bint,
    nesting=int32_t,
    stacks=int32_t,  # how many have an Outermost of it
    latest=int32_t,  # the last of those to be made, if it is still open
    from_base=Best[8],
    from_root=Best[8],
)
Cell = cython.struct(key=uint64_t, value=uint64_t)

# Stands for the callee in the key of a function's lowest stack pointer.
_ANY = cython.declare(uint64_t, 0xFFFFFFFF)
_SEEN_BITS = cython.declare(cython.int, 16)
_ODD = cython.declare(uint64_t, 0x9E3779B97F4A7C15)
_OTHER_ODD = cython.declare(uint64_t, 0xC2B2AE3D27D4EB4F)


@cython.final
@cython.cclass
class _Maxima:
    """The greatest value for each key, in a hash table that needs no GIL. No value is 0."""

    storage: bytearray
    cells: cython.pointer[Cell]
    mask: uint64_t
    count: uint64_t

    def __init__(self):
        self._resize(256)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def raises(self, key: uint64_t, value: uint64_t) -> cython.int:
        index: uint64_t = _mixed(key, 0, 0) & self.mask
        while self.cells[index].value and self.cells[index].key != key:
            index = (index + 1) & self.mask
        if self.cells[index].value >= value:
            return False
        self.count += not self.cells[index].value
        self.cells[index].key, self.cells[index].value = key, value
        if 2 * self.count > self.mask:
            self._resize(4 * (self.mask + 1))
        return True

    @cython.cfunc
    def items(self) -> list:
        found = []
        index: uint64_t
        for index in range(self.mask + 1 if self.cells else 0):
            if self.cells[index].value:
                found.append((self.cells[index].key, self.cells[index].value))
        return found

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _resize(self, size: uint64_t) -> cython.int:
        items = self.items()
        self.storage, self.mask, self.count = bytearray(size * cython.sizeof(Cell)), size - 1, 0
        self.cells = cython.cast(cython.pointer[Cell], cython.cast(cython.p_char, self.storage))
        for key, value in items:
            self.raises(key, value)
        return 0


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

    replaced: int32_t  # the function that was last left
    forker: int32_t  # the last frame of the thread that ran before: a fork's child comes next
    pool: bytearray
    outermost: cython.pointer[Outermost]
    used: int32_t
    free: int32_t
    seen_storage: bytearray
    seen: cython.pointer[uint64_t]  # hashes of frames with their contexts, which are no news
    edges: _Maxima
    depths: _Maxima  # by a function and one below it, how far below that one's CFA has been
    deepest: dict  # the frames that set those

    def __init__(self, program, host):
        self.host, self.storage, self.links = host, bytearray(), {}
        self.pool, self.used, self.seen_storage = bytearray(), 1, bytearray(8 << _SEEN_BITS)
        self._grow_pool()
        self.seen = cython.cast(
            cython.pointer[uint64_t], cython.cast(cython.p_char, self.seen_storage)
        )
        self.edges, self.depths, self.deepest = _Maxima(), _Maxima(), {}
        self.replay = Replay(program.arch.word, program.functions, note_size=cython.sizeof(Note))

    def feed(self, batch):
        count: cython.Py_ssize_t = self.replay.load(batch)
        functions: cython.Py_ssize_t = self.replay.function_count
        known: cython.Py_ssize_t = len(self.storage) // cython.sizeof(Tally)
        self.storage.extend(bytes((functions - known) * cython.sizeof(Tally)))
        self.tallies = cython.cast(cython.pointer[Tally], cython.cast(cython.p_char, self.storage))
        row: cython.Py_ssize_t
        for row in range(known, functions):
            self.tallies[row].is_resolver = self.replay.functions[row].name == paths.LAZY_RESOLVER
        with cython.nogil:
            for row in range(count):
                if self.replay.rows.thread[row] != self.replay.thread:
                    self.forker = self.replay.top
                self.replay.apply(row)
                if self.replay.rows.kind[row] == m.ENTER:
                    # A frame that a fork has copied is no new call.
                    self.tallies[self.replay.rows.old[row]].calls += not self.replay.rows.size[row]
                    self._enter(self.replay.frames + self.replay.slot)
                    self._open(self.replay.frames + self.replay.slot, self.replay.rows.size[row])
                    if not self.replay.rows.size[row]:
                        self._note_edge(self.replay.frames + self.replay.slot)
                elif self.replay.rows.kind[row] == m.LEAVE:
                    self._leave(self.replay.frames + self.replay.slot, self.replay.rows.value[row])
                    self._close(self.replay.frames + self.replay.slot, row)

    def tally(self, function: uint64_t):
        if function >= self.replay.function_count:
            return 0, 0, 0
        tally: cython.pointer[Tally] = self.tallies + function
        return tally.calls, tally.size, tally.nesting

    def calls(self):
        return [(key >> 33, key & _ANY, bool(key >> 32 & 1)) for key, _ in self.edges.items()]

    def peaks(self, reaches: list):
        found: dict = {}
        key: uint64_t
        for key, (depth, size, step, link) in self.deepest.items():
            peak = depth + max(size, reaches[link[0]])
            known = found.get(key >> 32)
            # Of equal depths, the first to be reached.
            if known is None or peak > known[0] or (peak == known[0] and step < known[1]):
                found[key >> 32] = peak, step, depth, link
        return {function: (peak, depth, link) for function, (peak, _, depth, link) in found.items()}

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

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _note_edge(self, frame: cython.pointer[Frame]) -> cython.int:
        is_tail: uint64_t = frame.via == m.VIA_TAIL
        if is_tail or (frame.via == m.VIA_CALL and frame.parent):
            caller: uint64_t = self.replay.frames[frame.parent].function
            key: uint64_t = 2 * (self.replaced if is_tail else caller) + is_tail
            if self.tallies[frame.function].caller != key + 1:
                self.tallies[frame.function].caller = key + 1
                self.edges.raises(key << 32 | frame.function, 1)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _open(self, frame: cython.pointer[Frame], is_copy: cython.bint) -> cython.int:
        notes = cython.cast(cython.pointer[Note], self.replay.notes)
        note: cython.pointer[Note] = notes + self.replay.slot
        if frame.via != m.VIA_TAIL:
            note.last = 0 if frame.cfa == frame.root else notes[frame.parent].last
        tally: cython.pointer[Tally] = self.tallies + frame.function
        if tally.is_resolver and frame.via == m.VIA_CALL and note.last == notes[frame.parent].own:
            # It runs before the function that it binds, so it counts for that one's callers alone.
            bound: cython.pointer[Outermost] = self.outermost + note.last
            if bound.frames == 1 and bound.slot == frame.parent:
                note.last = bound.above
        # A fork copies a frame, and with it the calls that went on there by tail calls.
        index: int32_t = notes[self.forker].last if is_copy else 0
        while index:
            if self.outermost[index].cfa == frame.cfa:
                self._outermost_of(self.outermost[index].function, frame, note)
            index = self.outermost[index].above
        own: int32_t = self._outermost_of(frame.function, frame, note)
        note.own = own
        self.outermost[own].frames += 1
        tally.nesting = max(tally.nesting, self.outermost[own].frames)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _outermost_of(
        self, function: int32_t, frame: cython.pointer[Frame], note: cython.pointer[Note]
    ) -> int32_t:
        """The one on the frame's stack, which starts at this frame if there is none."""
        first: uint64_t = self.outermost[note.last].first if note.last else frame.id
        tally: cython.pointer[Tally] = self.tallies + function
        own: int32_t = tally.latest
        if tally.stacks and not (own and self.outermost[own].first == first):
            own = note.last
            while own and self.outermost[own].function != function:
                own = self.outermost[own].above
        if not own:
            own = self._allocate()
            above: cython.pointer[Outermost] = self.outermost + note.last
            distance: uint64_t = above.cfa - frame.cfa if note.last else 0
            context: uint64_t = _mixed(above.context, function + 1, distance)
            self.outermost[own] = Outermost(
                context, frame.cfa, first, function, self.replay.slot, note.last, 0
            )
            note.last, tally.stacks = own, tally.stacks + 1
        tally.latest = own
        return own

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _close(self, frame: cython.pointer[Frame], row: cython.Py_ssize_t) -> cython.int:
        slot: int32_t = self.replay.slot
        note: cython.pointer[Note] = cython.cast(cython.pointer[Note], self.replay.notes) + slot
        size: uint64_t = self.replay.rows.value[row]
        last: cython.pointer[Outermost] = self.outermost + note.last
        seen: uint64_t = _mixed(last.context + size, frame.function + 1, last.cfa - frame.cfa)
        if self.seen[seen >> 64 - _SEEN_BITS] != seen:
            self.seen[seen >> 64 - _SEEN_BITS] = seen
            self._offer(frame, note.last, size)
        self.outermost[note.own].frames -= 1
        self.replaced = frame.function
        while self.replay.rows.flag[row] != m.VIA_TAIL and last.slot == slot:
            tally: cython.pointer[Tally] = self.tallies + last.function
            tally.stacks -= 1
            if tally.latest == note.last:
                tally.latest = 0
            above: int32_t = last.above
            last.above, last.slot, self.free, note.last = self.free, 0, note.last, above
            last = self.outermost + above
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _offer(self, frame: cython.pointer[Frame], index: int32_t, size: uint64_t) -> cython.int:
        """A frame may set the peak of each call above it, by its size or by its red zone."""
        while index:
            call: cython.pointer[Outermost] = self.outermost + index
            key: uint64_t = cython.cast(uint64_t, call.function) << 32
            if call.cfa >= frame.cfa:
                depth: uint64_t = call.cfa - frame.cfa
                if self.depths.raises(key | _ANY, depth + size + 1):
                    self._note_deepest(key | _ANY, frame, depth, size)
                if self.depths.raises(key | frame.function, depth + 1):
                    self._note_deepest(key | frame.function, frame, depth, size)
            index = call.above
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _allocate(self) -> int32_t:
        index: int32_t = self.free
        if index:
            self.free = self.outermost[index].above
            return index
        index, self.used = self.used, self.used + 1
        if index & (index - 1) == 0:
            self._grow_pool()
        return index

    # A function that merely contains `with gil` takes the GIL each time, so these stand apart.

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _grow_pool(self) -> cython.int:
        self.pool.extend(bytes(2 * self.used * cython.sizeof(Outermost) - len(self.pool)))
        start: cython.p_char = self.pool
        self.outermost = cython.cast(cython.pointer[Outermost], start)
        return 0

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _note_deepest(
        self, key: uint64_t, frame: cython.pointer[Frame], depth: uint64_t, size: uint64_t
    ) -> cython.int:
        self.deepest[key] = depth, size, frame.step, self._link(self.replay.slot)
        return 0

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
        pending = []
        while slot and not notes[slot].linked:
            pending.append(slot)
            slot = 0 if frames[slot].cfa == frames[slot].root else frames[slot].parent
        link = self.links[slot] if slot else None
        for slot in reversed(pending):
            link = self.links[slot] = frames[slot].function, frames[slot].cfa, link
            notes[slot].linked = True
        return link


def path_of(link: tuple | None, top, below, describe):
    path, last, frame = [], None, None
    while link and link[1] <= top:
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


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mixed(state: uint64_t, one: uint64_t, other: uint64_t) -> uint64_t:
    state += one * _ODD + other * _OTHER_ODD
    state = (state ^ state >> 32) * _ODD
    return state ^ state >> 29
