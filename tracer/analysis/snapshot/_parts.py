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
    def __init__(self, index, orders=None, slots=None, top=0, realignment=(0, 0, 0)):
        self.index, self.user, self.edges = index, orders is not None, {}
        self.realigned_at, self.aligned_from, self.alignment = realignment
        if self.user:
            self.calls, self.writes = orders
            self.starts, self.high = sorted(slots), top
            self.low, self.places = self.starts[0], [slots[start] for start in self.starts]
