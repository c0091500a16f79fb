# cython: boundscheck=False, wraparound=False
"""Gives rows their payloads, and hands full buffers on. The C signatures are in _log.pxd."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.record._model import LEAVE, RSP, Columns, Log, Machine, lowest_bit

FIRST_XMM_SLOT = cython.declare(cython.int, 16)
FIRST_X87_SLOT = cython.declare(cython.int, 32)


def column_bounds():
    at = cython.cast(cython.pointer[Columns], cython.NULL)
    return [
        *(_number(at.kind), _number(at.flag), _number(at.size), _number(at.thread)),
        *(_number(at.step), _number(at.frame), _number(at.pc), _number(at.addr)),
        *(_number(at.value), _number(at.old), _number(at.offsets), _number(at.payloads)),
        cython.sizeof(Columns),
    ]


@cython.cfunc
def _number(address: cython.p_void) -> uintptr_t:
    return cython.cast(uintptr_t, address)


def attach(log, data, size):
    """Give the last row a payload, of at most PAYLOAD_BYTES."""
    memcpy(log.columns.payloads + log.payload_size, data, size)
    log.payload_size += size
    log.columns.offsets[log.rows] = log.payload_size


def attach_registers(log, kind):
    """Give the last row the registers that changed, of those that matter at its kind of event."""
    machine: cython.pointer[Machine] = cython.address(log.machine)
    changed: uint64_t = _take_general(log)
    slot: cython.int
    # xmm0-7 carry arguments; xmm0-1 and st0-1 carry results (AMD64 ABI 3.2.3).
    for slot in range(2 if kind == LEAVE else 8):
        held: cython.pointer[uint64_t] = machine.xmm + 8 * slot
        first: cython.int = FIRST_XMM_SLOT + 2 * slot
        if held[0] ^ log.reported[first] | held[1] ^ log.reported[first + 1]:
            changed |= _take(log, first, held[0]) | _take(log, first + 1, held[1])
    if kind == LEAVE and not machine.x87_empty[machine.x87_top[0] & 7]:
        for slot in range(4):
            half: uint64_t = machine.x87[((machine.x87_top[0] + (slot >> 1)) & 7) * 2 + (slot & 1)]
            changed |= _take(log, FIRST_X87_SLOT + slot, half & 0xFFFF if slot & 1 else half)
    _pack(log, changed)


def attach_general(log):
    """Likewise, for the general registers alone."""
    _pack(log, _take_general(log))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _take_general(log: cython.pointer[Log]) -> uint64_t:
    """Which register changes is hard to predict, so the comparisons make no branches."""
    registers: cython.pointer[uint64_t] = log.machine.registers
    mask: uint64_t = log.machine.mask
    changed: uint64_t = _differing(registers, log.reported, mask, 0)
    changed |= _differing(registers, log.reported, mask, 4) & ~(1 << RSP)
    if log.machine.word == 8:
        changed |= _differing(registers, log.reported, mask, 8)
        changed |= _differing(registers, log.reported, mask, 12)
    rest: uint64_t = changed
    while rest:
        log.reported[lowest_bit(rest)] = registers[lowest_bit(rest)] & mask
        rest &= rest - 1
    return changed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _differing(
    new: cython.pointer[uint64_t], old: cython.pointer[uint64_t], mask: uint64_t, first: cython.int
) -> uint64_t:
    """A bit for each of four slots."""
    bits: uint64_t = new[first + 3] & mask != old[first + 3]
    bits = 2 * bits + (new[first + 2] & mask != old[first + 2])
    bits = 2 * bits + (new[first + 1] & mask != old[first + 1])
    return 2 * bits + (new[first] & mask != old[first]) << first


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _take(log: cython.pointer[Log], slot: cython.int, value: uint64_t) -> uint64_t:
    differs: uint64_t = value != log.reported[slot]
    log.reported[slot] = value
    return differs << slot


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pack(log: cython.pointer[Log], changed: uint64_t) -> cython.void:
    """The mask of some slots, and then their values."""
    if not changed:
        return
    payloads: cython.pointer[uint8_t] = log.columns.payloads
    size: cython.size_t = log.payload_size + 8
    memcpy(payloads + size - 8, cython.address(changed), 8)
    while changed:
        memcpy(payloads + size, log.reported + lowest_bit(changed), 8)
        size, changed = size + 8, changed & changed - 1
    log.payload_size = log.columns.offsets[log.rows] = size


def flush(log):
    """Hand the rows on. The host answers with the address of the next buffer."""
    address: uintptr_t = ask(log, b"on_batch", log.rows, log.payload_size)
    if address:
        log.columns = cython.cast(cython.pointer[Columns], address)
    log.rows = log.payload_size = 0


def ask(log, question, first, second):
    """Call a method of the host. An exception cannot cross Unicorn, so it is kept and 0 results."""
    with cython.gil:
        host = cython.cast(object, log.host)
        try:
            return getattr(host, question.decode("ascii"))(first, second) or 0
        except BaseException as error:
            log.failed, log.alarm = True, 0
            host.failure = host.failure or error
            return 0
