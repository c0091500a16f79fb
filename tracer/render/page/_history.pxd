cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from tracer.render.page._calls cimport Call, Calls, Shape, Subject, Version
from tracer.render.page._spellings cimport Spellings
from tracer.render.page._stores cimport Log, Memo


@cython.final
cdef class Watchers:
    cdef dict buckets

    cdef int add(self, uint64_t target, Call call, int64_t offset) except -1
    cdef int release(self, int64_t low, int64_t high, list due) except -1
    cdef int _release_bucket(self, number, int64_t low, int64_t high, list due) except -1


@cython.final
cdef class History:
    cdef Spellings spellings
    cdef Calls calls
    cdef object shapes, speller
    cdef Log cells, free
    cdef Memo free_words
    cdef Watchers into_frames, into_bytes
    cdef list due, known_shapes, writers
    cdef int32_t free_slot
    cdef int64_t moment

    cdef int stand(self, Call call, uint64_t sp, uint64_t pc) except -1
    cdef int wait(self, Call callee) except -1
    cdef int close(self, Call call) except -1
    cdef int touch(self, int64_t low, int64_t high) except -1
    cdef int touch_call(self, Call call, int64_t low, int64_t high) except -1
    cdef int change_heap(self, uint64_t start, uint64_t end) except -1
    cdef int store(self, int64_t low, int64_t high) except -1
    cdef int record(self) except -1
    cdef int record_free(self, int64_t floor) except -1
    cdef uint64_t _position(self, Call call) noexcept
    cdef int _reshape(self, Call call, Shape shape) except -1
    cdef int _retarget(self, Call call) except -1
    cdef int _read(self, Call call, Subject row, Version *version) except -1
    cdef int _spell(self, Call call, Subject row, Version *version) except -1
    cdef int _watch(self, Call call, Subject row, uint64_t target) except -1
    cdef int _log(self, Log log, int32_t call, int64_t offset, Version *version) except -1
    cdef int32_t _writer(self, int32_t function) except -1
