# The structures of the shadow machine. The enums mirror forms.py and model.py, which explain them.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    VECTORS = 16
    FLAGS = 32
    MEMORY = 33
    CONSTANT = 34
    PLACES = 35

cdef extern from *:
    # A bit for each place below MEMORY.
    const uint64_t EVERY_REGISTER "0x1FFFFFFFFULL"

cdef enum:
    OTHER, COPY, SIGN_EXTEND, ADDRESS, ADD, SUB, AND, OR, XOR, SHL, SHR, SAR, COMPUTE, DIVIDE
    COMPARE, TEST, BRANCH, JUMP, CALL, RETURN

cdef enum:
    NO_ACCESS, EXPLICIT, STRING

cdef enum:
    UNOPTIMIZED, OPTIMIZED, ASSEMBLY

cdef enum:
    RETURN_ADDRESS, SAVED_REGISTER, CANARY, PAST_BOUNDS, PREVENTED, STRAY_INDEX, ABOVE_FRAME
    BELOW_STACK, DEAD, DEAD_JUMP, OUT_OF_SCOPE, RED_ZONE, STALE_REGISTER, UNDEFINED
    UNDEFINED_STORED, UNBALANCED, REMOVED_TWICE, LEAK, CLOBBERED, MISALIGNED, MISALIGNED_ACCESS
    OVERFLOW, HANDLED_FAULT, END, REASONS

# `Kind` of meanings.py.
cdef enum:
    AS_IT_IS, IN_LOCAL, IN_POINTEE, MEMBER, RETURNED

# What a pointer was derived from.
cdef enum:
    NOTHING
    DIFFERENCE  # no pointer, but the distance between two objects
    LOOSE       # a frame; `start` is the address that it was first given
    PENDING     # a frame plus an index; `start` is the sum of its constant terms so far
    BLOCK       # what alloca has just reserved, and is still aligning
    OBJECT      # the bytes from `start` to `end`

# The slots that a frame guards, after one for each callee-saved register.
cdef enum:
    CFA_SLOT = 6  # where a frame that realigns its stack keeps its CFA
    CANARY_SLOT = 7
    SLOTS = 8

# A cell's flags.
cdef enum:
    GUARDED = 1  # part of a return address or a saved register
    TRACKED = 2  # the first byte of a pointer that `Machine.on_stack` may know

cdef enum:
    PAGE = 4096
    BUCKETS = 16384
    ORIGINS = 1024
    ARGUMENTS = 16
    WATCHES = 6
    EXPOSED = 1024
    BY_LIBRARY = 0x40000000

cdef struct Variable:
    int32_t number      # in `FunctionFacts.locals`
    int64_t offset      # from the CFA
    bint realigned      # it lies below the gap that realigning the stack leaves
    uint64_t size
    uint64_t first_pc   # a variable has one entry for each range of its scope
    uint64_t end_pc
    uint32_t unit       # the size of its scalars; 0 if it holds a struct or a union
    bint scalar
    bint parameter

cdef struct Traits:
    bint user
    bint any_alignment  # a helper that is called outside the ABI
    bint aborts         # the C library's answer to a failed check
    bint folds_constants
    bint conventional   # it has no convention of its own, as a helper in assembly may
    uint8_t style
    uint8_t result      # where a scalar result goes, or CONSTANT
    uint32_t saves      # the registers that it may save
    uint64_t body       # where its prologue ends
    uint64_t alignment  # to which it rounds the stack pointer down, from this offset
    int64_t aligned_from

cdef struct Function:
    Traits traits
    int32_t index
    int32_t variable_count
    Variable *variables

cdef struct Form:
    uint8_t action
    uint8_t target
    uint8_t source
    uint8_t size
    uint8_t source_size
    uint8_t access
    uint8_t base
    uint8_t index
    uint8_t scale
    bint pushes
    bint pops
    bint loads_canary
    bint sets_sp
    bint sets_fp
    bint sets_flags
    bint is_plain
    bint needs_marks
    uint32_t width
    int64_t displacement
    int64_t constant
    uint64_t reads
    uint64_t writes

cdef struct Meaning:
    uint8_t kind
    int32_t entry
    uint64_t start
    uint64_t end
    uint32_t element

# One instruction's passage through an array in optimised code.
cdef struct Walk:
    uint64_t walker
    uint64_t owner
    uint64_t anchor
    uint64_t last
    uint64_t stride
    uint64_t start
    Variable *variable

# What a call instruction last did.
cdef struct Site:
    uint64_t frame
    uint64_t sp
    uint32_t allocations
    uint32_t descents
    Function *callee
    uint64_t format
    uint32_t formats
    int32_t format_at
    char modes[ARGUMENTS + 1]
    Variable *text_variable
    uint64_t text_offset
    uint64_t text_end

cdef struct Operation:
    uint64_t pc
    Operation *successor
    Operation *collision
    Form form
    uint32_t number
    bint bound          # `variable` is settled: the instruction names one fixed place
    Variable *variable  # what it last accessed
    Function *owner     # and whose variable that is
    Meaning meaning
    Walk walk
    Site *site
    uint32_t asked      # a bit for each reason that has been reported
    uint64_t counted_at
    uint32_t counted
    uint64_t counts[REASONS]

cdef struct Frame

cdef struct Pointer:
    uint8_t kind
    uint32_t element    # if it was taken from a member array, the size of that array's elements
    Frame *frame        # has returned once its id is no longer `id`
    uint64_t id
    uint64_t start
    uint64_t end
    Function *function
    Variable *variable

