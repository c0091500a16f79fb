# cython: boundscheck=False, wraparound=False
"""Carries an x87 helper's operands to the host's instruction, and its results back."""

import cython
from cython.cimports.libc.stdint import uint16_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.tracer.machine.instructions import _model as m
from cython.cimports.tracer.machine.instructions._model import Call, Core, Extended, Fpu, Helper

_INDEFINITE = cython.declare(Extended, Extended(0xC000000000000000, 0xFFFF))
_QUIET = cython.declare(uint64_t, 0x4000000000000000)


def runner():
    return cython.cast(uintptr_t, _run)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run(
    core: cython.pointer[Core],
    argument: uint64_t,
    is_wide: cython.int,
    _: uint64_t,
    helper: cython.pointer[Helper],
    caller: uintptr_t,
) -> uint64_t:
    fpu = m.fpu_of(core, helper)
    call: Call = Call(core, fpu, helper.unicorn, argument, caller)
    if helper.outputs[0] == m.ENVIRONMENT:
        _store_environment(call, is_wide)
        return 0
    if _note_pending(fpu):
        helper.unicorn.raise_exception(core, m.X87_ERROR, caller)

    operands = cython.declare(m.Operands)
    values: cython.pointer[Extended] = operands.values
    fault: uint16_t = fpu.carried & m.STACK_FAULT | _fetch(call, helper.inputs[0], values)
    fault |= _fetch(call, helper.inputs[1], values + 1)
    pushes: cython.bint = helper.outputs[0] in (m.PUSHED, m.RESERVED)
    if (pushes or helper.outputs[1] == m.PUSHED) and not (fault or fpu.empty[(fpu.top - 1) & 7]):
        fault = m.STACK_FAULT | m.C1
    before: uint16_t = fpu.status
    _compute(fpu, helper, cython.address(operands), fault)
    if _note_pending(fpu):
        _abandon_if_unfinished(call, helper, before, operands.flags)

    if helper.outputs[1] == m.PUSHED and helper.conditions & fpu.status & m.C2:
        return 0  # The angle is out of range, and stays where it is.
    computes: cython.bint = helper.code != cython.NULL and _has_register_result(helper)
    if fpu.overflowed or (fault and (pushes or computes)):
        values[0] = values[1] = _INDEFINITE
    fpu.reserved = helper.outputs[0] == m.RESERVED
    fpu.overflowed = fault and fpu.reserved
    _deliver(call, helper.outputs[0], values)
    _deliver(call, helper.outputs[1], values + 1)
    if helper.outputs[1] == m.FLAGS:
        core.flags = operands.flags & m.ARITHMETIC_FLAGS
    if helper.pops:
        fpu.empty[fpu.top], fpu.top = True, (fpu.top + 1) & 7
    if helper.outputs[0] == m.CONTROL:
        _note_pending(fpu)
    return values[0].significand


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _note_pending(fpu: cython.pointer[Fpu]) -> cython.bint:
    """Whether an unmasked exception waits. It traps at the next x87 instruction, not its own."""
    if not fpu.status & ~fpu.control & m.EXCEPTIONS:
        return False
    fpu.status |= m.PENDING
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _abandon_if_unfinished(
    call: Call, helper: cython.pointer[Helper], before: uint16_t, flags: uint64_t
) -> cython.void:
    """Most unmasked exceptions leave no result, and pop nothing (Intel SDM vol. 1, 8.5)."""
    fpu = call.fpu
    raised: uint16_t = fpu.status & ~fpu.control
    if raised & m.EXCEPTIONS == m.DENORMAL and helper.outputs[0] == m.PUSHED:
        return
    if raised & m.BEFORE_COMPUTING:
        kept: uint16_t = m.BEFORE_COMPUTING | m.STACK_FAULT | m.PENDING
        kept |= m.C1 if fpu.status & ~before & m.STACK_FAULT == m.STACK_FAULT else 0
        if not _has_register_result(helper):
            kept |= helper.conditions & ~m.C1
        fpu.status = before & ~helper.conditions | fpu.status & kept
    elif not (raised & (m.OVERFLOW | m.UNDERFLOW) and helper.outputs[0] == m.INTEGER):
        return
    if fpu.reserved:
        fpu.empty[fpu.top], fpu.top = True, (fpu.top + 1) & 7
    # `fcomi` still sets the flags, which special.py takes from here.
    fpu.reserved, fpu.ft0.significand = False, flags
    call.unicorn.raise_exception(call.core, m.X87_ABANDONED, call.caller)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute(
    fpu: cython.pointer[Fpu],
    helper: cython.pointer[Helper],
    operands: cython.pointer[m.Operands],
    fault: uint16_t,
) -> cython.void:
    """Run the host's instruction, and bring the guest's status word up to date."""
    # These two are left as they are: unmasked, they scale the result.
    operands.control = fpu.control | m.EXCEPTIONS & ~(m.OVERFLOW | m.UNDERFLOW)
    # Clearing the host's flags is slow, so those that the guest has anyway may stay.
    unseen: uint16_t = ~(fpu.status & fpu.control & m.EXCEPTIONS) | m.INVALID
    denormal: cython.bint = fpu.carried & m.DENORMAL and not _is_nan(operands.values[0])
    if denormal:
        unseen |= m.ZERO_DIVIDE
    if helper.outputs[0] == m.FT0:
        unseen |= m.DENORMAL
    operands.status, operands.unseen, fpu.carried = 0, unseen, 0
    if helper.code:
        cython.cast(m.X87Code, helper.code)(operands)
    status: uint16_t = operands.status
    if helper.outputs[0] == m.FT0:
        # The operation that follows decides what is flagged, so it must see a signalling NaN.
        fpu.carried = fault | status & m.DENORMAL
        if status & m.INVALID:
            operands.values[0].significand &= ~_QUIET
        return
    if denormal and not status & (m.INVALID | m.ZERO_DIVIDE):
        status |= m.DENORMAL
    conditions: uint16_t = helper.conditions
    if _has_register_result(helper) and (fault or operands.values[0].exponent | 0x8000 == 0xFFFF):
        # Without a number there is no quotient, and the host's codes are left from earlier.
        conditions &= m.C1 | m.C2
    if fault:
        status = fault | (0 if _has_register_result(helper) else status & conditions & ~m.C1)
    elif helper.inputs[0] == m.EXAMINED and fpu.empty[fpu.top]:
        status = status & m.C1 | m.EMPTY
    fpu.status = fpu.status & ~conditions | status & (conditions | m.EXCEPTIONS | m.STACK_FAULT)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fetch(call: Call, place: cython.int, value: cython.pointer[Extended]) -> uint16_t:
    """Read an operand. An empty register gives a NaN, and the status bits of a stack fault."""
    fpu = call.fpu
    if m.ST0 <= place <= m.STN:
        index: cython.int = _index(call, place)
        _copy(value, cython.address(_INDEFINITE) if fpu.empty[index] else fpu.stack + index)
        return m.STACK_FAULT if fpu.empty[index] else 0
    if place == m.FT0:
        _copy(value, cython.address(fpu.ft0))
    elif place == m.EXAMINED:
        _copy(value, fpu.stack + fpu.top)
    elif place == m.INTEGER:
        value.significand = call.argument
    elif place == m.MEMORY:
        value.significand = call.unicorn.load8(call.core, call.argument, call.caller)
        value.exponent = call.unicorn.load2(call.core, call.argument + 8, call.caller)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _deliver(call: Call, place: cython.int, value: cython.pointer[Extended]) -> cython.void:
    fpu = call.fpu
    if place in (m.PUSHED, m.RESERVED):
        fpu.top = (fpu.top - 1) & 7
    if m.ST0 <= place <= m.PUSHED:
        index: cython.int = _index(call, place)
        _copy(fpu.stack + index, value)
        fpu.empty[index] = False
    elif place == m.FT0:
        _copy(cython.address(fpu.ft0), value)
    elif place == m.CONTROL:
        fpu.control = value.significand & m.CONTROL_BITS | m.CONTROL_ONES
    elif place == m.MEMORY:
        call.unicorn.store8(call.core, call.argument, value.significand, call.caller)
        call.unicorn.store2(call.core, call.argument + 8, value.exponent, call.caller)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _store_environment(call: Call, is_wide: cython.bint) -> cython.void:
    """`fnstenv` (Intel SDM vol. 1, figure 8-9). glibc relies on it to mask all exceptions."""
    fpu = call.fpu
    reserved: uint32_t = 0xFFFF0000
    fields = cython.declare(uint32_t[7])
    fields[0], fields[1] = reserved | fpu.control, reserved | fpu.status | fpu.top << 11
    fields[2], fields[3] = reserved, fpu.last_address
    fields[4], fields[5], fields[6] = 0, fpu.last_operand, reserved
    number: cython.int
    for number in range(8):
        fields[2] |= (3 if fpu.empty[number] else _tag(fpu.stack[number])) << 2 * number
    store: m.Store = call.unicorn.store4 if is_wide else call.unicorn.store2
    for number in range(7):
        store(call.core, call.argument + (number << (1 + is_wide)), fields[number], call.caller)
    fpu.control |= m.EXCEPTIONS
    fpu.status &= ~m.PENDING


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _tag(value: Extended) -> cython.int:
    """0 for a normal number, 1 for zero, and 2 for anything else."""
    exponent: cython.int = value.exponent & 0x7FFF
    if 0 < exponent < 0x7FFF and value.significand >> 63:
        return 0
    return 2 if exponent or value.significand else 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_nan(value: Extended) -> cython.bint:
    return value.exponent | 0x8000 == 0xFFFF and value.significand << 1 != 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _has_register_result(helper: cython.pointer[Helper]) -> cython.bint:
    return m.ST0 <= helper.outputs[0] <= m.PUSHED


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _index(call: Call, place: cython.int) -> cython.int:
    depth: uint64_t = call.argument if place == m.STN else 1 if place == m.ST1 else 0
    return (call.fpu.top + depth) & 7


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(target: cython.pointer[Extended], source: cython.pointer[Extended]) -> cython.void:
    """In the pieces that the host's x87 stores and loads, which spares it a stall."""
    target.significand, target.exponent = source.significand, source.exponent
