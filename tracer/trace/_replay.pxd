# The replay as compiled analyses use it:
#
#     for row in range(replay.load(batch)):
#         replay.apply(row)
#         frame = replay.frames + replay.slot

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t


# The columns of a batch: see record/events.py.
cdef struct Rows:
    const uint8_t *kind
    const uint8_t *flag
    const uint8_t *size
    const uint32_t *thread
    const uint64_t *step
    const uint64_t *frame
    const uint64_t *pc
    const uint64_t *addr
    const uint64_t *value
    const uint64_t *old
    const uint32_t *offsets
    const uint8_t *payloads


# An open frame. Its slot is a small number that no other open frame has, and slot 0 is no frame.
# A tail call takes over the slot of the frame that it replaces.
cdef struct Frame:
    uint64_t id
    uint64_t cfa
    uint64_t step          # when it was entered
    uint64_t caller_pc     # its parent's call, also where a tail call came between
    uint64_t caller_sp     # its parent's stack pointer: the CFA, unless a signal came between
    uint64_t stack         # the end of its stack, for `StackTable.find`; 0 if nobody stated it
    uint64_t root          # the CFA of the outermost frame on that stack
    uint64_t base          # depth counts from here: the outermost user call there; 0 if none
    int32_t parent         # a slot, as is the next
    int32_t user           # the innermost open user frame, which may be this one
    int32_t function       # an index into `Program.functions`; -1 in slot 0
    int32_t level          # how many ancestors it has
    int32_t reservation    # its latest one
    int32_t next_free
    uint8_t via
    uint8_t is_first       # whether its parent, if any, is on another stack


# Bytes that one instruction took by lowering the stack pointer, other than by a push.
cdef struct Reservation:
    uint64_t pc
    uint64_t step
    uint64_t start
    uint64_t end
    int32_t earlier        # the frame's one before; also links the free ones


cdef class Replay:
    cdef Rows rows
    # These two move when a frame is entered. `notes` has `note_size` bytes for each slot, which
    # belong to the analysis: it sets them at ENTER.
    cdef Frame *frames
    cdef void *notes
    cdef int32_t slot      # the event's frame: for ENTER and LEAVE, the one that they name
    cdef int32_t top       # the frame that runs after the event
    cdef uint64_t registers[36]  # by register slot; the stack pointer is in `sp` alone
    cdef uint64_t changed  # the mask of the slots that the event changed
    cdef readonly uint32_t thread
    cdef readonly uint64_t sp, pc, step
    cdef readonly list stacks

    cdef object batch, functions
    cdef bytes user_flags
    cdef const uint8_t *is_user
    cdef uint64_t word, function_count, next_stack
    cdef bint has_marks, is_marked
    cdef bytearray frame_storage, note_storage, reservation_storage
    cdef Py_ssize_t note_size, page_size
    cdef int32_t used, free, reservations_used, free_reservation
    cdef Reservation *reserved
    cdef dict parked, threads, pages
    # Recent pages, by the low bits of their numbers. Finding any other takes the GIL.
    cdef uint64_t cached_numbers[64]
    cdef uint8_t *cached_pages[64]

    # Take the next batch, and give its number of rows.
    @cython.final
    cdef Py_ssize_t load(self, batch) except -1
    # Every row must be applied, in order.
    @cython.final
    cdef int apply(self, Py_ssize_t row) except -1 nogil

    @cython.final
    cdef list _chain_from(self, int32_t slot)
    @cython.final
    cdef int _switch(self, uint64_t frame, uint32_t thread) except -1 with gil
    @cython.final
    cdef inline int _enter(self, Py_ssize_t row) except -1 nogil
    @cython.final
    cdef int _has_left_stack(self, uint64_t cfa, uint64_t parent_cfa) except -1 with gil
    @cython.final
    cdef int _grow(self) except -1 with gil
    @cython.final
    cdef inline int _leave(self, Py_ssize_t row) except -1 nogil
    @cython.final
    cdef inline void _read_registers(self, Py_ssize_t row) noexcept nogil
    @cython.final
    cdef int _move(self, uint64_t sp) except -1 nogil
    @cython.final
    cdef inline void _release(self, Frame *frame, uint64_t sp) noexcept nogil
    @cython.final
    cdef int _grow_reservations(self) except -1 with gil
    @cython.final
    cdef int _write(self, uint64_t address, int size, uint64_t value) except -1 nogil
    @cython.final
    cdef int _load_range(self, Py_ssize_t row) except -1 with gil
    @cython.final
    cdef inline uint8_t *_page(self, uint64_t number, bint create) except? NULL nogil
    @cython.final
    cdef uint8_t *_find_page(self, uint64_t number, bint create) except? NULL with gil
