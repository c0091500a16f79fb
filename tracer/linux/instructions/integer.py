"""The integer instructions that are run in Python."""

from collections.abc import Callable
from mmap import PROT_READ
from zlib import crc32

from tracer.linux.cpu import Cpu
from tracer.linux.instructions.operands import Operands
from tracer.linux.memory import BadAddress
from tracer.linux.monitor import Cause, Stop

_CARRY, _ZERO, _SIGN = 0x1, 0x40, 0x80
_DIRECTION = 0x400


def manipulate_bits(cpu: Cpu, mnemonic: str, code: bytes) -> Stop | None:
    """Run `bextr`, `blsi`, `bzhi` or `pdep`. A `Stop` is the fault that it raises."""
    operands = Operands(cpu, code)
    try:
        result, carry = _BIT_MANIPULATIONS[mnemonic](operands)
    except BadAddress as error:
        return Stop(Cause.PAGE_FAULT, PROT_READ, error.address)
    operands.set_result(result)
    if carry is not None:
        sign = _SIGN * (result >> operands.bits - 1)
        cpu.flags = cpu.flags & _DIRECTION | _CARRY * carry | _ZERO * (not result) | sign
    return None


def draw_random(cpu: Cpu, code: bytes, step: int) -> None:
    """Run `rdrand` or `rdseed`: the number is a hash of the step."""
    low = crc32(step.to_bytes(8, "little"))
    Operands(cpu, code).set_result(crc32(b"high", low) << 32 | low)
    cpu.flags = cpu.flags & _DIRECTION | _CARRY


def _bextr(operands: Operands) -> tuple[int, bool]:
    start, length = operands[2] & 0xFF, operands[2] >> 8 & 0xFF
    return operands[1] >> start & (1 << length) - 1, False


def _blsi(operands: Operands) -> tuple[int, bool]:
    source = operands[1]
    return source & -source, source != 0


def _bzhi(operands: Operands) -> tuple[int, bool]:
    index = operands[2] & 0xFF
    return operands[1] & (1 << index) - 1, index >= operands.bits


def _pdep(operands: Operands) -> tuple[int, None]:
    source, mask, result = operands[1], operands[2], 0
    while mask:
        result |= (mask & -mask) * (source & 1)
        source, mask = source >> 1, mask & mask - 1
    return result, None


# Each gives its result and its carry flag, or None if it leaves the flags alone.
_BIT_MANIPULATIONS: dict[str, Callable[[Operands], tuple[int, bool | None]]] = {
    "bextr": _bextr,
    "blsi": _blsi,
    "bzhi": _bzhi,
    "pdep": _pdep,
}
