"""What differs between the instruction sets, as data."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Arch:
    """One instruction set and its ABI."""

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
    sp: str
    fp: str
    runs: bool = True
    """Whether tracer runs its programs. Those of the others are firmware, which it only reads."""
    code_tag: int = 0
    """The bits that are set in a pointer to code, and are no part of the address."""

    @property
    def bits(self) -> int:
        return self.word * 8

    @cached_property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    def code_address(self, pointer: int) -> int:
        """Where a pointer to code leads. It may be given as a signed number."""
        return pointer & self.mask & ~self.code_tag

    def signed(self, number: int) -> int:
        """The low word of a number, as a two's complement."""
        half = 1 << self.bits - 1
        return (number + half & self.mask) - half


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
    sp="esp",
    fp="ebp",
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
    sp="rsp",
    fp="rbp",
)

_ARM_REGISTERS = (*_numbered("r", 0, 13), "sp", "lr")

CORTEX_M = Arch(
    name="Cortex-M",
    word=4,
    red_zone=0,
    registers=_ARM_REGISTERS,
    dwarf_registers=(
        *(*_ARM_REGISTERS, "pc"),
        *[""] * 48,
        *_numbered("s", 0, 32),
        *[""] * 160,
        # A double register goes by the name of its lower half.
        *_numbered("s", 0, 32)[::2],
    ),
    callee_saved=(*_numbered("r", 4, 12), *_numbered("s", 16, 32)),
    pc="pc",
    sp="sp",
    fp="r7",
    runs=False,
    code_tag=1,
)

_RISCV_REGISTERS = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *_numbered("a", 0, 8),
    *_numbered("s", 2, 12),
    *_numbered("t", 3, 7),
)

RV32 = Arch(
    name="RV32",
    word=4,
    red_zone=0,
    registers=_RISCV_REGISTERS,
    dwarf_registers=_RISCV_REGISTERS,
    callee_saved=_numbered("s", 0, 12),
    pc="pc",
    sp="sp",
    fp="s0",
    runs=False,
)

ARCHES = {arch.name: arch for arch in (I386, X86_64)}
"""Those that a trace can be of."""
