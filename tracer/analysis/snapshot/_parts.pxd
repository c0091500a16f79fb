cimport cython
from libc.stdint cimport int64_t, uint64_t

from tracer.analysis.snapshot._tracks cimport Track


# This mirrors targets.Holds.
cdef enum:
    NOTHING, NUMBERS, ANYTHING, POINTERS


@cython.final
cdef class Part:
    cdef readonly int64_t start, size
    cdef int64_t stride
    cdef list members
    cdef Track track
    cdef int holds
    cdef frozenset lines


@cython.final
cdef class Span:
    cdef int64_t low, high, origin
    cdef bint floating
    cdef uint64_t own_bits
    cdef Part part


@cython.final
cdef class Routine:
    cdef int64_t index
    cdef bint user
    cdef int64_t low, high, realigned_at, aligned_from
    cdef uint64_t alignment
    cdef Track calls, writes
    cdef dict edges
    cdef list starts, places
