from tracer.analysis.check._model cimport *

cdef void hand_over(Machine *old, Machine *new) noexcept
cdef void give_back(Machine *child, Machine *parent) noexcept
cdef dict copy(Machine *parent, Machine *m, dict ids)
cdef int _copy_pointers(Machine *parent, Machine *m, dict copies) except -1
cdef int _move(dict copies, Pointer *pointer) except -1
cdef int _move_occurrence(dict copies, Occurrence *seen) except -1
cdef Frame *_frame(dict copies, Frame *old) except? NULL
cdef void *_duplicate(void *block, size_t size) except NULL
