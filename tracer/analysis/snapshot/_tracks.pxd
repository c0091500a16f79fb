cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


@cython.final
cdef class Place:
    cdef readonly uint64_t start, end, key
    cdef readonly object name
    cdef bint has_offsets


@cython.final
cdef class Tally:
    cdef readonly uint64_t count, check, plain, weighted
    cdef uint8_t stretches[65]
    cdef readonly list kept


# Where and when something happened.
ctypedef struct Moment:
    uint64_t step
    uint64_t pc
    uint32_t thread


@cython.final
cdef class Track:
    cdef readonly uint64_t key
    cdef readonly dict tallies
    cdef uint64_t keep, watched
    cdef uint32_t thread
    cdef Tally tally

    cdef inline int add(
        self, Moment* now, int64_t position, int size, uint64_t value, Place place
    ) except -1


cdef uint64_t mix(uint64_t value) noexcept
