# cython: boundscheck=False, wraparound=False
"""Sums up a series of values as digest.py describes. The C declarations are in _tracks.pxd."""

import cython
from cython.cimports.libc.stdint import uint64_t

_ODD = cython.declare(uint64_t, 0x9E3779B97F4A7C15)
_FIRST = cython.declare(uint64_t, 0xBF58476D1CE4E5B9)
_SECOND = cython.declare(uint64_t, 0x94D049BB133111EB)


class Place:
    def __init__(self, start, end, key, name, has_offsets=False):
        self.start, self.end, self.key, self.name = start, end, key, name
        self.has_offsets = has_offsets


class Tally:
    def __init__(self):
        self.kept = []

    @property
    def marks(self):
        return bytes(self.stretches[: (self.count - 1).bit_length() + 1])


class Track:
    def __init__(self, key, keep, watched=0):
        self.key, self.keep, self.watched, self.tallies = key, keep, watched, {}

    def add(self, now, position, size, value, place):
        if self.tally is None or now.thread != self.thread:
            if now.thread not in self.tallies:
                self.tallies[now.thread] = Tally()
            self.thread, self.tally = now.thread, self.tallies[now.thread]
        tally: Tally = self.tally
        index: uint64_t = tally.count
        if index < self.keep or (self.watched and index == self.watched):
            tally.kept.append((now.step, now.pc, position, size, value, place))
        where: uint64_t = (position * 16 + size + 1) * _ODD
        hashed: uint64_t = mix(mix(value + where) + (place.key if place is not None else 0) + where)
        placed: uint64_t = mix(hashed + index * _ODD)
        tally.count += 1
        tally.plain += hashed
        tally.weighted += hashed * index
        tally.check += placed
        tally.stretches[_bit_length(index)] += placed >> 56
        return 0


def mix(value):
    """The finaliser of SplitMix64: one to one, and every bit moves every other."""
    value = (value ^ value >> 30) * _FIRST
    value = (value ^ value >> 27) * _SECOND
    return value ^ value >> 31


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _bit_length(value: uint64_t) -> cython.int:
    length: cython.int = 0
    while value > 255:
        length, value = length + 8, value >> 8
    while value:
        length, value = length + 1, value >> 1
    return length
