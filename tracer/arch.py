"""What differs between i386 and x86-64, as data."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Arch:
    """One instruction set and its System V ABI."""

    name: str
    word: int
    """Bytes in a pointer, a push and a return address."""
    red_zone: int
    """Bytes below the stack pointer that a function may use (AMD64 ABI 3.2.2)."""
    registers: tuple[str, ...]
    """The general registers, in the order of their encoding."""
    dwarf_registers: tuple[str, ...]
    """Registers by DWARF number; an empty name is a reserved number."""
    callee_saved: tuple[str, ...]
    pc: str

    @property
    def bits(self) -> int:
        return self.word * 8

    @cached_property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @property
    def sp(self) -> str:
        return self.registers[4]

    @property
    def fp(self) -> str:
        return self.registers[5]


def _numbered(prefix: str, start: int, stop: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(start, stop))


_I386_REGISTERS = ("eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi")

I386 = Arch(
    name="i386",
    word=4,
    red_zone=0,
    registers=_I386_REGISTERS,
    dwarf_registers=(
        *_I386_REGISTERS,
        *("eip", "eflags", ""),
        *_numbered("st", 0, 8),
        *("", ""),
        *_numbered("xmm", 0, 8),
    ),
    callee_saved=("ebx", "ebp", "esi", "edi"),
    pc="eip",
)

X86_64 = Arch(
    name="x86_64",
    word=8,
    red_zone=128,
    registers=("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *_numbered("r", 8, 16)),
    dwarf_registers=(
        *("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"),
        *_numbered("r", 8, 16),
        "rip",
        *_numbered("xmm", 0, 16),
        *_numbered("st", 0, 8),
    ),
    callee_saved=("rbx", "rbp", "r12", "r13", "r14", "r15"),
    pc="rip",
)

ARCHES = {arch.name: arch for arch in (I386, X86_64)}
