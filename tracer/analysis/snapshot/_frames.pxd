cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from tracer.analysis.snapshot._parts cimport Routine
from tracer.analysis.snapshot._tracks cimport Moment


@cython.final
cdef class Frame:
    cdef Routine routine
    cdef uint64_t id, cfa, pc, shift
    cdef list pile

    cdef inline int64_t offset_of(self, uint64_t address) noexcept


@cython.final
cdef class Frames:
    cdef object host
    cdef Frame root, left, last
    cdef uint64_t last_id
    cdef dict open
    cdef list routines, piles, tops

    cdef Frame get(self, uint64_t id)
    cdef int enter(
        self, Moment* now, uint64_t id, uint64_t parent, uint64_t function, uint64_t cfa, uint8_t via
    ) except -1
    cdef int leave(self, Moment* now, uint64_t id, uint8_t via) except -1
    cdef Frame owner_elsewhere(self, uint64_t address)
    cdef int _push(self, Frame frame, list pile) except -1


cdef Frame owner_in(list pile, uint64_t address)
