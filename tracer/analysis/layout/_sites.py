# cython: boundscheck=False, wraparound=False
"""Boils a run down to what each instruction of each user function did to its frame.

Offsets count from the CFA, as if no gap had been left to realign the stack and nothing had been
allocated at run time. They are then the same for every call. sites.py describes the results.
"""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay, Rows

# These mirror sites.Act and sites.Motion.
STORE = cython.declare(int32_t, 1)
PUSH = cython.declare(int32_t, 2)
LEND = cython.declare(int32_t, 3)
MOVE = cython.declare(int32_t, 4)
CALL = cython.declare(int32_t, 5)
REALIGNS = cython.declare(int32_t, 1)
ALLOCATES = cython.declare(int32_t, 2)

# A write farther than this below the stack pointer is no use of the frame.
RED_ZONE = cython.declare(int64_t, 128)

Shape = cython.struct(
    size=int64_t, realigned_at=int64_t, gap=int64_t, dynamic_top=int64_t, dynamic_size=int64_t
)
Tally = cython.struct(calls=uint64_t, writes=uint64_t, largest=Shape)
# What is kept of a call, beside the replay's frame.
Call = cython.struct(
    sp=int64_t,
    call_pc=uint64_t,
    allocated=int64_t,  # now, where `shape` has the most so far
    shape=Shape,
    function=int32_t,  # -1 for library code
    jump=int32_t,  # a farther ancestor, which makes a search of the ancestors logarithmic
)
Site = cython.struct(
    function=int32_t,
    act=int32_t,
    pc=uint64_t,
    other=uint64_t,
    order=int64_t,
    low=int64_t,
    high=int64_t,
    sp=int64_t,
    motion=int32_t,
    under_dynamic=cython.bint,
    allocated=int64_t,
)


