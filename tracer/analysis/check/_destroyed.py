# cython: boundscheck=False, wraparound=False
"""What a call need not preserve: the red zone, and the caller-saved registers.

Losing a value is no bug until it is used. The types are in _destroyed.pxd.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._callbacks import occurrence_of, report, watches_of
from cython.cimports.tracer.analysis.check._memory import byte_at, cells_at
from cython.cimports.tracer.analysis.check._model import (
    Access,
    Exposed,
    Frame,
    Loss,
    Occurrence,
    Variable,
)
from cython.cimports.tracer.analysis.check._pointers import named_variable, point_at


def expose_red_zone(m):
    """A frame that has stored below its stack pointer is about to push or call."""
    frame: cython.pointer[Frame] = m.top
    calls: cython.bint = m.operation.form.action == k.CALL
    low: uint64_t = max(frame.sp - (m.red_zone if calls else m.word), frame.cfa - frame.red_depth)
    high: uint64_t = min(frame.red_end, frame.sp + (m.red_zone if calls else 0))
    address: uint64_t
    for address in range(low, high):
        known: cython.pointer[Exposed] = _exposed(m, address)
        byte: uint8_t = byte_at(m, address)
        if address >= frame.sp:
            # It is part of the frame by now, so the callee may have been given it to fill.
            if known:
                known.frame = 0
        elif known.value == byte if known else cells_at(m, address).stamp >= frame.birth:
            m.exposed[address % k.EXPOSED] = Exposed(frame.id, address, m.step, m.operation, byte)
            frame.exposes = True


def renew_red_zone(m):
    """What the frame stores itself replaces what it had there."""
    address: uint64_t
    for address in range(m.access.address, m.access.address + m.access.size):
        known: cython.pointer[Exposed] = _exposed(m, address)
        if known:
            known.frame = 0


def check_red_zone(m):
    """The frame reads through its operand. Above the stack pointer it may mean what it pushed."""
    variable: cython.pointer[Variable] = named_variable(m) if m.direct else cython.NULL
    if m.access.address >= m.top.sp and not (variable and m.operation.form.base == m.fp):
        return
    changed: cython.pointer[Exposed] = cython.NULL
    lost: uint64_t = 0
    byte: uint32_t
    for byte in range(m.access.size):
        known: cython.pointer[Exposed] = _exposed(m, m.access.address + byte)
        held: uint8_t = m.access.old >> 8 * byte & 255
        if known and known.value != held:
            changed, held = known, known.value
        lost |= cython.cast(uint64_t, held) << 8 * byte
    if changed:
        seen: Occurrence = occurrence_of(m, cython.NULL)
        seen.operation, seen.step, seen.other = changed.operation, changed.step, m.operation
        seen.access.old, seen.access.writes = lost, True
        if variable:
            point_at(cython.address(seen.pointer), m.top, variable)
        report(m, k.RED_ZONE, cython.address(seen), 0)


def _exposed(m, address):
    entry: cython.pointer[Exposed] = cython.address(m.exposed[address % k.EXPOSED])
    return entry if entry.frame == m.top.id and entry.address == address else cython.NULL


def note_registers(m):
    """Assembly is about to call."""
    if watches_of(m, m.top):
        memcpy(m.top.watches.registers, m.registers, cython.sizeof(m.top.watches.registers))
        m.top.watches.stale = m.stale


def compare_registers(m, caller, callee):
    """A function that follows the convention has returned to assembly."""
    m.stale = 0
    place: uint32_t
    for place in range(cython.cast(uint32_t, k.VECTORS)):
        bit: uint32_t = 1 << place
        before: uint64_t = caller.watches.registers[place]
        if caller.watches.stale & bit and m.losses[place].frame == caller.id:
            m.stale |= bit
        elif caller.assigned & m.caller_saved & bit and m.registers[place] != before:
            m.losses[place] = Loss(caller.id, caller.operation, callee, before)
            m.stale |= bit


def use_register(m, place):
    """The program depends on a stale register."""
    loss: cython.pointer[Loss] = cython.address(m.losses[place])
    seen: Occurrence = occurrence_of(m, cython.NULL)
    seen.access = Access(0, loss.value, m.registers[place], m.word, True)
    seen.other, seen.writer = loss.call, k.BY_LIBRARY | loss.callee.index
    m.stale &= ~(1 << place)
    report(m, k.STALE_REGISTER, cython.address(seen), place)
