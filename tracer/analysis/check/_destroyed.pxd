from libc.stdint cimport uint32_t, uint64_t

from tracer.analysis.check._model cimport *

cdef void expose_red_zone(Machine *m) noexcept nogil
cdef void renew_red_zone(Machine *m) noexcept nogil
cdef void check_red_zone(Machine *m) noexcept nogil
cdef Exposed *_exposed(Machine *m, uint64_t address) noexcept nogil
cdef void note_registers(Machine *m) noexcept nogil
cdef void compare_registers(Machine *m, Frame *caller, Function *callee) noexcept nogil
cdef void use_register(Machine *m, uint32_t place) noexcept nogil
