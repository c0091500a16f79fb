"""The machine code that makes the call. It stands in for `main`, and keeps that convention."""

from collections.abc import Mapping
from typing import NamedTuple

from tracer.arch import Arch

BREAKPOINT = b"\xcc"

_PUSH, _POP, _MOVE = 0x50, 0x58, 0xB8


class Setup(NamedTuple):
    """What the function finds as it is entered."""

    registers: Mapping[str, int]
    """General ones, and the address of the 16 bytes for each vector register."""
    stack: bytes
    """From the CFA up."""
    alignment: int

    def cfa(self, kept: int) -> int:
        """Given the stack pointer that the code has kept."""
        return (kept & -self.alignment) - len(self.stack) & -self.alignment


def stub(arch: Arch, setup: Setup, spare: int) -> tuple[bytes, int]:
    """The code, which begins with a breakpoint, and the offset of the one after the call.

    `spare` is two writable words. The first keeps the stack pointer, since no register can be
    relied on, and the second holds the function's address.
    """
    word, wide = arch.word, b"\x48" * (arch.word == 8)
    ax, cx = arch.registers[:2]

    def on(register: str, opcode: int, prefix: int = 0) -> bytes:
        number = arch.registers.index(register)
        prefix |= 0x41 * (number >= 8)
        return bytes([prefix] * bool(prefix) + [opcode + number % 8])

    def load(register: str, value: int) -> bytes:
        return on(register, _MOVE, 0x48 * (word == 8)) + value.to_bytes(word, "little")

    code = [BREAKPOINT, *(on(register, _PUSH) for register in arch.callee_saved)]
    code += load(ax, spare), wide + b"\x89\x20"  # mov [ax], sp
    code += [wide + b"\x81\xe4" + (-setup.alignment).to_bytes(4, "little", signed=True)]  # and sp
    if padding := -len(setup.stack) % setup.alignment:
        code += [wide + b"\x81\xec" + padding.to_bytes(4, "little")]  # sub sp
    for start in reversed(range(0, len(setup.stack), word)):
        value = int.from_bytes(setup.stack[start : start + word], "little")
        code += load(ax, value), on(ax, _PUSH)
    for name, address in setup.registers.items():
        if name not in arch.registers:
            number = int(name.removeprefix("xmm"))
            high = b"\x44" * (number >= 8)
            code += load(ax, address), high + b"\x0f\x10" + bytes([number % 8 << 3])  # movups
    code += [load(name, n) for name, n in setup.registers.items() if name in arch.registers]
    target = spare + word
    if word == 8:
        code += load("r11", target), b"\x41\xff\x13"  # call [r11]
    else:
        code += [b"\xff\x15" + target.to_bytes(word, "little")]  # call [target]
    returned = sum(map(len, code))
    code += BREAKPOINT, load(cx, spare), wide + b"\x8b\x21"  # mov sp, [cx]
    code += [on(register, _POP) for register in reversed(arch.callee_saved)]
    return b"".join(code) + b"\xc3", returned
