from libc.stdint cimport uint8_t, uint64_t

from tracer.record._model cimport Calls, Frame, Segment, Stack

cdef void enter(
    Calls *calls, Segment *target, uint8_t via, uint64_t sp, uint64_t return_address
) noexcept nogil
cdef void leave(Calls *calls, uint8_t via) noexcept nogil
cdef void resume(Calls *calls, Frame *frame, uint64_t sp) noexcept nogil
cdef void report_sp(Calls *calls, uint64_t sp) noexcept nogil
cdef void find_stack(Calls *calls, uint64_t sp) noexcept nogil
cdef void transfer(Calls *calls, Segment *source, Segment *target, uint64_t sp) noexcept nogil
