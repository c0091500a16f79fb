from libc.stdint cimport int32_t, uint64_t

from tracer.analysis.check._model cimport *

cdef void begin_call(Machine *m, Frame *caller, Site *site) noexcept nogil
cdef void check_write(Machine *m, Frame *caller) noexcept nogil
cdef void end_call(Machine *m, Frame *caller) noexcept nogil
cdef void abort_call(Machine *m, Frame *caller) noexcept nogil
cdef void land(Machine *m) noexcept nogil
cdef void start_thread(Machine *m) noexcept nogil
cdef uint64_t argument(Machine *m, int32_t position, Pointer *pointer) noexcept nogil
cdef void _check_argument(
    Machine *m, Frame *caller, Site *site, int32_t position, char mode
) noexcept nogil
cdef void _note_jump(Machine *m, Frame *caller, uint64_t buffer, bint saves) noexcept nogil
cdef void _copy_undefined(Machine *m, Watches *watches) noexcept nogil
cdef uint64_t _length(Machine *m, Site *site) noexcept nogil
cdef void _check_read(
    Machine *m, Pointer *pointer, uint64_t start, uint64_t length, char mode
) noexcept nogil
cdef void _watch(
    Machine *m, Frame *caller, Site *site, Pointer *pointer, uint64_t start, char mode
) noexcept nogil
