# cython: boundscheck=False, wraparound=False, cdivision=True
"""Adds each write of user code to the track of the variable or member that it lands in."""

from bisect import bisect_right

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.tracer.analysis.snapshot import _parts as p
from cython.cimports.tracer.analysis.snapshot._frames import Frame, Frames, owner_in
from cython.cimports.tracer.analysis.snapshot._parts import Part, Span
from cython.cimports.tracer.analysis.snapshot._tracks import Moment, Place, mix
from cython.cimports.tracer.record import _model as m

_LOWEST_ADDRESS = cython.declare(uint64_t, 1 << 16)


@cython.final
@cython.cclass
class Site:
    """An instruction that writes into frames whose owner stands at one instruction."""

    spans: list
    place: Place
    addresses: uint64_t
    numbers: uint64_t


@cython.final
@cython.cclass
class Walk:
    """See _walk.pyi."""

    host: object
    place_at: object
    line: Place
    frames: Frames
    sites: dict
    word: cython.int
    with_writes: cython.bint
    now: Moment
    # The write in hand.
    writer: Frame
    site: Site

    def __init__(self, host, root, count, word, with_writes):
        self.host, self.place_at, self.line = host, host.places.at, host.places.line
        self.frames, self.sites = Frames(host, root, count), {}
        self.word, self.with_writes = word, with_writes

    def feed(self, batch):
        kinds: cython.const[uint8_t][::1] = batch.kind
        flags: cython.const[uint8_t][::1] = batch.flag
        sizes: cython.const[uint8_t][::1] = batch.size
        threads: cython.const[uint32_t][::1] = batch.thread
        steps: cython.const[uint64_t][::1] = batch.step
        ids: cython.const[uint64_t][::1] = batch.frame
        pcs: cython.const[uint64_t][::1] = batch.pc
        addrs: cython.const[uint64_t][::1] = batch.addr
        values: cython.const[uint64_t][::1] = batch.value
        olds: cython.const[uint64_t][::1] = batch.old
        now = cython.address(self.now)
        row: cython.Py_ssize_t
        for row in range(kinds.shape[0]):
            now.step, now.pc, now.thread = steps[row], pcs[row], threads[row]
            if kinds[row] == m.ENTER:
                self.frames.enter(now, ids[row], values[row], olds[row], addrs[row], flags[row])
            elif kinds[row] == m.LEAVE:
                self.frames.leave(now, ids[row], flags[row])
            elif kinds[row] == m.WRITE and flags[row] != m.BY_KERNEL and self.with_writes:
                self.writer = self.frames.get(ids[row])
                if self.writer.id == ids[row] and self.writer.routine.user:
                    self._write(addrs[row], sizes[row], values[row], flags[row] == m.BY_PUSH)

    @cython.cfunc
    @cython.exceptval(-1)
    def _write(
        self, address: uint64_t, size: int64_t, value: uint64_t, pushed: cython.bint
    ) -> cython.int:
        """One store may cover several variables."""
        self.writer.pc = self.now.pc
        while size > 0:
            owner: Frame = self.writer if pushed else self._owner(address)
            offset: int64_t = 0 if owner is None else owner.offset_of(address)
            span: Span = self._span(owner, offset)
            if span.floating:
                offset = span.low
            taken: int64_t = min(size, span.high - offset)
            if span.part is not None:
                offset -= span.origin
                self._store(span.part, offset, offset, taken, value & span.own_bits)
            address, size, value = address + taken, size - taken, _after(value, taken)
        return 0

    @cython.cfunc
    def _owner(self, address: uint64_t) -> Frame:
        owner: Frame = owner_in(self.writer.pile, address)
        return self.frames.owner_elsewhere(address) if owner is None else owner

    @cython.cfunc
    def _span(self, owner: Frame, offset: int64_t) -> Span:
        is_own: cython.bint = owner is self.writer
        key: uint64_t = self.now.pc
        if not is_own:
            key = mix(mix(key) + (0 if owner is None else mix(owner.pc) + owner.routine.index)) >> 1
        self.site = self.sites.get(key)
        if self.site is None:
            self.site = self.sites[key] = Site()
            self.site.spans = []
        span: Span
        for span in self.site.spans:
            if span.floating or span.low <= offset < span.high:
                return span
        frame = None if owner is None else (owner.routine.index, owner.pc, is_own)
        span = self.host.span(self.writer.routine.index, self.now.pc, frame, offset)
        self.site.spans.append(span)
        return span

    @cython.cfunc
    @cython.exceptval(-1)
    def _store(
        self, part: Part, at: int64_t, position: int64_t, size: int64_t, value: uint64_t
    ) -> cython.int:
        """Share bytes out among a part's leaves; padding has none.

        They begin `at` bytes into the part, and at `position` in the whole variable.
        """
        member: Part
        taken: int64_t
        if part.track is not None:
            if size > self.word and part.holds >= p.ANYTHING:
                self._add(part, position, self.word, value)
                position, size, value = position + 4, size - 4, value >> 32
            self._add(part, position, size, value)
        elif part.stride:
            member = part.members[0]
            is_raw: cython.bint = part.stride == 1 and member.track is not None
            if is_raw and size == self.word and self._looks_like_address(value):
                return self._add(member, position, size, value)
            while size > 0:
                taken = min(size, part.stride - at % part.stride)
                self._store(member, at % part.stride, position, taken, value)
                at, position = at + taken, position + taken
                size, value = size - taken, _after(value, taken)
        else:
            for member in part.members:
                skipped: int64_t = max(member.start - at, 0)
                taken = min(at + size, member.start + member.size) - at - skipped
                if taken > 0:
                    inside: int64_t = at + skipped - member.start
                    self._store(member, inside, position + skipped, taken, _after(value, skipped))
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _add(self, leaf: Part, position: int64_t, size: int64_t, value: uint64_t) -> cython.int:
        place: Place = None
        value &= ~cython.cast(uint64_t, 0) >> (64 - 8 * size)
        if leaf.holds == p.NOTHING:
            value = position = size = 0
        elif leaf.lines is not None and value in leaf.lines:
            place, value = self.line, 0
        elif size == self.word and leaf.holds >= p.ANYTHING and value >= _LOWEST_ADDRESS:
            if leaf.holds == p.POINTERS or self._looks_like_address(value):
                place = self._resolve(cython.address(value))
                self.site.addresses += 1
            else:
                self.site.numbers += 1
        leaf.track.add(cython.address(self.now), position, size, value, place)
        self.writer.routine.writes.add(cython.address(self.now), 0, 0, leaf.track.key, None)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _looks_like_address(self, value: uint64_t) -> cython.bint:
        """Among 32-bit numbers a few equal addresses by chance, so the site's record counts."""
        by_chance: cython.bint = self.site.numbers > 8 * (self.site.addresses + 1)
        if value < _LOWEST_ADDRESS or value >> 47 or (by_chance and not value >> 32):
            return False
        return self._place(value).name is not None

    @cython.cfunc
    def _resolve(self, value: cython.pointer[uint64_t]) -> Place:
        """The place that a pointer leads to. The pointer becomes an offset into it."""
        place: Place = self._place(value[0])
        if place.name is None:
            return None
        owner: Frame = self._owner(value[0])
        if owner is not None:
            offset: int64_t = owner.offset_of(value[0])
            slot: cython.Py_ssize_t = bisect_right(owner.routine.starts, offset) - 1
            value[0] = offset - cython.cast(int64_t, owner.routine.starts[slot])
            return owner.routine.places[slot]
        value[0] = value[0] - place.start if place.has_offsets else 0
        return place

    @cython.cfunc
    def _place(self, address: uint64_t) -> Place:
        if self.site.place is None or not self.site.place.start <= address < self.site.place.end:
            self.site.place = self.place_at(address)
        return self.site.place


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _after(value: uint64_t, size: int64_t) -> uint64_t:
    """What is left of a value without its first bytes."""
    return value >> 8 * size if size < 8 else 0
