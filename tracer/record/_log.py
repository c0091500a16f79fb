# cython: boundscheck=False, wraparound=False
"""Gives rows their payloads, and hands full buffers on. The C signatures are in _log.pxd."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.record._model import LEAVE, RSP, Columns, Log, Machine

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
    packed = cython.declare(uint64_t[38])
    count: cython.int = 1
    slot: cython.int
    packed[0] = 0
    registers: cython.pointer[uint64_t] = machine.registers
    mask: uint64_t = machine.mask
    for slot in range(8):
        if slot != RSP:
            count = _pack(log, packed, count, slot, registers[slot] & mask)
    if machine.word == 8:
        for slot in range(8, 16):
            count = _pack(log, packed, count, slot, registers[slot])
    # xmm0-7 carry arguments; xmm0-1 and st0-1 carry results (AMD64 ABI 3.2.3).
    vectors: cython.int = 2 if kind == LEAVE else 8
    for slot in range(vectors):
        held: cython.pointer[uint64_t] = machine.xmm + 8 * slot
        first: cython.int = FIRST_XMM_SLOT + 2 * slot
        if held[0] ^ log.reported[first] | held[1] ^ log.reported[first + 1]:
            count = _pack(log, packed, count, first, held[0])
            count = _pack(log, packed, count, first + 1, held[1])
    if kind == LEAVE and not machine.x87_empty[machine.x87_top[0] & 7]:
        for slot in range(4):
            half: uint64_t = machine.x87[((machine.x87_top[0] + (slot >> 1)) & 7) * 2 + (slot & 1)]
            half = half & 0xFFFF if slot & 1 else half
            count = _pack(log, packed, count, FIRST_X87_SLOT + slot, half)
    if count > 1:
        attach(log, cython.cast(cython.pointer[uint8_t], packed), 8 * count)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pack(
    log: cython.pointer[Log],
    packed: cython.pointer[uint64_t],
    count: cython.int,
    slot: cython.int,
    value: uint64_t,
) -> cython.int:
    if value == log.reported[slot]:
        return count
    log.reported[slot] = value
    packed[0] |= cython.cast(uint64_t, 1) << slot
    packed[count] = value
    return count + 1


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
