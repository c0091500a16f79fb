# The structures that the compiled modules share.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t)
    int lowest_bit "__builtin_ctzll"(uint64_t)

# These five mirror events.py.
cdef enum:
    REGISTER_SLOTS = 36

cdef enum:
    ENTER, WRITE, SP, LEAVE, STACK, OUTPUT, SWITCH, STEP, READ, STORE, GLOBAL, ALLOC, FREE

cdef enum:
    VIA_START, VIA_CALL, VIA_TAIL, VIA_SIGNAL, VIA_RET, VIA_UNWIND, VIA_EXIT
    VIA_MALLOC, VIA_CALLOC, VIA_REALLOC, VIA_RESIZE

cdef enum:
    BY_CPU, BY_KERNEL, BY_PUSH

cdef enum:
    DETAIL_FRAMES, DETAIL_WRITES, DETAIL_STEPS

# General registers, by their encoding.
cdef enum:
    RSP = 4
    RBP = 5
    NO_REGISTER = 16
    MULTIPLE_OF_16 = 17       # as the `source` of a value whose low four bits are known

cdef enum:
    MOST_INSTRUCTIONS = 520   # Unicorn's blocks end at 512
    LARGEST_MOVE = 1 << 30    # no plan has one so large, so it also stands for none

# How a segment ends.
cdef enum:
    FALLS, REPEATS, JUMPS, JUMPS_INDIRECTLY, CALLS, RETURNS

# What a segment's last instruction does to the stack pointer that no plan can foresee.
cdef enum:
    FORESEEN, ADJUSTS, LOADS

# What kind of place a segment starts at. This mirrors functions.Place.
cdef enum:
    IN_USER_CODE = 1
    AT_FUNCTION = 2
    IN_PLT = 4
    AT_MAKECONTEXT = 8
    NOWHERE = 16
    IN_RETPOLINE = 32
    AT_WATCHED_CALL = 128

# Why the engine stopped. This mirrors engine.Halt.
cdef enum:
    NOT_STOPPED, DEADLINE, LIMIT, SYSCALL, INTERRUPT, PAGE_FAULT, SPECIAL, NEEDS_HOOKS, RETRANSLATE
    FAILED, ENGINE_ERROR, HOT

# A page's flags, from machine/memory.py. Unicorn's permissions have the same first three.
cdef enum:
    READABLE = 1
    WRITABLE = 2
    FETCH = 4
    WATCHED = 16
    EXECUTED = 32
    USED = 64

cdef enum:
    UC_WRITE = 17            # uc_mem_type
    UC_FETCH = 18
    FLAGS_ARE_COMPUTED = 1   # QEMU's CC_OP_EFLAGS
    GENERAL_PROTECTION = 13

# What a frame is doing. In a stub or a restorer, the stack pointer does not add to its size.
cdef enum:
    RUNNING = 0
    IN_PLT_STUB = 1
    RESOLVING = 2
    AWAITING_SIGRETURN = 4

# A register's value: what `source` held at the segment's start, plus `delta`.
cdef struct Known:
    uint8_t source
    int64_t delta

cdef struct Function:
    uint64_t index
    bint user
    bint thunk           # it only hands i386 code its own address
    uint64_t reach       # the farthest below its CFA that it addressed the red zone

# After instruction `index`, the stack pointer is `base`, as the segment found it, plus `delta`.
cdef struct Move:
    int32_t delta
    uint16_t index
    uint8_t base
    uint8_t is_push

# Instruction `index` faults unless this sum of the segment's first registers divides by 16.
cdef struct Alignment:
    int64_t displacement
    uint16_t index
    uint8_t base
    uint8_t scaled
    uint8_t scale

# Its `stores`, unless it surely makes one store, at `delta` from the segment's first RSP or RBP.
cdef enum:
    NO_STORE, ANY_STORES

cdef struct Instruction:
    int32_t delta
    uint16_t offset
    uint16_t next_store  # the first instruction from here on that may store, or else the last
    uint8_t stores
    uint8_t is_push
    uint8_t load_size    # that of its operand if Unicorn loads more, and else 0

