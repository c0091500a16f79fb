cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from tracer.render.page._stores cimport Log
from tracer.trace._replay cimport Frame, Replay


@cython.final
cdef class Subject:
    cdef readonly int32_t number
    cdef readonly object row
    cdef object scalar
    cdef uint64_t key, scalar_key
    cdef int64_t offset, end
    cdef Py_ssize_t size, stride
    cdef bint is_linkage


@cython.final
cdef class Shape:
    cdef list rows
    cdef int64_t bottom, top

    # The index of the first row that begins at or below an offset.
    cdef Py_ssize_t find(self, int64_t offset) noexcept


@cython.final
cdef class Kind:
    cdef readonly str name
    cdef readonly object fitted
    cdef object passing
    cdef int32_t text
    cdef int64_t low, high, fp_offset
    cdef bint is_thunk, allocates, realigns


# What a row of a frame holds.
cdef struct Version:
    uint64_t step
    int64_t target         # how far off the address is that it points to, or 0
    int32_t slot
    int32_t value
    int32_t data
    int32_t writer
    uint8_t stale
    uint8_t exists
    uint8_t is_due
    uint64_t touched       # an address in it that has just been written, or 0


cdef class Chain


@cython.final
@cython.trashcan(True)
cdef class Call:
    cdef readonly int32_t number
    cdef readonly Kind kind
    cdef readonly Call parent
    cdef readonly Chain chain
    cdef readonly uint64_t pc
    cdef readonly bint is_user
    cdef readonly str label, result
    cdef Frame held
    cdef object opened
    cdef uint64_t sp
    cdef int64_t above, entered, left
    cdef int32_t label_text, result_text
    cdef bint is_open
    cdef Shape shape
    cdef Version *versions          # one for each row of the shape
    cdef Py_ssize_t due_from, due_to


@cython.final
cdef class Chain:
    cdef list calls
    cdef object functions
    cdef readonly int thread


@cython.final
cdef class Calls:
    cdef Replay state
    cdef object describe
    cdef dict by_frame, kinds
    cdef list by_cfa
    cdef Call handing_on
    cdef Log log
    cdef int32_t count

    cdef list adopt(self)
    cdef Call enter(self, Call parent, int64_t moment)
    cdef Call leaving(self, uint64_t frame, uint8_t via)
    cdef int end(self, Call call, int64_t moment) except -1
    # The index in `by_cfa` of the first call whose CFA is at or below an address.
    cdef Py_ssize_t find(self, uint64_t address) noexcept
    cdef Call owner(self, Call running, uint64_t address)
    cdef Call _add(self, Frame *frame, Call parent, int64_t moment, int thread)
    cdef Kind _kind(self, Frame *frame)
    cdef int _log(self, Call call) except -1
