# cython: boundscheck=False, wraparound=False
"""Boils a run down to what each instruction of each user function did to its frame.

Offsets count from the CFA, as if no gap had been left to realign the stack and nothing had been
allocated at run time. They are then the same for every call. sites.py describes the results.
"""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m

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
Frame = cython.struct(
    id=uint64_t,
    cfa=uint64_t,
    sp=int64_t,
    call_pc=uint64_t,
    allocated=int64_t,  # now, where `shape` has the most so far
    shape=Shape,
    function=int32_t,  # -1 for library code
    parent=int32_t,
    jump=int32_t,  # a farther ancestor, which makes a search of the ancestors logarithmic
    depth=int32_t,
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
)


@cython.final
@cython.cclass
class Surveyor:
    word: int64_t
    functions: object
    motion_at: object
    is_user: bytes
    frame_storage: bytearray
    tally_storage: bytearray
    site_storage: bytearray
    frames: cython.pointer[Frame]
    tallies: cython.pointer[Tally]
    table: cython.pointer[Site]
    capacity: uint64_t
    site_count: uint64_t
    top: int32_t

    def __init__(self, word, functions, motion_at):
        self.word = word
        self.functions, self.motion_at, self.is_user = functions, motion_at, b""
        self.frame_storage, self.tally_storage = bytearray(), bytearray()
        self.frames = cython.cast(
            cython.pointer[Frame], _room(self.frame_storage, cython.sizeof(Frame))
        )
        self.frames[0].function = -1
        self._rehash(1024)

    def feed(self, batch, context):
        kinds: cython.const[uint8_t][::1] = batch.kind
        flags: cython.const[uint8_t][::1] = batch.flag
        sizes: cython.const[uint8_t][::1] = batch.size
        ids: cython.const[uint64_t][::1] = batch.frame
        pcs: cython.const[uint64_t][::1] = batch.pc
        addrs: cython.const[uint64_t][::1] = batch.addr
        values: cython.const[uint64_t][::1] = batch.value
        olds: cython.const[uint64_t][::1] = batch.old
        slots: cython.const[int32_t][::1] = context.slot
        self.is_user += bytes([f.user for f in self.functions[len(self.is_user) :]])
        needed: cython.Py_ssize_t = len(self.is_user) * cython.sizeof(Tally)
        self.tallies = cython.cast(cython.pointer[Tally], _room(self.tally_storage, needed))
        row: cython.Py_ssize_t
        for row in range(kinds.shape[0]):
            kind: uint8_t = kinds[row]
            if kind == m.ENTER:
                self._enter(slots[row], ids[row], values[row], addrs[row], olds[row])
                self._count_call(flags[row], pcs[row], olds[row])
                continue
            self.top = slots[row]
            frame: cython.pointer[Frame] = self.frames + self.top
            if kind == m.WRITE:
                self._write(frame, pcs[row], addrs[row], sizes[row], flags[row])
            elif kind == m.SP and frame.function >= 0:
                self._move(frame, pcs[row], addrs[row] - frame.cfa)
            elif kind == m.LEAVE:
                self._leave(frame, values[row])

    def tally(self, function: cython.Py_ssize_t):
        if not 0 <= function < len(self.is_user):
            return Tally(0, 0, Shape(0, 0, 0, 0, 0))
        return self.tallies[function]

    def sites(self):
        return [self.table[n] for n in range(self.capacity) if self.table[n].act]

    @cython.cfunc
    @cython.exceptval(-1)
    def _enter(
        self, slot: int32_t, id: uint64_t, parent_id: uint64_t, cfa: uint64_t, function: uint64_t
    ) -> cython.int:
        needed: cython.Py_ssize_t = (slot + 1) * cython.sizeof(Frame)
        self.frames = cython.cast(cython.pointer[Frame], _room(self.frame_storage, needed))
        parent: int32_t = self.top if self.frames[self.top].id == parent_id else 0
        # Myers' skew-binary jump pointers.
        near: cython.pointer[Frame] = self.frames + parent
        far: cython.pointer[Frame] = self.frames + near.jump
        evenly: cython.bint = near.depth - far.depth == far.depth - self.frames[far.jump].depth
        user: int32_t = function if self.is_user[function] else -1
        jump: int32_t = far.jump if evenly else parent
        self.frames[slot] = Frame(
            id, cfa, -self.word, 0, 0, Shape(0, 0, 0, 0, 0), user, parent, jump, near.depth + 1
        )
        self.top = slot
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _count_call(self, via: uint8_t, pc: uint64_t, callee: uint64_t) -> cython.int:
        frame: cython.pointer[Frame] = self.frames + self.top
        caller: cython.pointer[Frame] = self.frames + frame.parent
        self.tallies[callee].calls += 1
        if via != m.VIA_CALL:
            return 0
        # The return address belongs to the callee.
        self.tallies[callee].writes += 1
        if caller.function >= 0:
            self.tallies[caller.function].writes -= 1
            caller.sp, caller.call_pc = frame.cfa - caller.cfa, pc
            self._site(caller, CALL, pc, callee).under_dynamic |= caller.allocated > 0
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _leave(self, frame: cython.pointer[Frame], size: int64_t) -> cython.void:
        self.top = frame.parent
        if frame.function >= 0 and size > self.tallies[frame.function].largest.size:
            frame.shape.size = size
            self.tallies[frame.function].largest = frame.shape

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _write(
        self,
        frame: cython.pointer[Frame],
        pc: uint64_t,
        address: uint64_t,
        size: int64_t,
        by: uint8_t,
    ) -> cython.int:
        offset: int64_t = address - frame.cfa
        if frame.function >= 0 and by != m.BY_KERNEL:
            self.tallies[frame.function].writes += 1
            if by == m.BY_PUSH:
                frame.sp = offset
            if frame.sp - RED_ZONE <= offset < 0:
                return self._cover(frame, PUSH if by == m.BY_PUSH else STORE, pc, 0, offset, size)
        owner: cython.pointer[Frame] = self._owner(frame, address)
        offset = address - owner.cfa
        if owner.function >= 0 and owner.sp <= offset < 0:
            self._cover(owner, LEND, pc if owner == frame else owner.call_pc, pc, offset, size)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _owner(self, frame: cython.pointer[Frame], address: uint64_t) -> cython.pointer[Frame]:
        """The innermost frame whose CFA lies above an address."""
        while frame != self.frames and frame.cfa <= address:
            far: cython.bint = frame.jump and self.frames[frame.jump].cfa <= address
            frame = self.frames + (frame.jump if far else frame.parent)
        return frame

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _cover(
        self,
        frame: cython.pointer[Frame],
        act: int32_t,
        pc: uint64_t,
        other: uint64_t,
        offset: int64_t,
        size: int64_t,
    ) -> cython.int:
        """Note that an instruction wrote some bytes, unless they were allocated at run time."""
        if offset < frame.shape.realigned_at:
            offset += frame.shape.gap
        under: cython.bint = frame.allocated and offset < frame.shape.dynamic_top
        if under:
            offset += frame.allocated
            if offset >= frame.shape.dynamic_top:
                return 0
        site: cython.pointer[Site] = self._site(frame, act, pc, other)
        if site.low == site.high:
            site.low, site.high = offset, offset + size
        site.low, site.high = min(site.low, offset), max(site.high, offset + size)
        site.under_dynamic |= under
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _move(self, frame: cython.pointer[Frame], pc: uint64_t, sp: int64_t) -> cython.int:
        shape: cython.pointer[Shape] = cython.address(frame.shape)
        before: int64_t = frame.sp
        known: uint64_t = self.site_count
        site: cython.pointer[Site] = self._site(frame, MOVE, pc, 0)
        is_new: cython.bint = self.site_count != known
        if is_new:
            site.motion, carried = self.motion_at(pc)
            site.high = site.sp + carried
        frame.sp = sp
        if sp > before:
            frame.allocated = min(frame.allocated, max(shape.dynamic_top - shape.gap - sp, 0))
        elif site.motion == REALIGNS and not shape.realigned_at and not frame.allocated:
            shape.realigned_at, shape.gap = before + site.high - site.sp, before - sp
        elif site.motion:
            if not frame.allocated:
                shape.dynamic_top = before + shape.gap
            frame.allocated += before - sp
            shape.dynamic_size = max(shape.dynamic_size, frame.allocated)
        if is_new:
            site.low = site.sp = _steady_sp(frame)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=True)
    def _site(
        self, frame: cython.pointer[Frame], act: int32_t, pc: uint64_t, other: uint64_t
    ) -> cython.pointer[Site]:
        site: cython.pointer[Site] = self._find(frame.function, act, pc, other)
        if not site.act:
            self.site_count += 1
            site[0] = Site(
                frame.function, act, pc, other, self.site_count, 0, 0, _steady_sp(frame), 0, False
            )
            if 2 * self.site_count > self.capacity:
                self._rehash(4 * self.capacity)
                return self._find(frame.function, act, pc, other)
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
        self.site_storage, self.capacity = bytearray(), capacity
        needed: cython.Py_ssize_t = capacity * cython.sizeof(Site)
        self.table = cython.cast(cython.pointer[Site], _room(self.site_storage, needed))
        site: Site
        for site in sites:
            self._find(site.function, site.act, site.pc, site.other)[0] = site


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _steady_sp(frame: cython.pointer[Frame]) -> int64_t:
    gap: int64_t = frame.shape.gap if frame.sp < frame.shape.realigned_at else 0
    return frame.sp + gap + frame.allocated


@cython.cfunc
@cython.inline
def _room(storage: bytearray, needed: cython.Py_ssize_t) -> cython.p_char:
    """The start of `storage`, which grows with zeros until it has `needed` bytes."""
    if len(storage) < needed:
        storage.extend(bytes(needed))
    return storage
