# cython: boundscheck=False, wraparound=False, cdivision=True
"""Adds each write of user code to the track of the variable or member that it lands in.

A *pile* is a list of user calls that lie one below the other, so that it can be bisected.
"""

from bisect import bisect_left, bisect_right

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.tracer.analysis.snapshot._tracks import Moment, Place, Track, mix
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Frame, Replay, Rows

_LOWEST_ADDRESS = cython.declare(uint64_t, 1 << 16)
# These mirror targets.Holds.
_NOTHING = cython.declare(cython.int, 0)
_ANYTHING = cython.declare(cython.int, 2)
_POINTERS = cython.declare(cython.int, 3)


@cython.final
@cython.cclass
class Part:
    start = cython.declare(int64_t, visibility="readonly")
    size = cython.declare(int64_t, visibility="readonly")
    stride: int64_t
    members: list
    track: Track
    holds: cython.int
    lines: frozenset

    def __init__(self, start, size, members=(), stride=0, track=None, holds=0, lines=None):
        self.start, self.size, self.members, self.stride = start, size, list(members), stride
        self.track, self.holds, self.lines = track, holds, lines


@cython.final
@cython.cclass
class Span:
    low: int64_t
    high: int64_t
    origin: int64_t
    floating: cython.bint
    own_bits: uint64_t
    part: Part

    def __init__(self, offsets, origin, part, floating=False, own_bits=-1):
        self.low, self.high, self.origin = offsets.start, offsets.stop, origin
        self.part, self.floating, self.own_bits = part, floating, own_bits % (1 << 64)


@cython.final
@cython.cclass
class Routine:
    index: int64_t
    user: cython.bint
    low: int64_t
    high: int64_t
    realigned_at: int64_t
    aligned_from: int64_t
    alignment: uint64_t
    calls: Track
    writes: Track
    edges: dict
    starts: list
    places: list

    def __init__(self, index, orders=None, slots=None, top=0, realignment=(0, 0, 0)):
        self.index, self.user, self.edges = index, orders is not None, {}
        self.realigned_at, self.aligned_from, self.alignment = realignment
        if self.user:
            self.calls, self.writes = orders
            self.starts, self.high = sorted(slots), top
            self.low, self.places = self.starts[0], [slots[start] for start in self.starts]


