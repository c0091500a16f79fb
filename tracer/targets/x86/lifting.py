"""Lifts x86 instructions to neutral effects."""

import re
from functools import lru_cache
from typing import Literal

from tracer.arch import Arch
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
from tracer.targets.x86 import decoding

_MNEMONICS = {
    Op.SIGN_EXTEND: "movsx movsxd",
    Op.MERGE: "movlps movlpd movhps movhpd movhlps movlhps movddup movshdup movsldup",
    Op.ADDRESS: "lea",
    Op.ADD: "add inc",
    Op.SUB: "sub dec",
    Op.AND: "and",
    Op.OR: "or",
    Op.XOR: "xor not",
    Op.SHL: "shl sal",
    Op.SHR: "shr",
    Op.SAR: "sar",
    Op.SHUFFLE: "bswap shld shrd movbe movmskps movmskpd",
    Op.COMPUTE: "imul mul neg adc sbb addss addsd subss subsd mulss mulsd divss divsd sqrtss "
    "sqrtsd cvtsi2ss cvtsi2sd cvtss2sd cvtsd2ss cvttss2si cvttsd2si",
    Op.DIVIDE: "div idiv",
    Op.COMPARE: "cmp comiss comisd ucomiss ucomisd",
    Op.TEST: "test",
}
_OPS = {name: op for op, names in _MNEMONICS.items() for name in names.split()}
_IMPLIED = {"inc": Constant(1), "dec": Constant(1), "not": Constant(-1)}
_WIDENED = {"cbw": 1, "cwde": 2, "cdqe": 4}
_FLOWS = {
    "call": Flow.CALL,
    "jmp": Flow.JUMP,
    **dict.fromkeys(("syscall", "sysenter", "int"), Flow.SYSTEM_CALL),
    **dict.fromkeys(("hlt", "ud2", "int3"), Flow.STOP),
}
_CONDITIONS: dict[str, Literal["equal", "unequal"]] = {"je": "equal", "jne": "unequal"}
_CLEARS_ITSELF = ("xor", "sub", "sbb", "pxor", "xorps", "xorpd", "pcmpeqd")
# These keep part of their destination, which compilers use without caring what it held.
_KEEPS_PART = ("cvt", "sqrt", "movlp", "movhp", "movhlps", "round", "pinsr", "rcp", "rsqrt")
_IDLE = ("nop", "prefetch", "clflush", "endbr")
_ANY_ALIGNMENT = ("movup", "movdqu", "lddqu", "pcmpistr", "pcmpestr")
_X87_ARITHMETIC = re.compile(r"fi?(ld|add|subr?|mul|divr?|comp?)")
_STRING = re.compile(r"(movs|stos|lods|cmps|scas)[bwdq]")
_FLOATING = re.compile(r"f(?!i).*|.*s[sd]")
_FLAGS = frozenset({"eflags", "rflags"})


def lift(arch: Arch, code: bytes, address: int) -> Instruction | None:
    """The first instruction of `code`; None if it is invalid."""
    size = decoding.instruction_size(arch, code)
    # Code repeats itself, and decoding operands takes ten times as long as finding a size.
    lifted = _anywhere(arch, code[:size]) if size else None
    if lifted is None:
        decoded = decoding.decode_instruction(arch, code, address)
        return decoded and _Lifter(arch, decoded).instruction()
    return lifted._replace(address=address)


@lru_cache(1 << 15)
def _anywhere(arch: Arch, code: bytes) -> Instruction | None:
    """An instruction whose effects do not depend on its address."""
    is_relative = code[0] in (0xE8, 0xE9, 0xEB) or code[0] & 0xF0 == 0x70
    decoded = None if is_relative else decoding.decode_instruction(arch, code, 0)
    if not decoded or decoded.is_jump or decoded.mnemonic == "call" or arch.pc in decoded.reads:
        return None
    return _Lifter(arch, decoded).instruction()


