# cython: boundscheck=False, wraparound=False
"""Finds how deep each function's calls lay. It releases the GIL, to run beside the recorder."""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.tracer.record import _model as m

from tracer.trace.metadata import DamagedTrace

Open = cython.struct(
    id=uint64_t,
    cfa=uint64_t,
    step=uint64_t,
    floor=uint64_t,  # where its stack starts
    root=uint64_t,  # the CFA of the outermost frame on its stack
    base=uint64_t,  # that of the outermost user frame there, or 0
    parent=int32_t,  # also links the free slots
    function=int32_t,
    linked=cython.bint,
)
# The most that one thread has seen of a function's calls: depths of the CFA and of the lowest sp.
Best = cython.struct(thread=uint32_t, cfa=uint64_t, low=uint64_t)
# Threads share eight of them by number, so that a switch between a few costs no news for the host.
Tally = cython.struct(
    calls=uint64_t, size=uint64_t, user=cython.bint, from_base=Best[8], from_root=Best[8]
)


@cython.final
@cython.cclass
class Depths:
    """Slot 0 stands for no frame. See _depths.pyi for the methods."""

    functions: object
    host: object
    frame_storage: bytearray
    tally_storage: bytearray
    slots: cython.pointer[Open]
    tallies: cython.pointer[Tally]
    known: uint64_t
    used: int32_t
    free: int32_t
    top: int32_t
    parked: dict
    links: list

    def __init__(self, functions, host):
        self.functions, self.host = functions, host
        self.frame_storage, self.tally_storage = bytearray(), bytearray()
        self.parked, self.links = {}, []
        self._grow()
        self.used = 1

    def feed(self, batch):
        kinds: cython.const[uint8_t][::1] = batch.kind
        threads: cython.const[uint32_t][::1] = batch.thread
        steps: cython.const[uint64_t][::1] = batch.step
        frames: cython.const[uint64_t][::1] = batch.frame
        addrs: cython.const[uint64_t][::1] = batch.addr
        values: cython.const[uint64_t][::1] = batch.value
        olds: cython.const[uint64_t][::1] = batch.old
        row: cython.Py_ssize_t
        self._learn_functions()
        with cython.nogil:
            for row in range(kinds.shape[0]):
                if kinds[row] == m.ENTER:
                    if values[row] != self.slots[self.top].id:
                        self._switch(values[row])
                    self._enter(frames[row], addrs[row], olds[row], steps[row])
                elif kinds[row] == m.LEAVE:
                    if frames[row] != self.slots[self.top].id:
                        self._switch(frames[row])
                    self._leave(threads[row], values[row], steps[row])
                elif kinds[row] == m.STACK:
                    with cython.gil:
                        self.host.add_stack(addrs[row], addrs[row] + values[row])

    def tally(self, function: uint64_t):
        if function >= self.known:
            return 0, 0
        return self.tallies[function].calls, self.tallies[function].size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _enter(self, id: uint64_t, cfa: uint64_t, function: uint64_t, step: uint64_t) -> cython.int:
        if function >= self.known:
            return _refuse(step, b"enters an unknown function")
        slot: int32_t = self.free
        if slot:
            self.free = self.slots[slot].parent
        else:
            slot, self.used = self.used, self.used + 1
            if slot & (slot - 1) == 0:
                self._grow()
        frame: cython.pointer[Open] = self.slots + slot
        parent: cython.pointer[Open] = self.slots + self.top
        frame.id, frame.cfa, frame.step, frame.linked = id, cfa, step, False
        frame.parent, frame.function = self.top, function
        frame.floor, frame.root, frame.base = parent.floor, parent.root, parent.base
        if not parent.floor < cfa <= parent.cfa:
            self._find_stack(frame, parent)
        if not frame.base and self.tallies[function].user:
            frame.base = cfa
        self.top = slot
        return 0

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _find_stack(self, frame: cython.pointer[Open], parent: cython.pointer[Open]) -> cython.int:
        """Depth starts anew on another stack: a thread's, a coroutine's or a signal handler's."""
        frame.floor = self.host.floor_of(frame.cfa)
        if frame.cfa > parent.cfa or frame.floor != self.host.floor_of(parent.cfa):
            frame.root, frame.base = frame.cfa, 0
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _leave(self, thread: uint32_t, size: uint64_t, step: uint64_t) -> cython.int:
        slot: int32_t = self.top
        if not slot:
            return _refuse(step, b"leaves no frame")
        frame: cython.pointer[Open] = self.slots + slot
        tally: cython.pointer[Tally] = self.tallies + frame.function
        tally.calls += 1
        tally.size = max(tally.size, size)
        depth: uint64_t = frame.root - frame.cfa
        if _improves(tally.from_root, thread, depth, size):
            self._note_process(thread, size)
        depth = frame.base - frame.cfa
        if frame.base and _improves(tally.from_base, thread, depth, size):
            self._note_call(thread, size, step)
        self.top, frame.parent, self.free = frame.parent, self.free, slot
        return 0

    # A function that merely contains `with gil` takes the GIL each time, so these stand apart.

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _note_process(self, thread: uint32_t, size: uint64_t) -> cython.int:
        frame: Open = self.slots[self.top]
        self.host.note_process(thread, frame.function, frame.root - frame.cfa, size)
        return 0

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _note_call(self, thread: uint32_t, size: uint64_t, step: uint64_t) -> cython.int:
        frame: Open = self.slots[self.top]
        call = frame.base - frame.cfa, size, frame.id, frame.step, step, self._link(self.top)
        self.host.note_call(thread, frame.function, call)
        return 0

    @cython.cfunc
    def _link(self, slot: int32_t):
        """The path to a frame, as nested tuples that later paths share."""
        base: uint64_t = self.slots[slot].base
        pending = []
        while slot and self.slots[slot].base == base and not self.slots[slot].linked:
            pending.append(slot)
            slot = self.slots[slot].parent
        link = self.links[slot] if slot and self.slots[slot].base == base else None
        for slot in reversed(pending):
            link = self.links[slot] = self.slots[slot].function, self.slots[slot].cfa, link
            self.slots[slot].linked = True
        return link

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _switch(self, frame: uint64_t) -> cython.int:
        if self.top:
            self.parked[self.slots[self.top].id] = self.top
        if frame and frame not in self.parked:
            raise DamagedTrace(f"frame {frame} is not running when it should be")
        self.top = self.parked.pop(frame, 0)
        return 0

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _grow(self) -> cython.int:
        """Make room for twice the slots in use."""
        more: cython.Py_ssize_t = 2 * self.used + 2 - len(self.links)
        self.links += [None] * more
        self.slots = cython.cast(
            cython.pointer[Open], _extended(self.frame_storage, more * cython.sizeof(Open))
        )
        return 0

    @cython.cfunc
    def _learn_functions(self):
        new = self.functions[self.known :]
        self.tallies = cython.cast(
            cython.pointer[Tally], _extended(self.tally_storage, len(new) * cython.sizeof(Tally))
        )
        for function in new:
            self.tallies[self.known].user = function.user
            self.known += 1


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
    bests: cython.pointer[Best], thread: uint32_t, depth: uint64_t, size: uint64_t
) -> cython.bint:
    best: cython.pointer[Best] = bests + (thread & 7)
    if best.thread != thread:
        best.thread, best.cfa, best.low = thread, 0, 0
    elif depth <= best.cfa and depth + size <= best.low:
        return False
    best.cfa, best.low = max(best.cfa, depth), max(best.low, depth + size)
    return True


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def _refuse(step: uint64_t, problem: cython.p_const_char) -> cython.int:
    raise DamagedTrace(f"step {step} {problem.decode()}")


@cython.cfunc
def _extended(storage: bytearray, size: cython.size_t) -> cython.p_char:
    storage.extend(bytes(size))
    return storage
