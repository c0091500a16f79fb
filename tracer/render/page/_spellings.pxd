cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from tracer.render.page._calls cimport Call, Calls, Subject
from tracer.render.page._stores cimport Memo, Pool
from tracer.trace._pages cimport Page
from tracer.trace._replay cimport Replay


cdef struct Writer:
    uint64_t step
    int32_t function


@cython.final
cdef class Spellings:
    cdef Replay state
    cdef Calls calls
    cdef Call running
    cdef Memo memo
    cdef Pool texts, pool
    cdef object speller
    cdef dict labels
    cdef int word
    cdef bytes stacks
    cdef Py_ssize_t stack_count
    cdef uint64_t lowest, highest, page_number
    cdef Page *page
    cdef list read_outside
    # How often the heap's blocks have changed, for each 16 bytes. Many addresses share a count.
    cdef uint32_t heap_changes[65536]
    cdef uint64_t heap_start, heap_end
    # What `load` has read: the bytes, and whether each has been written.
    cdef uint8_t data[65544]
    cdef uint8_t marks[65544]
    cdef Py_ssize_t size

    cdef int load(self, Subject subject, uint64_t address, uint64_t since) except -1
    cdef bint is_scalar(self, Subject subject) except -1
    cdef int32_t scalar(self, Subject subject) except -1
    cdef bint is_link(self, Subject subject, Call call) noexcept
    cdef uint64_t key(self, Subject subject, Call call) except? 0
    cdef void change_heap(self, uint64_t start, uint64_t end) noexcept
    cdef bint may_change(self, uint64_t address) except -1
    cdef uint64_t context(self, uint64_t address) except? 0
    cdef uint64_t word_at(self, Py_ssize_t offset) noexcept
    cdef uint64_t address_at(self, Py_ssize_t offset) noexcept
    cdef int32_t bytes_number(self, Py_ssize_t size) except -1
    cdef int read(self, uint64_t address, Py_ssize_t start, Py_ssize_t end, uint64_t since) except -1
    cdef Writer writer(self, uint64_t address, Py_ssize_t size) except *
    cdef bint is_on_a_stack(self, uint64_t address) except -1
    cdef int64_t bottom_of(self, uint64_t address, int reach) except -2
    cdef int name_call(self, Call call) except -1
    cdef int name_result(self, Call call) except -1
    cdef uint64_t _passed(self, Call call, tuple places, list datas) except? 0
    cdef tuple _remember(self, uint64_t key, str text, str shown)
    cdef inline Page *_page(self, uint64_t address) except? NULL
