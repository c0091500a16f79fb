from libc.stdint cimport uint64_t

from tracer.record._model cimport Calls, Segment

cdef void transfer(Calls *calls, Segment *source, Segment *target, uint64_t sp) noexcept nogil
