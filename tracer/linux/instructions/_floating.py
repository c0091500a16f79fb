# cython: boundscheck=False, wraparound=False
"""Carries a floating-point helper's operands to the host's instruction, and its results back.

Translated code calls a runner with the helper's own four arguments, then its `Helper` and the
return address. The host runs with every exception masked; the guest's traps are raised from here.
"""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint16_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.linux.instructions import _model as m
from cython.cimports.tracer.linux.instructions._model import Core, Extended, Fpu, Helper, Vector

Words = cython.typedef(cython.pointer[uint64_t])

_unicorn = cython.declare(m.Unicorn)
_INDEFINITE = cython.declare(Extended, Extended(0xC000000000000000, 0xFFFF))


def connect(fpu_offset, function_named):
    _unicorn.fpu_offset = fpu_offset
    _unicorn.raise_exception = cython.cast(m.Raise, _at(function_named("raise_exception_ra")))
    _unicorn.load8 = cython.cast(m.Load, _at(function_named("cpu_ldq_data_ra")))
    _unicorn.load2 = cython.cast(m.Load, _at(function_named("cpu_lduw_data_ra")))
    _unicorn.store8 = cython.cast(m.Store, _at(function_named("cpu_stq_data_ra")))
    _unicorn.store2 = cython.cast(m.Store, _at(function_named("cpu_stw_data_ra")))
    return cython.cast(uintptr_t, _run_x87), cython.cast(uintptr_t, _run_sse)


@cython.cfunc
def _at(address: uintptr_t) -> cython.p_void:
    return cython.cast(cython.p_void, address)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fpu(core: cython.pointer[Core]) -> cython.pointer[Fpu]:
    return cython.cast(cython.pointer[Fpu], cython.cast(cython.p_char, core) + _unicorn.fpu_offset)


# SSE


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_sse(
    core: cython.pointer[Core],
    target: Words,
    source: Words,
    immediate: uint32_t,
    helper: cython.pointer[Helper],
    caller: uintptr_t,
) -> uint64_t:
    fpu = _fpu(core)
    rax: int64_t = cython.cast(int64_t, source)
    rdx: int64_t = 0
    first: Vector = m.join(target[1], target[0])
    second: Vector = first
    if helper.inputs[0] == m.XMM:
        second = m.join(source[1], source[0])
    elif helper.inputs[0] == m.HALF:
        second = m.join(0, source[0])
    if helper.inputs[1] == m.LENGTHS:
        rax, rdx = _length(core.registers[0], immediate), _length(core.registers[2], immediate)

    results = cython.declare(m.Results)
    code = cython.cast(m.SseCode, helper.code + helper.stride * (immediate & 0xFF))
    host: uint32_t = _enter_sse(fpu.mxcsr)
    first = code(first, second, rax, cython.address(results), rdx)
    raised: uint32_t = _leave_sse(host)
    fpu.mxcsr |= raised
    if raised & ~(fpu.mxcsr >> 7):
        _unicorn.raise_exception(core, m.SIMD_ERROR, caller)

    if helper.outputs[0] == m.XMM:
        memcpy(target, cython.address(first), 16)
    elif helper.outputs[0] == m.HALF:
        memcpy(target, cython.address(first), 8)
    elif helper.outputs[0] == m.XMM0:
        memcpy(fpu.xmm0, cython.address(first), 16)
    elif helper.outputs[0] == m.ECX:
        core.registers[1] = results.rcx
    if helper.outputs[1] == m.FLAGS:
        core.flags = results.flags & m.ARITHMETIC_FLAGS
    return results.rcx


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _enter_sse(guest: uint32_t) -> uint32_t:
    """Take on the guest's modes, and give the host's. Loading MXCSR is slow, and seldom needed."""
    host: uint32_t = m.get_mxcsr()
    traps: uint32_t = ~guest >> 7 & m.EXCEPTIONS
    wanted: uint32_t = (guest | m.EXCEPTIONS << 7) & ~traps & 0xFFFF
    if traps & m.UNDERFLOW:
        # A tiny result traps even if it is exact, and only this mode flags those.
        wanted |= m.FLUSH_TO_ZERO
    if wanted != host:
        m.set_mxcsr(wanted)
    return host


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _leave_sse(host: uint32_t) -> uint32_t:
    """Go back to the host's modes, and give the exception flags, which the ABI lets us leave."""
    now: uint32_t = m.get_mxcsr()
    if (now ^ host) & ~m.EXCEPTIONS:
        m.set_mxcsr(host & ~m.EXCEPTIONS | now & m.EXCEPTIONS)
    return now & m.EXCEPTIONS


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _length(register: int64_t, immediate: uint32_t) -> int64_t:
    """A length for `pcmpestri`. Unicorn passes on a REX.W prefix above the immediate byte."""
    return max(-16, min(16, register if immediate >> 8 else cython.cast(int32_t, register)))


