from libc.stdint cimport uint8_t, uint32_t, uint64_t

from tracer.analysis.check._model cimport *

cdef Cell *cells_at(Machine *m, uint64_t address) noexcept nogil
cdef uint8_t byte_at(Machine *m, uint64_t address) noexcept nogil
cdef uint64_t peek(Machine *m, uint64_t address) noexcept nogil
cdef void guard(Machine *m, uint64_t address, bint guarded) noexcept nogil
cdef void remember(
    Stored *table, uint64_t address, uint64_t value, Pointer *pointer
) noexcept nogil
cdef Stored *recall(Stored *table, uint64_t address) noexcept nogil
cdef Pointer *pointer_at(Machine *m, uint64_t address, uint64_t value) noexcept nogil
cdef void reset_stack(Machine *m, uint64_t start, uint64_t end, uint64_t held) noexcept nogil
cdef size_t _bucket(uint64_t address) noexcept nogil
