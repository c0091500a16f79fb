cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from tracer.record._journal cimport Journal
from tracer.record._model cimport Halt, Move, Segment, Start, TlbEntry
from tracer.record._planner cimport Planner

# Takes the CPU's state, which begins with its registers.
ctypedef uint64_t (*ReadFlags)(uint64_t *) noexcept nogil


@cython.final
cdef class Hooks(Journal):
    cdef Planner planner
    cdef void *engine
    cdef Start start
    cdef Halt halt
    cdef uint64_t *eip
    cdef uint32_t *cc_op
    cdef ReadFlags read_flags
    cdef uint8_t *pc_is_known
    cdef uint8_t *omits_checks
    cdef uint8_t *arena
    cdef uint8_t *page_flags
    cdef uint16_t *page_tags
    cdef int arena_bits
    cdef uint64_t arena_mask
    cdef uint64_t *ranges
    cdef size_t range_count
    cdef uint64_t *object_starts
    cdef uint64_t *object_ends
    cdef uint64_t *object_states
    cdef size_t object_count

    # The segment that is running, and what it started from.
    cdef Segment *segment
    cdef uint64_t first_sp
    cdef uint64_t first_bp
    cdef int next_move
    cdef int cursor
    cdef int foreseen  # the instruction that makes the next stack store, or -1
    cdef bint is_repeat
    cdef uint64_t hooked_pc
    cdef uint64_t short_load  # the step of the last load that was cut to its operand
    cdef uint64_t echo
    cdef uint64_t echo_end

    cdef readonly uint64_t steps
    cdef public uint64_t limit
    cdef public uint32_t hot_after
    cdef public bint has_full_steps
    cdef uint64_t deadline
    cdef int cause
    cdef readonly int number
    cdef readonly uint64_t overflow_pc

    cdef Segment elsewhere
    cdef Segment *plans[65536]

    cdef inline void _block(self, uint64_t address, uint32_t size) noexcept nogil
    cdef inline bint _only_jumps_to(self, Segment *target) noexcept nogil
    cdef inline bint _is_routine(self, Segment *segment, uint64_t steps, uint64_t sp) noexcept nogil
    cdef inline bint _has_room(self, Segment *segment, uint64_t steps, uint64_t sp) noexcept nogil
    cdef inline void _log_step(self) noexcept nogil
    cdef inline void _count(self, Segment *segment) noexcept nogil
    cdef void _look_up(self, uint64_t address, uint32_t size) noexcept nogil
    cdef void _warm(self, Segment *plan) noexcept nogil
    cdef inline void _instruction(self, uint64_t address) noexcept nogil
    cdef Segment *_plan(self, uint64_t address, uint32_t size) noexcept with gil
    cdef void _advance(self, Segment *segment) noexcept nogil
    cdef inline void _arrive(self, Segment *target, uint64_t sp) noexcept nogil
    cdef void _follow_sp(self, uint8_t surprise, uint64_t sp) noexcept nogil
    cdef inline void _begin(self, Segment *segment, uint64_t sp) noexcept nogil
    cdef void _begin_with_care(
        self, Segment *previous, Segment *segment, uint64_t sp
    ) noexcept nogil
    cdef inline void _settle_all(self, Segment *segment) noexcept nogil
    cdef inline uint64_t _after(self, Move *move) noexcept nogil
    cdef inline void _settle(self, int end) noexcept nogil
    cdef inline void _note_depth(self, uint64_t sp, bint is_relative) noexcept nogil
    cdef inline void _note_reach(self, uint64_t address) noexcept nogil
    cdef void _grow(self, uint64_t lowest, uint64_t highest) noexcept nogil
    cdef void _check_room(self, Segment *segment, uint64_t sp) noexcept nogil
    cdef void _overflow(self, uint64_t step, uint64_t pc, uint64_t sp) noexcept nogil
    cdef int _misaligned(self, Segment *segment) noexcept nogil
    cdef Segment *_elsewhere(self, uint8_t place, uint64_t owner)
    cdef inline void _store(self, uint64_t offset, int size, uint64_t value) noexcept nogil
    cdef inline void _foresee(self, unsigned first) noexcept nogil
    cdef inline void _log_write(
        self, uint64_t address, int size, uint64_t value, uint8_t by
    ) noexcept nogil
    cdef void _log_store(self, uint64_t address, int size, uint64_t value, uint8_t by) noexcept nogil
    cdef inline void _load(self, uint64_t offset, int size) noexcept nogil
    cdef inline int _reach_instruction(self) noexcept nogil
    cdef bint _is_stack(self, uint64_t address) noexcept nogil
    cdef bint _page(self, uint64_t page, int access, TlbEntry *entry) noexcept nogil
    cdef inline void _mend_flags(self) noexcept nogil
    cdef void _stop(self, int cause, int number) noexcept nogil
    cdef inline int _index_of(self, uint64_t pc) noexcept nogil
    cdef inline void _stand_at(self, int index) noexcept nogil
    cdef inline uint64_t _register(self, int number) noexcept nogil
    cdef inline uint64_t _address(self, uint64_t offset) noexcept nogil
    cdef inline uint64_t _peek(self, uint64_t address, int size) noexcept nogil
