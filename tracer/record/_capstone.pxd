# The part of capstone's C interface that the planner uses. It is called through pointers into
# the library that the capstone package ships, so nothing is linked.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t

cdef extern from "capstone/capstone.h" nogil:
    enum:
        CS_ARCH_X86, CS_MODE_32, CS_MODE_64, CS_OPT_DETAIL, CS_OPT_ON, CS_GRP_JUMP
        CS_GRP_BRANCH_RELATIVE
        X86_OP_REG, X86_OP_IMM, X86_OP_MEM, X86_REG_RIP, X86_REG_ENDING, X86_INS_ENDING
        X86_INS_ADD, X86_INS_AND, X86_INS_BT, X86_INS_CALL, X86_INS_CMP, X86_INS_DEC
        X86_INS_ENTER, X86_INS_INC, X86_INS_INT, X86_INS_LEA, X86_INS_LEAVE, X86_INS_MOV, X86_INS_NOP
        X86_INS_NEG, X86_INS_RORX, X86_INS_SHL, X86_INS_SHLD, X86_INS_SHRD, X86_INS_XOR
        X86_INS_POP, X86_INS_POPAL, X86_INS_POPAW, X86_INS_POPF, X86_INS_POPFD, X86_INS_POPFQ
        X86_INS_PUSH, X86_INS_PUSHAL, X86_INS_PUSHAW, X86_INS_PUSHF, X86_INS_PUSHFD
        X86_INS_PUSHFQ, X86_INS_RET, X86_INS_SUB, X86_INS_TEST, X86_INS_XADD, X86_INS_XCHG

    ctypedef struct x86_op_mem:
        int segment
        int base
        int index
        int scale
        int64_t disp

    ctypedef struct cs_x86_op:
        int type
        int reg
        int64_t imm
        x86_op_mem mem
        uint8_t size

    ctypedef struct cs_x86:
        uint8_t prefix[4]
        uint8_t opcode[4]
        uint8_t op_count
        cs_x86_op operands[8]

    ctypedef struct cs_detail:
        uint16_t regs_write[20]
        uint8_t regs_write_count
        uint8_t groups[8]
        uint8_t groups_count
        cs_x86 x86

    ctypedef struct cs_insn:
        unsigned int id
        uint16_t size
        uint8_t bytes[24]
        cs_detail *detail

    ctypedef bint c_bool "bool"

ctypedef int (*Open)(int, int, size_t *) noexcept nogil
ctypedef int (*Close)(size_t *) noexcept nogil
ctypedef int (*Option)(size_t, int, size_t) noexcept nogil
ctypedef const char *(*Name)(size_t, unsigned int) noexcept nogil
ctypedef c_bool (*Decode)(size_t, uint8_t **, size_t *, uint64_t *, cs_insn *) noexcept nogil
