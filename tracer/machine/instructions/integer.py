"""The integer instructions that are run in Python."""

from collections.abc import Callable
from mmap import PROT_READ, PROT_WRITE
from zlib import crc32

from tracer.machine.cpu import Cpu
from tracer.machine.instructions.operands import Operands
from tracer.machine.memory import BadAddress
from tracer.machine.stops import Cause, Stop

Result = tuple[int, int | None]
"""A value, and those flags that do not follow from it; None if all flags stay as they are."""

_CARRY, _PARITY, _ADJUST, _ZERO, _SIGN = 0x1, 0x4, 0x10, 0x40, 0x80
_DIRECTION, _OVERFLOW = 0x400, 0x800


def calculate(cpu: Cpu, mnemonic: str, code: bytes) -> Stop | None:
    """Run one of `_OPERATIONS`. A `Stop` is the fault that it raises."""
    operands = Operands(cpu, code)
    try:
        value, flags = _OPERATIONS[mnemonic](operands)
        operands.set_result(value)
    except BadAddress as error:
        access = PROT_WRITE if operands.writes_memory else PROT_READ
        return Stop(Cause.PAGE_FAULT, access, error.address)
    if flags is not None:
        value &= (1 << operands.bits) - 1
        flags |= _ZERO * (not value) | _SIGN * (value >> operands.bits - 1)
        flags |= _PARITY * ((value & 0xFF).bit_count() % 2 == 0)
        cpu.flags = cpu.flags & _DIRECTION | flags
    return None


def draw_random(cpu: Cpu, code: bytes, step: int) -> None:
    """Run `rdrand` or `rdseed`: the number is a hash of the step."""
    low = crc32(step.to_bytes(8, "little"))
    Operands(cpu, code).set_result(crc32(b"high", low) << 32 | low)
    cpu.flags = cpu.flags & _DIRECTION | _CARRY


def _bextr(operands: Operands) -> Result:
    start, length = operands[2] & 0xFF, operands[2] >> 8 & 0xFF
    return operands[1] >> start & (1 << length) - 1, 0


def _blsi(operands: Operands) -> Result:
    source = operands[1]
    return source & -source, _CARRY * (source != 0)


def _bzhi(operands: Operands) -> Result:
    index = operands[2] & 0xFF
    return operands[1] & (1 << index) - 1, _CARRY * (index >= operands.bits)


def _pdep(operands: Operands) -> Result:
    source, mask, value = operands[1], operands[2], 0
    while mask:
        value |= (mask & -mask) * (source & 1)
        source, mask = source >> 1, mask & mask - 1
    return value, None


def _rorx(operands: Operands) -> Result:
    source = operands[1]
    return (source << operands.bits | source) >> operands[2] % operands.bits, None


def _neg(operands: Operands) -> Result:
    old = operands[0]
    flags = _CARRY * (old != 0) | _ADJUST * (old & 0xF != 0)
    return -old, flags | _OVERFLOW * (old == 1 << operands.bits - 1)


def _shld(operands: Operands) -> Result:
    bits, count = operands.bits, operands[2] % max(operands.bits, 32)
    both = (operands[0] << bits | operands[1]) << count
    return _shifted(operands, count, both >> bits, carry=both >> 2 * bits & 1)


def _shrd(operands: Operands) -> Result:
    bits, count = operands.bits, operands[2] % max(operands.bits, 32)
    both = operands[1] << bits | operands[0]
    return _shifted(operands, count, both >> count, carry=both << 1 >> count & 1)


def _shifted(operands: Operands, count: int, value: int, carry: int) -> Result:
    changed_sign = (value ^ operands[0]) >> operands.bits - 1 & 1
    return value, (_CARRY * carry | _OVERFLOW * changed_sign) if count else None


_OPERATIONS: dict[str, Callable[[Operands], Result]] = {
    "bextr": _bextr,
    "blsi": _blsi,
    "bzhi": _bzhi,
    "pdep": _pdep,
    "rorx": _rorx,
    "neg": _neg,
    "shld": _shld,
    "shrd": _shrd,
}
