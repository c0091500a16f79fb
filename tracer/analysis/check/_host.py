# cython: boundscheck=False, wraparound=False
"""The machine's questions to Python, each asked once. The C signatures are in _host.pxd.

An exception cannot cross the compiled loop, so it is kept, and ends the batch.
"""

import cython
from cython.cimports.libc.stdint import uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import calloc, realloc
from cython.cimports.libc.string import memset, strncpy
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._model import (
    Frame,
    Function,
    Operation,
    Sighting,
    Variable,
)

from tracer.analysis.check import model


def allocate(m, size):
    """Zeroed memory, or NULL."""
    block: cython.p_void = calloc(1, size)
    if not block:
        with cython.gil:
            _fail(m, MemoryError())
    return block


def function_of(m, index):
    if index < m.function_room and m.functions[index]:
        return m.functions[index]
    with cython.gil:
        try:
            traits, variables = cython.cast(object, m.host).describe_function(index)
            room: uint64_t = max(2 * index + 1, m.function_room)
            table = realloc(m.functions, room * cython.sizeof(cython.p_void))
            if not table:
                raise MemoryError
            m.functions = cython.cast(cython.pointer[cython.pointer[Function]], table)
            gained: cython.size_t = (room - m.function_room) * cython.sizeof(cython.p_void)
            memset(m.functions + m.function_room, 0, gained)
            m.function_room = room
            size = cython.sizeof(Function) + len(variables) * cython.sizeof(Variable)
            function = cython.cast(cython.pointer[Function], allocate(m, size))
            if function:
                m.functions[index] = function
                function.traits, function.index = traits, index
                function.variables = cython.cast(cython.pointer[Variable], function + 1)
                for variable in variables:
                    function.variables[function.variable_count] = variable
                    function.variable_count += 1
            return function
        except BaseException as error:
            _fail(m, error)
            return cython.NULL


def operation_at(m, pc):
    """The instruction that the running frame is about to execute."""
    operation: cython.pointer[Operation] = m.operations[pc % k.BUCKETS]
    while operation and operation.pc != pc:
        operation = operation.collision
    if operation:
        return operation
    operation = cython.cast(cython.pointer[Operation], allocate(m, cython.sizeof(Operation)))
    if not operation:
        return operation
    m.operation_count += 1
    operation.pc, operation.number = pc, m.operation_count
    operation.collision, m.operations[pc % k.BUCKETS] = m.operations[pc % k.BUCKETS], operation
    with cython.gil:
        try:
            host = cython.cast(object, m.host)
            host.operations.append(cython.cast(uintptr_t, operation))
            operation.form, operation.subscript = host.describe_instruction(pc, _state(m, m.top))
        except BaseException as error:
            _fail(m, error)
            return cython.NULL
    return operation


def learn_modes(m, site, callee, format):
    """Fill in what a library function does with its arguments, given its format string if any."""
    site.callee, site.format = callee, format
    with cython.gil:
        try:
            modes: bytes = cython.cast(object, m.host).describe_arguments(callee.index, format)
            strncpy(site.modes, modes, k.ARGUMENTS)
            site.format_at = modes.find(b"f")
        except BaseException as error:
            _fail(m, error)


def text_end(m, pointer, offset):
    """Where the character array at an offset in a struct variable ends."""
    with cython.gil:
        try:
            host = cython.cast(object, m.host)
            return host.text_end(pointer.function.index, pointer.variable.number, offset)
        except BaseException as error:
            _fail(m, error)
            return 0


def stack_start(m, address):
    """The lowest address of the stack that holds one; 0 if that is not known."""
    with cython.gil:
        try:
            return cython.cast(object, m.host).stack_start(address)
        except BaseException as error:
            _fail(m, error)
            return 0


def sight(m, pointer):
    """The access that is being made, as the innermost user frame's."""
    seen = cython.declare(Sighting)
    memset(cython.address(seen), 0, cython.sizeof(Sighting))
    frame: cython.pointer[Frame] = m.top.user
    seen.step, seen.thread, seen.access = m.step, m.thread, m.access
    if frame:
        seen.frame, seen.id = frame, frame.id
        seen.operation, seen.library = frame.operation, frame.library
    if pointer:
        seen.pointer = pointer[0]
    return seen


def suspect(m, reason, pointer, detail):
    seen: Sighting = sight(m, pointer)
    report(m, reason, cython.address(seen), detail)


def report(m, reason, seen, detail):
    """Count a suspicion, and tell the host of the first at each instruction."""
    operation: cython.pointer[Operation] = seen.operation
    frame: cython.pointer[Frame] = m.top.user
    if not operation or not frame or frame.lost:
        return
    bit: uint32_t = 1 << reason
    # One instruction, or one library call, counts once however many bytes it touches.
    if operation.counted_at != frame.step:
        operation.counted_at, operation.counted = frame.step, 0
    if not operation.counted & bit:
        operation.counted |= bit
        operation.counts[reason] += 1
    if operation.asked & bit:
        return
    operation.asked |= bit
    top: cython.pointer[Frame] = m.top
    if seen.frame != frame and seen.frame.id == seen.id:
        top = seen.frame
    with cython.gil:
        try:
            cython.cast(object, m.host).consider(suspicion(m, reason, seen, top, detail))
        except BaseException as error:
            _fail(m, error)


def suspicion(m, reason, seen, top, detail):
    frames = []
    while top:
        frames.append(_state(m, top))
        top = top.parent
    return model.Suspicion(
        reason=model.Reason(reason),
        pc=seen.operation.pc if seen.operation else 0,
        step=seen.step,
        thread=seen.thread,
        frames=frames,
        library=seen.library.index if seen.library else None,
        access=model.Access(**cython.cast(dict, seen.access)),
        referent=_referent(m, cython.address(seen.pointer)),
        writer=writer_of(m, seen.writer),
        detail=detail,
    )


def writer_of(m, writer):
    if not writer:
        return None
    if writer & k.BY_LIBRARY:
        return model.Writer(0, writer ^ k.BY_LIBRARY, -1)
    address: uintptr_t = cython.cast(object, m.host).operations[writer - 1]
    operation = cython.cast(cython.pointer[Operation], address)
    if not operation.variable:
        return model.Writer(operation.pc, -1, -1)
    return model.Writer(operation.pc, operation.owner.index, operation.variable.number)


def _state(m, frame):
    saved = []
    slot: uint32_t
    for slot in range(m.slots):
        if frame.saved_at[slot]:
            saved.append((m.register_of[slot], frame.saved_at[slot]))
    if frame.saved_at[k.CFA_SLOT]:
        saved.append((k.RCX if m.word == 4 else 10, frame.saved_at[k.CFA_SLOT]))
    pc = frame.operation.pc if frame.operation else 0
    places = frame.cfa, frame.sp, frame.bp, frame.fp, pc
    kept = tuple(saved), frame.saved_at[k.CANARY_SLOT]
    return model.FrameState(frame.function.index, *places, frame.via, frame.birth, *kept)


def _referent(m, pointer):
    if pointer.kind < k.LOOSE:
        return None
    return model.Referent(
        pointer.function.index,
        _state(m, pointer.frame) if pointer.frame.id == pointer.id else None,
        pointer.variable.number if pointer.variable else -1,
        pointer.start,
        pointer.end if pointer.kind == k.OBJECT else 0,
    )


def _fail(m, error):
    m.failed = True
    cython.cast(object, m.host).failure = error