class _Lifter:
    def __init__(self, arch: Arch, decoded: decoding.Instruction) -> None:
        self._arch, self._decoded, self._name = arch, decoded, decoded.mnemonic
        self._sp, self._fp = Register(arch.sp, arch.word), Register(arch.fp, arch.word)
        self._operands = tuple(map(self._operand, decoded.operands))

    def instruction(self) -> Instruction:
        decoded, name = self._decoded, self._name
        if self._is_padding():
            return Instruction(decoded.address, decoded.size, name, (), {}, frozenset())
        flow, destination = self._flow()
        effects = tuple(self._effects())
        targets = {each.target.name for each in effects if isinstance(each.target, Register)}
        memory = decoded.memory
        is_vector = any(operand.register.startswith("xmm") for operand in decoded.operands)
        aligns = is_vector and memory and memory.size == 16 and not name.startswith(_ANY_ALIGNMENT)
        return Instruction(
            address=decoded.address,
            size=decoded.size,
            mnemonic=name,
            effects=effects,
            reads={register: self._bytes_read(register) for register in self._inputs()},
            writes=(decoded.writes | targets | self._unlisted_writes()) - _FLAGS - {self._arch.pc},
            flow=flow,
            destination=destination,
            condition=_CONDITIONS.get(name, ""),
            pushes=name.startswith("push") or name == "enter" or self._reads_own_address(),
            pops=name in ("pop", "popf", "popfd", "popfq", "popal", "popaw", "leave"),
            sets_flags=not _FLAGS.isdisjoint(decoded.writes),
            steps=bool(_STRING.fullmatch(name)) and not is_vector,
            repeated=decoded.repeated and name != "ret",
            floating=bool(_FLOATING.fullmatch(name)) and (is_vector or name.startswith("f")),
            alignment=16 if aligns else 1,
        )

    def _is_padding(self) -> bool:
        """Assemblers fill gaps with `nop`, and on i386 with `lea esi, [esi]` and its like."""
        match self._name, self._operands:
            case "lea", (Register(name, self._arch.word), Memory(base, 0, _, "")):
                return name == base
            case "mov" | "xchg", (Register(_, size) as first, second):
                return first == second and size in (2, self._arch.word)
        return self._name.startswith(_IDLE)

    def _operand(self, operand: decoding.Operand) -> Operand:
        if operand.kind == "register":
            return Register(operand.register, operand.size, 8 * operand.high)
        if operand.kind == "immediate":
            sign = 1 << 8 * self._decoded.operands[0].size - 1
            return Constant((operand.value + sign) % (2 * sign) - sign)
        base, offset = operand.register, operand.value
        if base == self._arch.pc:
            base, offset = "", offset + self._decoded.end
        is_local = operand.segment in ("fs", "gs") and self._name != "lea"
        return Memory(base, offset, operand.size, operand.index, operand.scale, is_local)

    def _flow(self) -> tuple[Flow, Operand | None]:
        if self._name == "ret":
            return Flow.RETURN, self._top(self._arch.word)
        flow = _FLOWS.get(self._name, Flow.BRANCH if self._decoded.is_jump else Flow.NEXT)
        if flow not in (Flow.CALL, Flow.JUMP, Flow.BRANCH):
            return flow, None
        if self._reads_own_address():
            return Flow.NEXT, None
        target = self._decoded.target
        return flow, self._operands[0] if target is None else Constant(target)

    def _reads_own_address(self) -> bool:
        """`call 1f; 1: pop` is how i386 code learns where it is. It calls nothing."""
        return self._name == "call" and self._decoded.target == self._decoded.end

    def _effects(self) -> list[Effect]:
        name, operands, word = self._name, self._operands, self._arch.word
        size = 2 if operands and self._decoded.operands[0].size == 2 else word
        match name, operands:
            case "call", _:
                return self._push(Constant(self._decoded.end), word)
            case "ret", _:
                return [self._move(word + sum(each.value for each in self._decoded.operands))]
            case "push", (source,):
                return self._push(source, size if isinstance(source, Register | Memory) else word)
            case "pop", (Register() | Memory() as target,):
                return self._pop(target, size)
            case "leave", _:
                return [Effect(Op.COPY, self._sp, (self._fp,)), *self._pop(self._fp, word)]
            case "enter", _:
                reserved = self._decoded.operands[0].value & 0xFFFF
                reserved += word * (self._decoded.operands[1].value & 31)
                marks = Effect(Op.COPY, self._fp, (self._sp,))
                return [*self._push(self._fp, word), marks, self._move(-reserved)]
        if name.startswith(("pushf", "pusha", "popf", "popa")):
            size = (2 if name.endswith(("f", "w")) else word) * (1 if "f" in name else 8)
            if name.startswith("push"):
                return [Effect(Op.OTHER, self._top(size, -size)), self._move(-size)]
            return [Effect(Op.OTHER, None, (self._top(size),)), self._move(size)]
        if name in _WIDENED:
            part = Register(self._arch.registers[0], _WIDENED[name])
            return [Effect(Op.SIGN_EXTEND, part._replace(size=2 * part.size), (part,))]
        if not operands or self._decoded.is_jump or name == "int":
            return []
        match effect := self._ordinary():
            # gcc realigns to 256 or 65,536 bytes by clearing `spl` or `sp`.
            case Effect(Op.COPY, Register(self._arch.sp, 1 | 2 as size), (Constant(0),)):
                return [Effect(Op.AND, self._sp, (self._sp, Constant(-1 << 8 * size)))]
        return [effect]

    def _ordinary(self) -> Effect:
        name, (first, *others) = self._name, self._operands
        is_move = name.startswith(("mov", "vmov", "stos", "lods"))
        op = _OPS.get(name, Op.COPY if is_move else Op.OTHER)
        if op in (Op.COMPARE, Op.TEST):
            return Effect(op, None, self._operands)
        if isinstance(first, Memory) and _X87_ARITHMETIC.fullmatch(name):
            return Effect(Op.COPY if name == "fld" else Op.COMPUTE, None, (first,))
        if op is Op.OTHER or isinstance(first, Constant):
            pairs = list(zip(self._operands, self._decoded.operands, strict=True))
            written = [
                each for each, raw in pairs if raw.written and not isinstance(each, Constant)
            ]
            sources = tuple(each for each, raw in pairs if raw.read or not raw.written)
            return Effect(Op.OTHER, next(iter(written), None), sources)
        if name in ("div", "idiv", "mul", "imul") and not others:
            accumulator = Register(self._arch.registers[0], first.size)
            return Effect(op, accumulator, (accumulator, first))
        if op in (Op.COPY, Op.SIGN_EXTEND, Op.MERGE, Op.ADDRESS) or len(others) == 2:
            return Effect(op, first, (first, *others) if op is Op.SHUFFLE else tuple(others))
        if (constant := self._constant_result()) is not None:
            return Effect(Op.COPY, first, (constant,))
        if name in _IMPLIED:
            others = [_IMPLIED[name]]
        keeps_part = name.startswith(_KEEPS_PART) or name == "movbe"
        return Effect(op, first, tuple(others) if keeps_part else (first, *others))

    def _constant_result(self) -> Constant | None:
        """`xor eax, eax` and its like do not depend on the register."""
        match self._name, self._operands:
            case "xor" | "sub", (Register() as target, source) if source == target:
                return Constant(0)
            case ("and", (Register(), Constant(0) as k)) | ("or", (Register(), Constant(-1) as k)):
                return k
        return None

    def _inputs(self) -> frozenset[str]:
        name, reads = self._name, self._decoded.reads - _FLAGS - {self._arch.pc}
        if name == "cpuid":
            return frozenset()
        match self._operands:
            case Register() as target, source, *_:
                same = isinstance(source, Register) and source.name == target.name
                ignores = name in _CLEARS_ITSELF if same else name.startswith(_KEEPS_PART)
                if ignores or self._constant_result() is not None:
                    return reads - {target.name}
        return reads

    def _bytes_read(self, register: str) -> int:
        name, operands = self._name, self._decoded.operands
        if register.startswith("xmm"):
            return 4 if name == "movd" or "ss" in name else 8
        named = (each for each in operands if each.kind == "register" and each.read)
        sizes = [each.size for each in named if each.register == register]
        # `lea eax, [rdi + rsi]` adds the low halves, and `cdqe` extends one.
        usual = operands[0].size if name == "lea" else 4 if name in ("cdq", "cdqe") else 0
        return max(sizes, default=usual or self._arch.word)

    def _unlisted_writes(self) -> set[str]:
        """What capstone 5 leaves out."""
        registers = self._arch.registers
        if self._name == "syscall":
            return {registers[0], registers[1], *registers[11:12]}
        return {registers[0]} if self._name in ("int", "sysenter", "cmpxchg") else set()

    def _top(self, size: int, offset: int = 0) -> Memory:
        return Memory(self._arch.sp, offset, size)

    def _move(self, amount: int) -> Effect:
        return Effect(Op.ADD, self._sp, (self._sp, Constant(amount)))

    def _push(self, source: Operand, size: int) -> list[Effect]:
        return [Effect(Op.COPY, self._top(size, -size), (source,)), self._move(-size)]

    def _pop(self, target: Register | Memory, size: int) -> list[Effect]:
        if target == self._sp:
            return [Effect(Op.COPY, target, (self._top(size),))]
        if isinstance(target, Memory) and target.base == self._arch.sp:
            # The address is worked out from the raised stack pointer (Intel SDM, POP).
            target = target._replace(offset=target.offset + size)
        return [Effect(Op.COPY, target, (self._top(size),)), self._move(size)]
