from libc.stdint cimport uint8_t, uint32_t

from tracer.record._model cimport Calls

cdef class Journal:
    cdef Calls calls
    cdef object host
    cdef list owned
    cdef readonly uint32_t largest_payload

    cdef uint8_t *_own(self, size_t size) except NULL
