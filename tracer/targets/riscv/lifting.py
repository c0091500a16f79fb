"""Lifts one RV32 instruction to neutral effects, from capstone's text for it."""

import re
from functools import cache, lru_cache
from typing import Any, Literal

from tracer.arch import RV32
from tracer.targets.effects import (
    Constant,
    Effect,
    Flow,
    Instruction,
    Memory,
    Op,
    Operand,
    Register,
)
from tracer.targets.firmware import WORD, copy, instruction_of

RA, ZERO = Register("ra", WORD), Constant(0)

_MNEMONICS = {
    Op.ADD: "add addi addi16sp addi4spn",
    Op.SUB: "sub",
    Op.AND: "and andi",
    Op.OR: "or ori",
    Op.XOR: "xor xori",
    Op.SHL: "sll slli",
    Op.SHR: "srl srli",
    Op.SAR: "sra srai",
    Op.COMPUTE: "mul mulh mulhu mulhsu",
    Op.DIVIDE: "div divu rem remu",
}
_BINARY = {name: op for op, names in _MNEMONICS.items() for name in names.split()}
_FLOWS = {
    "ecall": Flow.SYSTEM_CALL,
    "unimp": Flow.STOP,
    **dict.fromkeys(("mret", "sret", "uret"), Flow.RETURN),
}
_CONDITIONS: dict[str, Literal["equal", "unequal"]] = {"beq": "equal", "bne": "unequal"}
_ACCESS = re.compile(r"f?(?P<way>[ls])(?P<size>[bhwd])(?P<unsigned>u?)(sp)?")
_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}
_WRITES_NOTHING = re.compile(r"csr[wsc]i?|sfence\.vma")
_REGISTER = re.compile(r"ra|[sgt]p|f?[tsa]\d+")
_NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+)")
_MEMORY = re.compile(r"(.*)\((\w+)\)")
_OP, _OP_IMM = 0x33, 0x13


@cache
def engine() -> Any:
    import capstone

    return capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)


def lift(code: bytes, address: int) -> Instruction | None:
    """The first instruction of `code`; None if it is invalid."""
    lifted = _at_zero(code[: 4 if code and code[0] & 3 == 3 else 2])
    if lifted is None:
        return None
    if isinstance(lifted.destination, Constant) and lifted.mnemonic not in ("jr", "jalr"):
        lifted = lifted._replace(
            destination=Constant(lifted.destination.value + address & RV32.mask)
        )
    elif lifted.mnemonic == "auipc":
        match lifted.effects:
            case (Effect(_, Register() as target, (Constant(high),)),):
                lifted = lifted._replace(
                    effects=(copy(target, Constant(RV32.signed(high + address))),)
                )
    return Instruction(address, *lifted[1:])


def jump_offset(code: bytes) -> int:
    """What a `jalr` adds to its register."""
    return int.from_bytes(code, "little", signed=True) >> 20 if len(code) == 4 else 0


@lru_cache(1 << 16)
def _at_zero(code: bytes) -> Instruction | None:
    for _, size, mnemonic, text in engine().disasm_lite(code, 0, 1):
        if mnemonic == "c.fsdsp":
            # Without the D extension, these are Zcmp's instructions that push and pop a frame.
            return None
        name, words = mnemonic.removeprefix("c."), text.split(", ")
        operands = [each for each in map(_operand, words) if each is not None]
        if transfer := _transfer(size, name, operands):
            return transfer._replace(destination=None) if _is_offset(name, code) else transfer
        effects = _effects(name, operands) if operands else []
        return instruction_of(size, name, effects, _FLOWS.get(name, Flow.NEXT))
    return _bit_manipulation(code)


def _is_offset(name: str, code: bytes) -> bool:
    """Whether it jumps to a sum, which no operand holds."""
    return name in ("jr", "jalr") and jump_offset(code) != 0


def _bit_manipulation(code: bytes) -> Instruction | None:
    """capstone 5 knows none of Zba, Zbb and Zbs, which only compute one register from others."""
    word = int.from_bytes(code, "little")
    if len(code) != 4 or word & 0x7F not in (_OP, _OP_IMM):
        return None
    fields = (7, 15, 20) if word & 0x7F == _OP else (7, 15)
    target, *sources = (Register(RV32.registers[word >> at & 31], WORD) for at in fields)
    return instruction_of(4, "", [Effect(Op.OTHER, target, tuple(sources))])


def _transfer(size: int, name: str, operands: list[Operand]) -> Instruction | None:
    if name == "ret" or (name == "jr" and operands == [RA]):
        return instruction_of(size, name, [], Flow.RETURN, RA)
    if name in ("j", "jr", "jal", "jalr"):
        link, to = operands[:2] if operands[1:] else (RA if "al" in name else ZERO, operands[0])
        if not isinstance(link, Register):
            return instruction_of(size, name, [], Flow.JUMP, to)
        return instruction_of(size, name, [Effect(Op.OTHER, link)], Flow.CALL, to)
    if name.startswith("b"):
        compared = Effect(Op.COMPARE, None, (*operands[:-1], ZERO)[:2])
        branch = instruction_of(size, name, [compared], Flow.BRANCH, operands[-1])
        return branch._replace(condition=_CONDITIONS.get(name[:3], ""))
    return None


def _effects(name: str, operands: list[Operand]) -> list[Effect]:
    first, *sources = operands
    if (access := _ACCESS.fullmatch(name)) and isinstance(sources[0], Memory):
        memory = sources[0]._replace(size=_SIZES[access["size"]])
        if access["way"] == "s":
            return [
                copy(
                    memory,
                    first._replace(size=memory.size) if isinstance(first, Register) else first,
                )
            ]
        op = Op.COPY if access["unsigned"] or memory.size >= WORD else Op.SIGN_EXTEND
        return [Effect(op, first if isinstance(first, Register) else None, (memory,))]
    stores = name.startswith(("amo", "sc."))
    stored = [Effect(Op.OTHER, each) for each in sources if stores and isinstance(each, Memory)]
    if not isinstance(first, Register) or _WRITES_NOTHING.fullmatch(name):
        return [*stored, Effect(Op.OTHER, None, tuple(operands))]
    if name in _BINARY and len(sources) == 1:
        sources = [first, *sources]
    match name, sources:
        case ("li" | "mv", [source]) | ("add" | "addi", [Constant(0), source]):
            return [copy(first, source)]
        case "lui" | "auipc", [Constant(high)]:
            return [copy(first, Constant(RV32.signed(high << 12)))]
        case "neg", [source]:
            return [Effect(Op.SUB, first, (ZERO, source))]
        case "not", [source]:
            return [Effect(Op.XOR, first, (source, Constant(-1)))]
        case "add", [one, other] if other == first:
            sources = [other, one]
    return [*stored, Effect(_BINARY.get(name, Op.OTHER), first, tuple(sources))]


def _operand(word: str) -> Operand | None:
    """None for a rounding mode, or the name of a control register."""
    if memory := _MEMORY.fullmatch(word):
        base, offset = memory[2], int(memory[1] or "0", 0)
        return (
            Memory("", offset & RV32.mask, WORD) if base == "zero" else Memory(base, offset, WORD)
        )
    if _NUMBER.fullmatch(word):
        return Constant(RV32.signed(int(word, 0)))
    return Register(word, WORD) if _REGISTER.fullmatch(word) else ZERO if word == "zero" else None
