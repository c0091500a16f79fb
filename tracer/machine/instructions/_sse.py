# cython: boundscheck=False, wraparound=False
"""Carries an SSE helper's operands to the host's instruction, and its results back."""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.machine.instructions import _model as m
from cython.cimports.tracer.machine.instructions._model import Core, Helper, Vector

Words = cython.typedef(cython.pointer[uint64_t])


def runner():
    return cython.cast(uintptr_t, _run)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run(
    core: cython.pointer[Core],
    target: Words,
    source: Words,
    immediate: uint32_t,
    helper: cython.pointer[Helper],
    caller: uintptr_t,
) -> uint64_t:
    fpu = m.fpu_of(core, helper)
    if helper.outputs[0] == m.CONTROL:
        if cython.cast(uint32_t, cython.cast(uintptr_t, target)) >> 16:
            helper.unicorn.raise_exception(core, m.GENERAL_PROTECTION, caller)
        fpu.mxcsr = cython.cast(uintptr_t, target)
        return 0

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
    host: uint32_t = _enter(fpu.mxcsr)
    first = code(first, second, rax, cython.address(results), rdx)
    raised: uint32_t = _leave(host)
    fpu.mxcsr |= raised
    if raised & ~(fpu.mxcsr >> 7):
        helper.unicorn.raise_exception(core, m.SIMD_ERROR, caller)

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
def _enter(guest: uint32_t) -> uint32_t:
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
def _leave(host: uint32_t) -> uint32_t:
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