cdef struct Value:
    uint64_t undefined  # a mask of bits
    uint32_t origin     # the load that they came from
    Pointer pointer

cdef struct Access:
    uint64_t address
    uint64_t old
    uint64_t new
    uint32_t size
    bint writes

# An object that the running library call was given.
cdef struct Watch:
    Pointer pointer
    char mode
    uint64_t address    # the argument itself
    uint64_t edge       # the first byte that it must not write
    bint reached        # the byte before `edge` has been written
    Access beyond       # the write to `edge`, if there was one

# What a frame keeps of the call that it is making.
cdef struct Watches:
    uint64_t registers[VECTORS]  # these two only in assembly
    uint32_t stale
    int32_t count
    uint64_t length
    Pointer destination # the argument that it writes through
    Watch each[WATCHES]

cdef struct Frame:
    uint64_t id
    uint64_t cfa
    uint64_t sp         # before its latest instruction
    uint64_t gap        # what realigning its stack leaves
    uint64_t fp         # where its frame pointer points; 0 if it has none
    uint64_t body_sp
    uint64_t return_address
    uint64_t floor      # the lowest that its stack has been
    uint64_t step       # of its latest instruction
    uint64_t leak_start
    uint64_t leak_end
    uint64_t red_depth  # its stores below the stack pointer span from this far under the CFA
    uint64_t red_end    # up to this address
    Frame *parent
    Frame *user         # the innermost user frame, which may be itself
    Frame *next_made
    Function *function
    Function *library   # what it has called, while that runs
    Operation *operation
    Operation *last_call
    Operation *leak
    Watches *watches
    uint32_t birth
    uint32_t allocations
    uint32_t assigned   # the registers that it has set, or may have been passed
    int32_t slot        # in the replay
    uint8_t via
    uint8_t cfa_register
    bint continuous     # on the same stack as its parent
    bint switched       # it has loaded the stack pointer from elsewhere
    bint exposes        # `Machine.exposed` may have bytes of its red zone
    bint overrun        # a write into it was reported
    bint damaged        # one of its guarded slots was overwritten
    bint lost           # nothing that it does makes sense, after a bug that was reported
    # These are by `Machine.slot_of` a callee-saved register.
    uint64_t at_entry[6]
    Operation *changed_by[6]
    uint64_t saved_at[SLOTS]

cdef struct Occurrence:
    Frame *frame
    uint64_t id
    Operation *operation
    Operation *other
    Function *library
    uint64_t step
    uint32_t thread
    uint32_t writer
    Access access
    Pointer pointer

cdef struct Origin:
    uint32_t serial
    bint whole          # no bit of the load was defined
    Occurrence occurrence

cdef struct Cell:
    uint32_t stamp      # `Machine.clock` at its last write: frames born later did not write it
    uint32_t writer     # an operation's number, or BY_LIBRARY and a function's index
    uint32_t origin
    uint8_t undefined
    uint8_t flags

cdef struct Page:
    uint64_t number
    Page *collision
    Cell cells[PAGE]

cdef struct Stored:
    uint64_t address
    uint64_t value
    Pointer pointer

# A byte of the red zone, as it was before a push or a call that may have changed it.
cdef struct Exposed:
    uint64_t frame
    uint64_t address
    uint64_t step
    Operation *operation
    uint8_t value

# A register's value before the call that changed it.
cdef struct Loss:
    uint64_t frame
    Operation *call
    Function *callee
    uint64_t value

cdef struct Machine:
    void *check
    void *replay
    bint failed
    uint32_t word
    uint64_t mask
    uint64_t red_zone
    uint8_t sp          # the numbers of registers
    uint8_t fp
    uint8_t result
    uint8_t arguments[16]  # `integer_arguments` of them, and then the vector registers
    int32_t integer_arguments
    int32_t register_arguments
    uint32_t call_alignment
    uint32_t callee_saved
    uint32_t caller_saved  # without that of the result
    uint32_t passed     # those of integer arguments
    uint8_t slot_of[16]
    uint8_t register_of[6]
    uint32_t slots

    uint64_t step
    uint32_t thread
    uint32_t clock      # the number of frames so far
    Frame *top
    Frame *made
    uint64_t registers[PLACES]
    Value values[PLACES]
    uint64_t unread     # registers that were set and not read since: at a call, its arguments
    uint32_t stale      # registers that a call has changed, and nothing has set since
    Loss losses[VECTORS]
    uint32_t pushed_origin
    uint64_t popped     # what the last callee's `ret` removed

    # The user instruction that is running.
    Operation *operation
    Operation *previous
    uint64_t address
    bint direct         # its operand is a fixed place in the frame
    bint in_frame       # or at least based on the stack or frame pointer
    bint touched
    bint executed
    bint unproven       # it loaded a remembered pointer, which holds only if it is `expected`
    uint64_t expected
    Pointer through
    Access access

    uint64_t block_size
    uint64_t block_frame  # the frame that has worked that size out
    bint block_reserved
    uint32_t last_origin
    bint jumping
    Occurrence jump
    uint64_t ended_at

    Page *page
    Page *pages[BUCKETS]
    Operation *operations[BUCKETS]
    uint64_t taken[BUCKETS]
    Stored on_stack[BUCKETS]
    Stored elsewhere[BUCKETS]
    Origin origins[ORIGINS]
    Exposed exposed[EXPOSED]
    uint32_t operation_count
    Function **functions
    uint64_t function_room
