from libc.stdint cimport uint8_t, uint32_t, uint64_t

from tracer.analysis.check._model cimport *

cdef uint64_t low_bytes(uint32_t size) noexcept nogil
cdef void load(Machine *m, Cell *cells, uint32_t offset) noexcept nogil
cdef void propagate(Machine *m) noexcept nogil
cdef void check_store(Machine *m) noexcept nogil
cdef void assign(Machine *m, Origin *origin, Variable *variable) noexcept nogil
cdef Origin *origin_of(Machine *m, uint32_t serial) noexcept nogil
cdef Origin *garbage_in(Machine *m, Value *value) noexcept nogil
cdef void use(Machine *m, Value *value, uint64_t bits) noexcept nogil
cdef void report_use(Machine *m, Origin *origin) noexcept nogil
cdef bint _owner_of_read(Machine *m, Pointer *owner) noexcept nogil
cdef uint64_t _bitwise(Machine *m, Value *target, Value *source) noexcept nogil
cdef uint64_t _extended(uint64_t bits, uint32_t size) noexcept nogil
