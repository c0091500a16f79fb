from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from tracer.analysis.check._model cimport *

cdef bint new_frame(Machine *m, Frame **shadow, int32_t slot) noexcept nogil
cdef void enter(
    Machine *m, Frame *frame, uint64_t id, uint64_t cfa, uint64_t index, uint8_t via
) noexcept nogil
cdef void before_exit(Machine *m) noexcept nogil
cdef void leave(Machine *m, uint8_t via) noexcept nogil
cdef void forget_registers(Machine *m, uint64_t places) noexcept nogil
cdef void before_call(Machine *m) noexcept nogil
cdef void before_return(Machine *m) noexcept nogil
cdef void before_setting_sp(Machine *m) noexcept nogil
cdef void _enter_user(Machine *m, Frame *frame, bint from_user) noexcept nogil
cdef void _enter_library(Machine *m, Frame *frame) noexcept nogil
cdef void _check_callee_saved(Machine *m, Frame *frame) noexcept nogil
cdef Site *_site_of(Machine *m, Operation *operation) noexcept nogil
