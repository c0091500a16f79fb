# cython: boundscheck=False, wraparound=False
"""What the compiled walk is told of functions and variables. See _parts.pyi."""


class Part:
    def __init__(self, start, size, members=(), stride=0, track=None, holds=0, lines=None):
        self.start, self.size, self.members, self.stride = start, size, list(members), stride
        self.track, self.holds, self.lines = track, holds, lines


class Span:
    def __init__(self, offsets, origin, part, floating=False, own_bits=-1):
        self.low, self.high, self.origin = offsets.start, offsets.stop, origin
        self.part, self.floating, self.own_bits = part, floating, own_bits % (1 << 64)


class Routine:
    def __init__(self, place, orders=None, offsets=range(0), realigned_at=0, alignment=0):
        self.place, self.user, self.edges = place, orders is not None, {}
        self.calls, self.writes = orders or (None, None)
        self.low, self.high = offsets.start, offsets.stop
        self.realigned_at, self.alignment = realigned_at, alignment
