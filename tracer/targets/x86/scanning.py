"""Finds what x86 code may mention, without decoding it: a superset of the truth."""

import re

from tracer.arch import Arch
from tracer.binary.elf import rows

_NEAR = re.compile(rb"(?:[\xe8\xe9]|\x0f[\x80-\x8f])(?=(...[\x00\xff]))", re.DOTALL)
_SHORT = re.compile(rb"[\xeb\x70-\x7f](?=(.))", re.DOTALL)
# An opcode, and a ModRM byte with a 32-bit displacement: from rip, or from a register.
_RIP_RELATIVE = re.compile(
    rb"(?=(.)([\x05\x0d\x15\x1d\x25\x2d\x35\x3d])(...[\x00\xff]))", re.DOTALL
)
_BASE_RELATIVE = re.compile(
    rb"(?=(.)(?:([\x84\x8c\x94\x9c\xa4\xac\xb4\xbc]).|([\x80-\xbf]))(...[\x00\xff]))", re.DOTALL
)
# The bytes of the immediate that follows the displacement, by opcode.
_IMMEDIATES = {0xC7: 4, 0x81: 4, 0x69: 4, 0xC6: 1, 0x80: 1, 0x83: 1, 0x6B: 1}


def scan(
    arch: Arch, code: bytes, address: int, table: int | None, is_fixed: bool
) -> tuple[set[int], set[int]]:
    """The addresses that it may form, and those that it may call or jump to or through."""
    targets = {
        address + match.end(1) + _signed(match[1])
        for pattern in (_NEAR, _SHORT)
        for match in pattern.finditer(code)
    }
    addresses = _immediates(code) if is_fixed else set[int]()
    if arch.word == 8:
        for match in _RIP_RELATIVE.finditer(code):
            end = address + match.end(3) + _IMMEDIATES.get(match[1][0], 0)
            (targets if _is_transfer(match[1], match[2]) else addresses).add(
                end + _signed(match[3])
            )
    elif table is not None:
        for opcode, _, plain, offset in _BASE_RELATIVE.findall(code):
            (targets if _is_transfer(opcode, plain) else addresses).add(table + _signed(offset))
    return addresses, targets


def _immediates(code: bytes) -> set[int]:
    """What any four bytes would mean as an absolute address."""
    return {value for skip in range(4) for (value,) in rows("<I", code[skip:])}


def _is_transfer(opcode: bytes, modrm: bytes) -> bool:
    return opcode == b"\xff" and bool(modrm) and modrm[0] >> 3 & 7 in (2, 4)


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
