"""x86 instructions as text and as operands. No other module calls capstone's Python API."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

from tracer.arch import Arch
from tracer.targets.target import Syntax

LONGEST_INSTRUCTION = 15

_REGISTER, _IMMEDIATE = 1, 2
_READ, _WRITE = 1, 2
# capstone 5 marks the memory operand of many stores as read.
_STORES = ("mov", "vmov", "fst", "fist", "fnst", "fbstp", "set", "stos", "pextr", "extractps")


@dataclass(frozen=True)
class Operand:
    kind: Literal["register", "immediate", "memory"]
    size: int
    register: str = ""
    """A register operand, or a memory operand's base, by its full name: `al` is `rax` or `eax`."""
    value: int = 0
    """An immediate, or a memory operand's displacement."""
    index: str = ""
    scale: int = 1
    segment: str = ""
    read: bool = False
    written: bool = False
    high: bool = False
    """It is the second byte of its register, as `ah` is."""


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    """Intel's, without prefixes: `mov`, `stosd`, `ret`."""
    operands: tuple[Operand, ...]
    """In Intel's order: the destination first."""
    reads: frozenset[str]
    """Registers by their full names, implicit ones and those that form addresses included."""
    writes: frozenset[str]
    repeated: bool = False

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_jump(self) -> bool:
        return self.mnemonic.startswith(("j", "loop"))

    @property
    def target(self) -> int | None:
        """Where a direct call or jump leads."""
        direct = (self.is_jump or self.mnemonic == "call") and self.operands[0].kind == "immediate"
        return self.operands[0].value if direct else None

    @property
    def memory(self) -> Operand | None:
        return next((operand for operand in self.operands if operand.kind == "memory"), None)


def instruction_text(arch: Arch, code: bytes, address: int, syntax: Syntax = "att") -> str:
    """The first instruction of `code`, which lies at `address`."""
    lines = disassemble(arch, code[:LONGEST_INSTRUCTION], address, syntax, 1)
    return lines[0][2] if lines else "(bad)"


def disassemble(
    arch: Arch, code: bytes, address: int, syntax: Syntax = "att", count: int = 0
) -> list[tuple[int, int, str]]:
    """The address, size and text of each instruction, up to the first that is invalid."""
    return [
        (start, size, f"{mnemonic} {operands}".rstrip())
        for start, size, mnemonic, operands in _engine(arch.bits, syntax, False).disasm_lite(
            code, address, count
        )
    ]


def instruction_size(arch: Arch, code: bytes) -> int:
    """That of the first instruction of `code`; 0 if it is invalid."""
    lines = _engine(arch.bits, "intel", False).disasm_lite(code[:LONGEST_INSTRUCTION], 0, 1)
    return next((size for _, size, _, _ in lines), 0)


def decode_instruction(arch: Arch, code: bytes, address: int) -> Instruction | None:
    """The first instruction of `code`; None if it is invalid."""
    engine = _engine(arch.bits, "intel", True)
    found = next(engine.disasm(code[:LONGEST_INSTRUCTION], address, 1), None)
    if found is None:
        return None
    *prefixes, mnemonic = found.mnemonic.split()
    operands = tuple(
        _operand(arch.bits, operand, stored=position == 0 and mnemonic.startswith(_STORES))
        for position, operand in enumerate(found.operands)
    )
    reads, writes = (
        frozenset(_full_name(arch.bits, number) for number in numbers)
        for numbers in found.regs_access()
    )
    if mnemonic == "test":
        # capstone 5 has `test` with an immediate write its register.
        reads, writes = reads | {o.register for o in operands if o.register}, frozenset()
    repeated = any(prefix.startswith("rep") for prefix in prefixes)
    return Instruction(address, found.size, mnemonic, operands, reads, writes, repeated)


def register_part(name: str, size: int) -> str:
    """What the low `size` bytes of a general register are called: `rdi` and 4 give `edi`."""
    parts = _PARTS.get(name if name.startswith("r") else f"r{name[1:]}")
    if parts is None or (size == 1 and name in ("esi", "edi", "ebp", "esp")):
        return name
    return {4: parts[0], 2: parts[1], 1: parts[2]}.get(size, name)


_PARTS = {
    **{f"r{x}x": (f"e{x}x", f"{x}x", f"{x}l", f"{x}h") for x in "abcd"},
    **{f"r{x}": (f"e{x}", x, f"{x}l") for x in ("si", "di", "bp", "sp")},
    **{f"r{n}": (f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)},
}


def _operand(bits: int, operand: Any, stored: bool) -> Operand:
    access = _WRITE if stored else operand.access
    read, written = bool(access & _READ), bool(access & _WRITE)
    if operand.type == _IMMEDIATE:
        return Operand("immediate", operand.size, value=operand.imm)
    if operand.type == _REGISTER:
        name = _full_name(bits, operand.reg)
        high = operand.size == 1 and _engine(bits, "intel", True).reg_name(operand.reg)[-1] == "h"
        return Operand("register", operand.size, name, read=read, written=written, high=high)
    at = operand.mem
    base, index, segment = (_full_name(bits, n) for n in (at.base, at.index, at.segment))
    return Operand("memory", operand.size, base, at.disp, index, at.scale, segment, read, written)


@cache
def _full_name(bits: int, number: int) -> str:
    name: str = _engine(bits, "intel", True).reg_name(number) or "" if number else ""
    for full, parts in _PARTS.items():
        if name == full or name in parts:
            return full if bits == 64 else parts[0]
    return name.replace("(", "").replace(")", "")


@cache
def _engine(bits: int, syntax: Syntax, detail: bool) -> Any:
    import capstone

    mode = capstone.CS_MODE_64 if bits == 64 else capstone.CS_MODE_32
    engine = capstone.Cs(capstone.CS_ARCH_X86, mode)
    engine.syntax = capstone.CS_OPT_SYNTAX_ATT if syntax == "att" else capstone.CS_OPT_SYNTAX_INTEL
    engine.detail = detail
    return engine