# x87


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_x87(
    core: cython.pointer[Core],
    argument: uint64_t,
    _: uint64_t,
    __: uint64_t,
    helper: cython.pointer[Helper],
    caller: uintptr_t,
) -> uint64_t:
    fpu = _fpu(core)
    operands = cython.declare(m.Operands)
    values: cython.pointer[Extended] = operands.values
    was_empty: cython.bint = False
    number: cython.int
    for number in range(2):
        was_empty |= _fetch(core, helper.inputs[number], argument, values + number, caller)

    operands.control, operands.status = fpu.control | m.EXCEPTIONS, 0
    if helper.code:
        cython.cast(m.X87Code, helper.code)(cython.address(operands))
    if was_empty:
        operands.status = operands.status & ~m.C1 | m.STACK_FAULT
    if helper.inputs[0] == m.EXAMINED and fpu.empty[fpu.top]:
        operands.status = operands.status & m.C1 | m.EMPTY
    kept: uint16_t = helper.conditions | m.EXCEPTIONS | m.STACK_FAULT
    fpu.status = fpu.status & ~helper.conditions | operands.status & kept
    _trap_if_unmasked(core, caller)

    if helper.conditions & operands.status & m.C2 and helper.outputs[1] == m.PUSHED:
        return 0  # The angle is out of range, and stays where it is.
    for number in range(2):
        if was_empty and helper.code and m.ST0 <= helper.outputs[number] <= m.PUSHED:
            values[number] = _INDEFINITE
        _deliver(core, helper.outputs[number], argument, values + number, caller)
    if helper.outputs[1] == m.FLAGS:
        core.flags = operands.flags & m.ARITHMETIC_FLAGS
    if helper.pops:
        fpu.empty[fpu.top], fpu.top = True, (fpu.top + 1) & 7
    return values[0].significand


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fetch(
    core: cython.pointer[Core],
    place: cython.int,
    argument: uint64_t,
    value: cython.pointer[Extended],
    caller: uintptr_t,
) -> cython.bint:
    """Read an operand, and tell whether it is an empty register."""
    fpu = _fpu(core)
    if m.ST0 <= place <= m.STN:
        index: cython.int = _index(fpu, place, argument)
        _copy(value, cython.address(_INDEFINITE) if fpu.empty[index] else fpu.stack + index)
        return fpu.empty[index]
    if place == m.FT0:
        _copy(value, cython.address(fpu.ft0))
    elif place == m.EXAMINED:
        _copy(value, fpu.stack + fpu.top)
    elif place == m.INTEGER:
        value.significand = argument
    elif place == m.MEMORY:
        value.significand = _unicorn.load8(core, argument, caller)
        value.exponent = _unicorn.load2(core, argument + 8, caller)
    return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _deliver(
    core: cython.pointer[Core],
    place: cython.int,
    argument: uint64_t,
    value: cython.pointer[Extended],
    caller: uintptr_t,
) -> cython.void:
    fpu = _fpu(core)
    if place in (m.PUSHED, m.RESERVED):
        fpu.overflowed = not fpu.empty[(fpu.top - 1) & 7]
        if fpu.overflowed:
            fpu.status |= m.STACK_FAULT | m.C1
            _trap_if_unmasked(core, caller)
        fpu.top = (fpu.top - 1) & 7
    if m.ST0 <= place <= m.PUSHED:
        index: cython.int = _index(fpu, place, argument)
        _copy(fpu.stack + index, cython.address(_INDEFINITE) if fpu.overflowed else value)
        fpu.empty[index] = fpu.overflowed = False
    elif place == m.FT0:
        _copy(cython.address(fpu.ft0), value)
    elif place == m.MEMORY:
        _unicorn.store8(core, argument, value.significand, caller)
        _unicorn.store2(core, argument + 8, value.exponent, caller)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _trap_if_unmasked(core: cython.pointer[Core], caller: uintptr_t) -> cython.void:
    fpu = _fpu(core)
    if fpu.status & ~fpu.control & m.EXCEPTIONS:
        fpu.status |= m.PENDING
        _unicorn.raise_exception(core, m.X87_ERROR, caller)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _index(fpu: cython.pointer[Fpu], place: cython.int, argument: uint64_t) -> cython.int:
    depth: uint64_t = argument if place == m.STN else 1 if place == m.ST1 else 0
    return (fpu.top + depth) & 7


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(target: cython.pointer[Extended], source: cython.pointer[Extended]) -> cython.void:
    """In the pieces that the host's x87 stores and loads, which spares it a stall."""
    target.significand, target.exponent = source.significand, source.exponent
