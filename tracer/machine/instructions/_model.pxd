# The structures and constants that the compiled modules share.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t

cdef extern from "emmintrin.h" nogil:
    ctypedef struct Vector "__m128i":
        pass
    Vector join "_mm_set_epi64x"(int64_t high, int64_t low)
    uint32_t get_mxcsr "_mm_getcsr"()
    void set_mxcsr "_mm_setcsr"(uint32_t)

# Where a helper finds an operand or leaves a result. This mirrors helpers.Place.
cdef enum:
    NOWHERE, ST0, ST1, STN, PUSHED, RESERVED, FT0, EXAMINED, INTEGER, MEMORY, FLAGS
    CONTROL, ENVIRONMENT
    XMM, HALF, XMM0, ECX, LENGTHS

cdef enum:
    EXCEPTIONS = 0x3F        # the same six bits in MXCSR and in the x87 status and control words
    INVALID = 0x1
    DENORMAL = 0x2
    ZERO_DIVIDE = 0x4
    OVERFLOW = 0x8
    UNDERFLOW = 0x10
    BEFORE_COMPUTING = 0x7   # the exceptions that the operands alone cause
    STACK_FAULT = 0x41
    PENDING = 0x8080
    C1 = 0x200
    C2 = 0x400
    EMPTY = 0x4100           # what fxam says of an empty register
    CONTROL_BITS = 0x1F3F    # of the x87 control word, and those that always read as 1
    CONTROL_ONES = 0x40
    FLUSH_TO_ZERO = 0x8000
    ARITHMETIC_FLAGS = 0x8D5
    GENERAL_PROTECTION = 13  # interrupt vectors
    X87_ABANDONED = 15       # reserved on a processor; special.py skips the instruction
    X87_ERROR = 16
    SIMD_ERROR = 19

cdef struct Extended:
    uint64_t significand
    uint16_t exponent

# Two parts of cpu_state.CpuState: its head, and what follows `start_init_save`.
cdef struct Core:
    uint64_t registers[16]
    uint64_t unused[3]
    uint64_t flags

cdef struct Fpu:
    int32_t start
    uint32_t top
    uint16_t status
    uint16_t control
    uint8_t empty[8]
    Extended stack[8]
    uint64_t last_opcode
    uint64_t last_address
    uint64_t last_operand
    uint64_t fp_status
    Extended ft0
    # In the place of 3DNow!'s status: what the last helper leaves to the next of its instruction.
    uint16_t reserved        # it pushed a register, for the next to fill
    uint16_t overflowed      # that push found no room
    uint32_t carried         # the stack fault or denormal operand that loading ft0 found
    uint64_t sse_status
    uint32_t mxcsr
    uint64_t xmm0[2]

# What the host's code for an x87 helper works on. host_code.py knows the offsets.
cdef struct Operands:
    Extended values[2]
    uint64_t flags
    uint16_t control
    uint16_t status
    uint16_t host_control
    uint8_t unseen           # the flags that must not be left over from earlier

# The rest of what the host's code for an SSE helper leaves.
cdef struct Results:
    uint64_t rcx
    uint64_t flags

ctypedef void (*X87Code)(Operands *) noexcept nogil
ctypedef Vector (*SseCode)(Vector, Vector, int64_t, Results *, int64_t) noexcept nogil

# Unicorn's functions. Each takes the address in translated code that a fault is laid to.
ctypedef void (*Raise)(Core *, int, uintptr_t) noexcept nogil
ctypedef uint64_t (*Load)(Core *, uint64_t, uintptr_t) noexcept nogil
ctypedef void (*Store)(Core *, uint64_t, uint64_t, uintptr_t) noexcept nogil

cdef struct Unicorn:
    size_t fpu_offset
    Raise raise_exception
    Load load8
    Load load2
    Store store8
    Store store2
    Store store4

cdef struct Helper:
    Unicorn *unicorn
    uint8_t *code
    uint8_t inputs[2]
    uint8_t outputs[2]
    uint16_t conditions
    uint8_t pops
    uint8_t stride           # between the copies of the code for each immediate byte

# One call of an x87 helper.
cdef struct Call:
    Core *core
    Fpu *fpu
    Unicorn *unicorn
    uint64_t argument
    uintptr_t caller

cdef inline Fpu *fpu_of(Core *core, Helper *helper) noexcept nogil:
    return <Fpu *>(<char *>core + helper.unicorn.fpu_offset)

# What identity.packed_leaves gives.
cdef struct Leaf:
    uint32_t number, eax, ebx, ecx, edx

cdef struct Leaves:
    uint32_t count
    Leaf rows[64]
