# cython: boundscheck=False, wraparound=False
"""The machine's questions to Python, each asked once. The C signatures are in _callbacks.pxd.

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
    Occurrence,
    Operation,
    Variable,
    Watches,
)

from tracer.analysis.check import model


def allocate(m, size):
    """Zeroed memory, or NULL."""
    block: cython.p_void = calloc(1, size)
    if not block:
        with cython.gil:
            _fail(m, MemoryError())
    return block


def watches_of(m, frame):
    if not frame.watches:
        frame.watches = cython.cast(cython.pointer[Watches], allocate(m, cython.sizeof(Watches)))
    return frame.watches


def function_of(m, index):
    if index < m.function_room and m.functions[index]:
        return m.functions[index]
    with cython.gil:
        try:
            traits, variables = cython.cast(object, m.check).describe_function(index)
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
            check = cython.cast(object, m.check)
            check.operations.append(cython.cast(uintptr_t, operation))
            operation.form, operation.meaning = check.describe_instruction(pc, m.top.function.index)
        except BaseException as error:
            _fail(m, error)
            return cython.NULL
    return operation


def learn_modes(m, site, callee, format):
    """Fill in what a library function does with its arguments, given its format string if any."""
    site.callee, site.format = callee, format
    with cython.gil:
        try:
            modes: bytes = cython.cast(object, m.check).describe_arguments(callee.index, format)
            strncpy(site.modes, modes, k.ARGUMENTS)
            site.format_at = modes.find(b"f")
        except BaseException as error:
            _fail(m, error)


def text_end(m, pointer, offset):
    """Where the character array at an offset in a struct variable ends."""
    with cython.gil:
        try:
            check = cython.cast(object, m.check)
            return check.text_end(pointer.function.index, pointer.variable.number, offset)
        except BaseException as error:
            _fail(m, error)
            return 0


def close_frame(m, frame, returns):
    """An overrun of this frame is now as complete as it will be."""
    with cython.gil:
        try:
            cython.cast(object, m.check).close_frame(frame.id, returns)
        except BaseException as error:
            _fail(m, error)


def occurrence_of(m, pointer):
    """The access that is being made, as the innermost user frame's."""
    seen = cython.declare(Occurrence)
    memset(cython.address(seen), 0, cython.sizeof(Occurrence))
    frame: cython.pointer[Frame] = m.top.user
    seen.step, seen.thread, seen.access = m.step, m.thread, m.access
    if frame:
        seen.frame, seen.id = frame, frame.id
        seen.operation, seen.library = frame.operation, frame.library
    if pointer:
        seen.pointer = pointer[0]
    return seen


def report_now(m, reason, pointer, detail):
    seen: Occurrence = occurrence_of(m, pointer)
    report(m, reason, cython.address(seen), detail)


def report(m, reason, seen, detail):
    """Count a bug, and pass on the first at each instruction."""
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
    if seen.access.writes and seen.pointer.kind >= k.LOOSE:
        seen.pointer.frame.overrun |= seen.pointer.frame.id == seen.pointer.id
    top: cython.pointer[Frame] = m.top
    if seen.frame != frame and seen.frame.id == seen.id:
        top = seen.frame
    with cython.gil:
        try:
            cython.cast(object, m.check).consider(bug_of(m, reason, seen, top, detail))
        except BaseException as error:
            _fail(m, error)


def bug_of(m, reason, seen, top, detail):
    frames = []
    while top:
        frames.append(_state(m, top))
        top = top.parent
    return model.Bug(
        reason=model.Reason(reason),
        pc=seen.operation.pc if seen.operation else 0,
        step=seen.step,
        thread=seen.thread,
        frames=frames,
        library=_function(m, seen.library) if seen.library else None,
        access=model.Access(**cython.cast(dict, seen.access)),
        referent=_referent(m, cython.address(seen.pointer)),
        writer=writer_of(m, seen.writer),
        detail=detail,
        other_pc=seen.other.pc if seen.other else 0,
    )


def writer_of(m, writer):
    if not writer:
        return None
    check = cython.cast(object, m.check)
    if writer & k.BY_LIBRARY:
        return model.Writer(0, check.program.functions[writer ^ k.BY_LIBRARY], None)
    address: uintptr_t = check.operations[writer - 1]
    operation = cython.cast(cython.pointer[Operation], address)
    if not operation.variable:
        return model.Writer(operation.pc, None, None)
    local = check.facts_at(operation.owner.index).locals[operation.variable.number]
    return model.Writer(operation.pc, _function(m, operation.owner), local.variable)


def _function(m, function):
    return cython.cast(object, m.check).program.functions[function.index]


def _state(m, frame):
    saved = {}
    slot: uint32_t
    for slot in range(cython.cast(uint32_t, k.CANARY_SLOT)):
        if frame.saved_at[slot]:
            register = frame.cfa_register if slot == k.CFA_SLOT else m.register_of[slot]
            saved[frame.saved_at[slot]] = register
    pc = frame.operation.pc if frame.operation else 0
    places = frame.cfa, frame.sp, frame.fp, pc
    identity = frame.id, frame.slot, frame.via, frame.birth
    return model.FrameState(_function(m, frame.function), *identity, *places, saved)


def _referent(m, pointer):
    if pointer.kind < k.LOOSE:
        return None
    frame = _state(m, pointer.frame) if pointer.frame.id == pointer.id else None
    variable, base = None, pointer.start
    if pointer.variable:
        facts = cython.cast(object, m.check).facts_at(pointer.function.index)
        local = facts.locals[pointer.variable.number]
        variable = local.variable
        base = facts.model.actual(local.offset, frame.cfa) if frame else base
    end = pointer.end if pointer.kind == k.OBJECT else 0
    return model.Referent(_function(m, pointer.function), frame, variable, base, pointer.start, end)


def _fail(m, error):
    m.failed = True
    cython.cast(object, m.check).failure = error