@cython.final
@cython.cclass
class SiteTable:
    replay: Replay
    motion_at: object
    tally_storage: bytearray
    site_storage: bytearray
    calls: cython.pointer[Call]
    tallies: cython.pointer[Tally]
    table: cython.pointer[Site]
    capacity: uint64_t
    site_count: uint64_t
    forker: int32_t  # the frame that ran before the latest change of thread between batches
    originals: dict

    def __init__(self, program, motion_at):
        self.replay = Replay(program.arch.word, program.functions, note_size=cython.sizeof(Call))
        self.motion_at, self.tally_storage = motion_at, bytearray()
        self.calls = cython.cast(cython.pointer[Call], self.replay.notes)
        self.calls[0].function = -1
        self._rehash(1024)

    def feed(self, batch):
        count: cython.Py_ssize_t = self.replay.load(batch)
        rows: Rows = self.replay.rows
        needed: cython.Py_ssize_t = self.replay.function_count * cython.sizeof(Tally)
        self.tally_storage.extend(bytes(needed - len(self.tally_storage)))
        self.tallies = cython.cast(cython.pointer[Tally], _start(self.tally_storage))
        if count and rows.thread[0] != self.replay.thread:
            self.forker, self.originals = self.replay.top, None
        row: cython.Py_ssize_t
        for row in range(count):
            self.replay.apply(row)
            self.calls = cython.cast(cython.pointer[Call], self.replay.notes)
            frame: cython.pointer[Frame] = self.replay.frames + self.replay.slot
            call: cython.pointer[Call] = self.calls + self.replay.slot
            if rows.kind[row] == m.ENTER:
                self._enter(frame, call, rows.size[row])
            elif rows.kind[row] == m.WRITE:
                self._write(call, rows.addr[row], rows.size[row], rows.flag[row])
            elif rows.kind[row] == m.SP and call.function >= 0:
                self._move(call, rows.pc[row], rows.addr[row] - frame.cfa)
            elif rows.kind[row] == m.LEAVE and call.function >= 0:
                call.shape.size = rows.value[row]
                if call.shape.size > self.tallies[call.function].largest.size:
                    self.tallies[call.function].largest = call.shape

    def tally(self, function: uint64_t):
        if function >= self.replay.function_count:
            return Tally(0, 0, Shape(0, 0, 0, 0, 0))
        return self.tallies[function]

    def sites(self):
        return [self.table[n] for n in range(self.capacity) if self.table[n].act]

    @cython.cfunc
    @cython.exceptval(-1)
    def _enter(
        self, frame: cython.pointer[Frame], call: cython.pointer[Call], inherited: cython.bint
    ) -> cython.int:
        frames: cython.pointer[Frame] = self.replay.frames
        caller: cython.pointer[Call] = self.calls + frame.parent
        # Myers' skew-binary jump pointers.
        far, farther = frames[caller.jump].level, frames[self.calls[caller.jump].jump].level
        evenly: cython.bint = frames[frame.parent].level - far == far - farther
        jump: int32_t = self.calls[caller.jump].jump if evenly else frame.parent
        function: int32_t = frame.function if self.replay.is_user[frame.function] else -1
        call[0] = Call(self.replay.sp - frame.cfa, 0, 0, Shape(0, 0, 0, 0, 0), function, jump)
        if inherited:
            return self._inherit(frame, call)
        self.tallies[frame.function].calls += 1
        if frame.via != m.VIA_CALL:
            return 0
        # The return address belongs to the callee.
        self.tallies[frame.function].writes += 1
        if caller.function >= 0:
            self.tallies[caller.function].writes -= 1
            caller.sp, caller.call_pc = frame.cfa - frames[frame.parent].cfa, frame.caller_pc
            site: cython.pointer[Site] = self._site(caller, CALL, caller.call_pc, frame.function)
            site.under_dynamic |= caller.allocated > 0
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _inherit(self, frame: cython.pointer[Frame], call: cython.pointer[Call]) -> cython.int:
        """A forked child's frame goes on from where the original stands."""
        slot: int32_t = self.forker
        if self.originals is None:
            self.originals = {}
            while slot:
                self.originals[self.replay.frames[slot].cfa] = slot
                slot = self.replay.frames[slot].parent
        slot = self.originals.get(frame.cfa, 0)
        if slot and self.replay.frames[slot].function == frame.function:
            jump: int32_t = call.jump
            call[0] = self.calls[slot]
            call.jump = jump
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _write(
        self, call: cython.pointer[Call], address: uint64_t, size: int64_t, by: uint8_t
    ) -> cython.int:
        frames: cython.pointer[Frame] = self.replay.frames
        slot: int32_t = self.replay.slot
        pc: uint64_t = self.replay.pc
        offset: int64_t = address - frames[slot].cfa
        if call.function >= 0 and by != m.BY_KERNEL:
            self.tallies[call.function].writes += 1
            if by == m.BY_PUSH:
                call.sp = offset
            if call.sp - RED_ZONE <= offset < 0:
                return self._cover(call, PUSH if by == m.BY_PUSH else STORE, pc, 0, offset, size)
        # The bytes belong to the innermost frame whose CFA lies above them.
        while slot and frames[slot].cfa <= address:
            jump: int32_t = self.calls[slot].jump
            slot = jump if jump and frames[jump].cfa <= address else frames[slot].parent
        owner: cython.pointer[Call] = self.calls + slot
        offset = address - frames[slot].cfa
        if owner.function >= 0 and owner.sp <= offset < 0:
            self._cover(owner, LEND, pc if owner == call else owner.call_pc, pc, offset, size)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _cover(
        self,
        call: cython.pointer[Call],
        act: int32_t,
        pc: uint64_t,
        other: uint64_t,
        offset: int64_t,
        size: int64_t,
    ) -> cython.int:
        """Note that an instruction wrote some bytes, unless they were allocated at run time."""
        if offset < call.shape.realigned_at:
            offset += call.shape.gap
        under: cython.bint = call.allocated and offset < call.shape.dynamic_top
        if under:
            offset += call.allocated
            if offset >= call.shape.dynamic_top:
                return 0
        site: cython.pointer[Site] = self._site(call, act, pc, other)
        if site.low == site.high:
            site.low, site.high = offset, offset + size
        site.low, site.high = min(site.low, offset), max(site.high, offset + size)
        site.under_dynamic |= under
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _move(self, call: cython.pointer[Call], pc: uint64_t, sp: int64_t) -> cython.int:
        shape: cython.pointer[Shape] = cython.address(call.shape)
        before: int64_t = call.sp
        known: uint64_t = self.site_count
        site: cython.pointer[Site] = self._site(call, MOVE, pc, 0)
        is_new: cython.bint = self.site_count != known
        if is_new:
            site.motion, carried = self.motion_at(pc)
            site.high = site.sp + carried
        call.sp = sp
        if sp > before:
            call.allocated = min(call.allocated, max(shape.dynamic_top - shape.gap - sp, 0))
        elif site.motion == REALIGNS and not shape.realigned_at and not call.allocated:
            shape.realigned_at, shape.gap = before + site.high - site.sp, before - sp
        elif site.motion:
            if not call.allocated:
                shape.dynamic_top = before + shape.gap
            call.allocated += before - sp
            shape.dynamic_size = max(shape.dynamic_size, call.allocated)
        site.allocated = max(site.allocated, call.allocated)
        if is_new:
            site.low = site.sp = _steady_sp(call)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=True)
    def _site(
        self, call: cython.pointer[Call], act: int32_t, pc: uint64_t, other: uint64_t
    ) -> cython.pointer[Site]:
        site: cython.pointer[Site] = self._find(call.function, act, pc, other)
        if not site.act:
            self.site_count += 1
            site.function, site.act, site.pc, site.other = call.function, act, pc, other
            site.order, site.sp = self.site_count, _steady_sp(call)
            if 2 * self.site_count > self.capacity:
                self._rehash(4 * self.capacity)
                return self._find(call.function, act, pc, other)
        return site

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _find(
        self, function: int32_t, act: int32_t, pc: uint64_t, other: uint64_t
    ) -> cython.pointer[Site]:
        """A site's place in the hash table, or the empty place where it would go."""
        scatter: uint64_t = 0x9E3779B97F4A7C15
        position: uint64_t = (pc + act + other * 8191) * scatter >> 32
        while True:
            site: cython.pointer[Site] = self.table + (position & self.capacity - 1)
            same: cython.bint = site.pc == pc and site.other == other and site.function == function
            if not site.act or (same and site.act == act):
                return site
            position += 1

    @cython.cfunc
    def _rehash(self, capacity: uint64_t):
        sites = self.sites()
        self.site_storage, self.capacity = bytearray(capacity * cython.sizeof(Site)), capacity
        self.table = cython.cast(cython.pointer[Site], _start(self.site_storage))
        site: Site
        for site in sites:
            self._find(site.function, site.act, site.pc, site.other)[0] = site


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _steady_sp(call: cython.pointer[Call]) -> int64_t:
    gap: int64_t = call.shape.gap if call.sp < call.shape.realigned_at else 0
    return call.sp + gap + call.allocated


@cython.cfunc
@cython.inline
def _start(storage: bytearray) -> cython.p_char:
    return storage
