from libc.stdint cimport uint8_t, uint32_t, uint64_t

from tracer.analysis.check._model cimport *

cdef void *allocate(Machine *m, size_t size) noexcept nogil
cdef Watches *watches_of(Machine *m, Frame *frame) noexcept nogil
cdef Function *function_of(Machine *m, uint64_t index) noexcept nogil
cdef Operation *operation_at(Machine *m, uint64_t pc) noexcept nogil
cdef void learn_modes(Machine *m, Site *site, Function *callee, uint64_t format) noexcept nogil
cdef uint64_t text_end(Machine *m, Pointer *pointer, uint64_t offset) noexcept nogil
cdef void close_frame(Machine *m, Frame *frame, bint returns) noexcept nogil
cdef Occurrence occurrence_of(Machine *m, Pointer *pointer) noexcept nogil
cdef void report_now(Machine *m, uint8_t reason, Pointer *pointer, uint64_t detail) noexcept nogil
cdef void report(Machine *m, uint8_t reason, Occurrence *seen, uint64_t detail) noexcept nogil
cdef object bug_of(Machine *m, uint8_t reason, Occurrence *seen, Frame *top, uint64_t detail)
cdef object writer_of(Machine *m, uint32_t writer)
cdef object _function(Machine *m, Function *function)
cdef object _state(Machine *m, Frame *frame)
cdef object _referent(Machine *m, Pointer *pointer)
cdef void _fail(Machine *m, object error) noexcept