# Straight-line instructions whose stack pointer follows from the registers at their start.
# A block is one segment, or several with a code hook at each seam.
cdef struct Segment:
    uint64_t address
    uint64_t last        # the address of its last instruction
    uint64_t end
    uint32_t count
    uint32_t block_size
    uint32_t cold        # the runs until its block is hot; one with `code` never is
    uint8_t ending
    uint8_t surprise
    uint8_t place
    uint8_t unusual      # it has alignments, is special, is at makecontext or makes a STEP
    uint8_t special      # its first instruction is not left to Unicorn
    uint16_t move_count
    uint16_t alignment_count
    int32_t below_sp     # the lowest red-zone operand, from the first rsp; 0 if none
    int32_t below_bp     # the lowest operand, from the first rbp; 0 if none
    int32_t bp_gap       # that operand is this far below rsp, if the first rsp and rbp are equal
    int32_t lowest       # the range of its moves from the first rsp
    int32_t highest
    int32_t lowest_bp    # its lowest move from the first rbp
    Move last_move
    Move *moves
    Instruction *instructions
    Alignment *alignments
    Segment *following   # in the same block
    Segment *collision   # the next block in its hash bucket
    uint8_t *code        # a copy of the block's bytes, if the guest can rewrite them
    uint64_t owner       # where the function that contains it starts
    Function *callee     # what a call to it enters; looked up at the first call
    uint64_t resumed     # the size of the frame that last got a return here

cdef struct Stack

cdef struct Frame:
    uint64_t id
    uint64_t cfa
    uint64_t low
    uint64_t return_address
    uint64_t pc          # that of its ENTER
    uint64_t owner
    uint64_t user_floor  # the open user frames lie at or above this
    Function *function
    Frame *parent        # also links the free list
    Frame *outer         # the nearest ancestor on another stack
    Stack *stack
    uint8_t via
    uint8_t state
    uint8_t reports_leave  # it holds a stack, or is a watched call

cdef struct Stack:
    uint64_t start
    uint64_t end
    bint grows           # its true range is unknown, so it follows the stack pointer
    Frame *suspended     # the frames that wait on it, and where they were left
    uint32_t thread
    uint64_t sp

cdef enum:
    ROWS = 1 << 17
    PAYLOAD_BYTES = 4 << 20  # a batch ends once its payloads pass this; one more as large still fits

# One batch. Fixed offsets spare each store a load, which may have to wait for the store before it.
# The spare cells keep the columns out of each other's cache sets.
cdef struct Columns:
    uint8_t kind[ROWS + 320]
    uint8_t flag[ROWS + 320]
    uint8_t size[ROWS + 320]
    uint32_t thread[ROWS + 80]
    uint64_t step[ROWS + 40]
    uint64_t frame[ROWS + 40]
    uint64_t pc[ROWS + 40]
    uint64_t addr[ROWS + 40]
    uint64_t value[ROWS + 40]
    uint64_t old[ROWS + 40]
    uint32_t offsets[ROWS + 1 + 79]
    uint8_t payloads[2 * PAYLOAD_BYTES]

cdef struct Machine:
    uint64_t *registers
    uint64_t *xmm
    uint64_t *x87
    uint32_t *x87_top
    uint8_t *x87_empty
    uint64_t word
    uint64_t mask

# Where the run stands, and the events that have not been handed on.
cdef struct Log:
    Columns *columns
    uint32_t rows
    uint32_t payload_size
    int detail
    uint32_t thread
    uint64_t step
    uint64_t pc
    uint64_t frame
    uint64_t reported[REGISTER_SLOTS]
    Machine machine
    void *host           # the Python object that answers the rare questions
    bint failed          # one of its answers raised an exception
    uint64_t alarm       # before this step, nothing can be a reason to stop

cdef struct Calls:
    Log log
    Frame *top
    Frame *free
    Stack *stack         # the one that the stack pointer is in
    uint64_t sp          # as the events so far imply it
    uint64_t last_id
    bint loaded_sp       # since the last call, return or indirect jump
    bint nested_stacks
    Function unknown

ctypedef int (*Start)(void *, uint64_t, uint64_t, uint64_t, size_t) noexcept nogil
ctypedef int (*Halt)(void *) noexcept nogil

cdef struct TlbEntry:
    uint64_t physical
    uint32_t permissions
