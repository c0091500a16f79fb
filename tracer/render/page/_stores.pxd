cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


# Adds a number to a key. Two keys of a page agree by chance about once in a million pages.
cdef inline uint64_t mix(uint64_t key, uint64_t number) noexcept:
    key = key * 0x9E3779B97F4A7C15ULL + number
    key = (key ^ key >> 32) * 0xD6E8FEB86659FD93ULL
    return key ^ key >> 32


# As `packing.exact`.
cdef inline int64_t held(uint64_t address) noexcept:
    return address if address < 1ULL << 51 else 1LL << 51


cdef struct Entry:
    uint64_t key
    int64_t first
    int32_t second
    int32_t third


@cython.final
cdef class Memo:
    cdef Entry *entries
    cdef Py_ssize_t used

    # NULL if the key is not there. An entry lasts until the next `put`.
    cdef Entry *find(self, uint64_t key) noexcept
    cdef Entry *put(self, uint64_t key, int64_t first, int32_t second, int32_t third) noexcept
    cdef inline Entry *_place(self, uint64_t key) noexcept


@cython.final
cdef class Log:
    cdef tuple names
    cdef object block
    cdef list kept         # each column's bytes and type
    cdef int64_t *cells
    cdef Py_ssize_t width, filled, count

    # `row` is an int64_t for each column.
    cdef int add(self, const void *row) except -1
    cdef int _flush(self) except -1


@cython.final
cdef class Pool:
    cdef dict known, forms
    cdef list word_forms
    cdef Log chosen, numbers
    cdef int32_t count, blanks

    # These two give a new number each time.
    cdef int32_t add(self, str text) except -1
    cdef int32_t add_bytes(self, const uint8_t *data, Py_ssize_t size) except -1
    cdef tuple _form(self, bytes form)
    cdef int32_t _fill(self, tuple form, const uint64_t *numbers, Py_ssize_t count) except -1
