from libc.stdint cimport uint8_t, uint64_t

from tracer.record._model cimport Calls, Frame, Log, Segment

cdef void emit(
    Log *log, uint8_t kind, uint8_t flag, uint8_t size, uint64_t addr, uint64_t value, uint64_t old
) noexcept nogil
cdef void enter(
    Calls *calls, Segment *target, uint8_t via, uint64_t sp, uint64_t return_address
) noexcept nogil
cdef void leave(Calls *calls, uint8_t via) noexcept nogil
cdef void resume(Calls *calls, Frame *frame, uint64_t sp) noexcept nogil
cdef void report_sp(Calls *calls, uint64_t sp) noexcept nogil
cdef void find_stack(Calls *calls, uint64_t sp) noexcept nogil
cdef bint follow_plainly(Calls *calls, Segment *source, Segment *target, uint64_t sp) noexcept nogil
