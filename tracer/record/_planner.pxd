from libc.stdint cimport int64_t, uint8_t, uint64_t

from tracer.record._capstone cimport Close, Decode, Name, cs_detail, cs_insn, cs_x86_op
from tracer.record._model cimport MOST_INSTRUCTIONS, Alignment, Instruction, Known, Move, Segment

# A segment's `unusual`, if its STEP is all that is unusual about it.
cdef enum:
    MAKES_A_STEP = 2

cdef class Planner:
    cdef size_t handle
    cdef Decode decode
    cdef Name name_of
    cdef Close close
    cdef cs_insn instruction
    cdef cs_detail detail
    cdef int word
    cdef bytes numbers
    cdef bytearray traits
    cdef object classify
    cdef readonly set seams
    cdef Known known[18]
    cdef unsigned near_sp  # the registers that this block has computed from the stack pointer
    cdef Segment draft
    cdef Move moves[MOST_INSTRUCTIONS]
    cdef Alignment alignments[MOST_INSTRUCTIONS]
    cdef Instruction instructions[MOST_INSTRUCTIONS]

    cdef Segment *plan(self, uint64_t address, uint8_t *code, int size, bint apart) except NULL
    cdef bint _stays_near_sp(self, unsigned name, cs_x86_op *operands)
    cdef void _begin(self, uint64_t address)
    cdef Segment *_finish(self) except NULL
    cdef bint _read(self, uint64_t address, uint8_t *code)
    cdef int _traits(self, bint decoded) except -1
    cdef bint _is_wrong_form(self)
    cdef cs_x86_op *_memory_operand(self)
    cdef bint _is_foreseen(self, cs_x86_op *operand)
    cdef void _add_alignment(self, cs_x86_op *operand, uint64_t after)
    cdef void _note_reach(self, cs_x86_op *operand)
    cdef void _note_stores(self, cs_x86_op *operand)
    cdef void _foresee_store(self, int base, int64_t delta)
    cdef void _apply(self)
    cdef void _apply_to_operands(self)
    cdef void _apply_to_low_bits(self, int target)
    cdef int _number(self, cs_x86_op *operand)
    cdef void _move(self, int64_t delta, bint is_push)
    cdef void _assign(self, int number, int source, int64_t delta)
    cdef uint8_t _ending(self)
