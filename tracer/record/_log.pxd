from libc.stdint cimport uint8_t, uint64_t

from tracer.record._model cimport Log

cdef void attach(Log *log, const uint8_t *data, size_t size) noexcept nogil
cdef void attach_registers(Log *log, uint8_t kind) noexcept nogil
cdef void attach_general(Log *log) noexcept nogil
cdef void flush(Log *log) noexcept nogil
cdef uint64_t ask(Log *log, const char *question, uint64_t first, uint64_t second) noexcept nogil
