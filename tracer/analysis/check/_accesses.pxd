from libc.stdint cimport uint8_t, uint32_t, uint64_t

from tracer.analysis.check._model cimport *

cdef void on_read(Machine *m) noexcept nogil
cdef void on_write(Machine *m, uint8_t by) noexcept nogil
cdef void execute(Machine *m) noexcept nogil
cdef void off_stack(Machine *m) noexcept nogil
cdef void _user_write(Machine *m, Cell *cells, bint push) noexcept nogil
cdef bint _is_operand(Machine *m, uint8_t string_register) noexcept nogil
cdef void _check_operand(Machine *m) noexcept nogil
cdef void _check_object(Machine *m, Pointer *through) noexcept nogil
cdef void _check_meant(Machine *m) noexcept nogil
cdef void _check_walk(Machine *m) noexcept nogil
cdef bint _leaves(Machine *m, uint64_t start, uint64_t end) noexcept nogil
cdef void _check_guards(Machine *m, Cell *cells) noexcept nogil
cdef uint64_t _guarded_slot(Machine *m, Frame *frame, uint64_t address) noexcept nogil
cdef void _note_save(Machine *m) noexcept nogil
cdef void _note_restore(Machine *m) noexcept nogil