@cython.final
@cython.cclass
class Call:
    """A frame that snapshots show. It also stands for its callees that they leave out."""

    routine: Routine
    id: uint64_t
    cfa: uint64_t
    pc: uint64_t
    shift: uint64_t
    pile: list

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def offset_of(self, address: uint64_t) -> int64_t:
        """As in a call whose CFA is aligned, so that where the stack starts makes no difference."""
        offset: int64_t = address - self.cfa
        return offset + self.shift if offset < self.routine.realigned_at else offset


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
class TrackFold:
    """See _writes.pyi."""

    host: object
    place_at: object
    line: Place
    replay: Replay
    calls: list  # by the replay's slots
    routines: list
    piles: list
    tops: list  # where each pile ends
    sites: dict
    word: cython.int
    with_writes: cython.bint
    now: Moment
    # The write in hand.
    writer: Call
    site: Site

    def __init__(self, host, root, program, with_writes, earlier=None):
        self.host, self.place_at, self.line = host, host.places.at, host.places.line
        self.word, self.with_writes = program.arch.word, with_writes
        self.replay = Replay(self.word, program.functions)
        self.writer = Call()
        self.writer.routine, self.writer.pile = root, []
        self.calls, self.routines = [self.writer], [None] * len(program.functions)
        self.sites, self.piles, self.tops = {}, [], []
        if earlier is not None:
            known: TrackFold = earlier
            self.routines, self.sites = known.routines, known.sites

    def feed(self, batch):
        rows: cython.pointer[Rows] = cython.address(self.replay.rows)
        row: cython.Py_ssize_t
        for row in range(self.replay.load(batch)):
            self.replay.apply(row)
            self.now = Moment(rows.step[row], rows.pc[row], rows.thread[row])
            frame: cython.pointer[Frame] = self.replay.frames + self.replay.slot
            if rows.kind[row] == m.ENTER:
                if self.replay.slot == len(self.calls):
                    self.calls.append(self.calls[0])
                self.calls[self.replay.slot] = self._enter(frame, rows.value[row], rows.size[row])
            elif not self.replay.slot or frame.user != self.replay.slot:
                continue
            elif rows.kind[row] == m.LEAVE:
                self._leave(self.calls[self.replay.slot], rows.flag[row])
            elif rows.kind[row] == m.WRITE and rows.flag[row] != m.BY_KERNEL and self.with_writes:
                self.writer = self.calls[self.replay.slot]
                pushed: cython.bint = rows.flag[row] == m.BY_PUSH
                self._write(rows.addr[row], rows.size[row], rows.value[row], pushed)

    @cython.cfunc
    def _enter(
        self, frame: cython.pointer[Frame], parent: uint64_t, inherited: cython.bint
    ) -> Call:
        now = cython.address(self.now)
        function: uint64_t = frame.function
        outer: Call = self.calls[frame.parent]
        caller: Call = self.calls[self.replay.slot] if frame.via == m.VIA_TAIL else outer
        routine: Routine = self.routines[function]
        if routine is None:
            routine = self.routines[function] = self.host.routine(function)
        if outer.id == parent and frame.via != m.VIA_TAIL:
            outer.pc = now.pc
        if inherited:
            return (
                self._open(routine, frame, outer) if routine.user or outer.routine.user else outer
            )
        if not routine.user and not caller.routine.user:
            return caller
        # Whether a library calls back by a tail call is its own affair.
        is_own: cython.bint = caller.routine.user and caller is not outer
        kind: uint64_t = frame.via if frame.via == m.VIA_SIGNAL or is_own else m.VIA_CALL
        key: uint64_t = (now.pc * 8 + kind) ^ function << 50 ^ function >> 14
        if key not in caller.routine.edges:
            caller.routine.edges[key] = self.host.edge(caller.routine, routine, kind, now.pc)
        edge: Track = caller.routine.edges[key]
        if edge is None:
            return outer
        edge.add(now, 0, 0, 0, None)
        if caller.routine.user and kind != m.VIA_SIGNAL:
            caller.routine.calls.add(now, 0, 0, edge.key, None)
            caller.routine.writes.add(now, 0, 0, edge.key, None)
        return self._open(routine, frame, outer)

    @cython.cfunc
    def _open(self, routine: Routine, frame: cython.pointer[Frame], outer: Call) -> Call:
        call: Call = Call.__new__(Call)
        call.routine, call.id, call.cfa, call.pile = routine, frame.id, frame.cfa, outer.pile
        if routine.user:
            self._push(call, outer.pile)
        return call

    @cython.cfunc
    def _push(self, call: Call, pile: list):
        routine: Routine = call.routine
        if routine.alignment:
            aligned: uint64_t = routine.aligned_from
            call.shift = (call.cfa + aligned) % routine.alignment - aligned % routine.alignment
        if not pile or call.cfa >= cython.cast(Call, pile[len(pile) - 1]).cfa:
            call.pile = []
            position = bisect_right(self.tops, call.cfa + routine.high)
            self.tops.insert(position, call.cfa + routine.high)
            self.piles.insert(position, call.pile)
        call.pile.append(call)

    @cython.cfunc
    def _leave(self, call: Call, via: uint64_t):
        call.routine.calls.add(cython.address(self.now), 0, 0, via, None)
        call.routine.writes.add(cython.address(self.now), 0, 0, via, None)
        call.pile.pop()
        if not call.pile:
            position = bisect_left(self.tops, call.cfa + call.routine.high)
            while self.piles[position] is not call.pile:
                position += 1
            del self.tops[position], self.piles[position]

    @cython.cfunc
    @cython.exceptval(-1)
    def _write(
        self, address: uint64_t, size: int64_t, value: uint64_t, pushed: cython.bint
    ) -> cython.int:
        """One store may cover several variables."""
        self.writer.pc = self.now.pc
        while size > 0:
            owner: Call = self.writer if pushed else self._owner(address)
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
    def _owner(self, address: uint64_t) -> Call:
        """On the stack of any thread or coroutine. One may lie within a frame of another."""
        owner: Call = _owner_in(self.writer.pile, address)
        first: cython.Py_ssize_t = len(self.tops) if owner else bisect_right(self.tops, address)
        for position in range(first, min(first + 2, len(self.piles))):
            owner = owner or _owner_in(self.piles[position], address)
        return owner

    @cython.cfunc
    def _span(self, owner: Call, offset: int64_t) -> Span:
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
            if size > self.word and part.holds >= _ANYTHING:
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
        if leaf.holds == _NOTHING:
            value = position = size = 0
        elif leaf.lines is not None and value in leaf.lines:
            place, value = self.line, 0
        elif size == self.word and leaf.holds >= _ANYTHING and value >= _LOWEST_ADDRESS:
            if leaf.holds == _POINTERS or self._looks_like_address(value):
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
        owner: Call = self._owner(value[0])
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
def _owner_in(pile: list, address: uint64_t) -> Call:
    """The frame that holds an address. Stack arguments belong to the callee."""
    low: cython.Py_ssize_t = 0
    high: cython.Py_ssize_t = len(pile)
    middle: cython.Py_ssize_t = high - 1
    call: Call
    while low < high:
        call = cython.cast(Call, pile[middle])
        if address < call.cfa + call.routine.high:
            low = middle + 1
        else:
            high = middle
        middle = (low + high) >> 1
    if not low:
        return None
    call = cython.cast(Call, pile[low - 1])
    return call if call.offset_of(address) >= call.routine.low else None


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _after(value: uint64_t, size: int64_t) -> uint64_t:
    """What is left of a value without its first bytes."""
    return value >> 8 * size if size < 8 else 0
