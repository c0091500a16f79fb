from libc.stdint cimport int64_t, uint8_t, uint64_t

from tracer.analysis.check._model cimport *

cdef uint64_t start_of(Frame *frame, Variable *variable) noexcept nogil
cdef Variable *variable_at(Frame *frame, uint64_t address) noexcept nogil
cdef Variable *named_variable(Machine *m) noexcept nogil
cdef void point_at(Pointer *pointer, Frame *frame, Variable *variable) noexcept nogil
cdef void settle(Pointer *pointer) noexcept nogil
cdef bint in_scope(Frame *frame, Variable *variable) noexcept nogil
cdef bint has_ended(Pointer *pointer) noexcept nogil
cdef void widen(Pointer *pointer) noexcept nogil
cdef void apply_meaning(Machine *m, Pointer *result) noexcept nogil
cdef bint _is_stale(Pointer *pointer) noexcept nogil
cdef bint is_reborn(Machine *m, Pointer *pointer) noexcept nogil
cdef void aim(Machine *m) noexcept nogil
cdef void derive(Machine *m, Pointer *result) noexcept nogil
cdef bint _is_frame_base(Machine *m, uint8_t place) noexcept nogil
cdef void into_frame(Frame *frame, Pointer *pointer, uint8_t kind, uint64_t start) noexcept nogil
cdef void _indexed(Machine *m, Pointer *pointer, uint64_t base, uint8_t index) noexcept nogil
cdef void _combine(Pointer *result, Pointer *first, Pointer *second) noexcept nogil
cdef void _take_address(Machine *m, Pointer *result, uint64_t address) noexcept nogil
cdef void _add_constant(Machine *m, Pointer *pointer, int64_t amount) noexcept nogil
cdef void _subtract(Pointer *result, Pointer *other) noexcept nogil
