"""Sorts instructions into the few forms that the shadow machine tells apart.

Whatever has no form here gives defined results that are no pointers, so it can hide a bug, but
cannot raise a false alarm.
"""

import re
from dataclasses import dataclass, replace

from tracer.analysis.check.model import (
    CONSTANT,
    FLAGS,
    MEMORY,
    RAX,
    RBP,
    RSP,
    XMM0,
    Action,
    Addressing,
)
from tracer.targets.x86.decoding import (
    LONGEST_INSTRUCTION,
    Instruction,
    Operand,
    decode_instruction,
)
from tracer.trace.program import Program

_MNEMONICS = {
    Action.MOVE: "mov movabs movzx movd movq movss movsd not movsb movsw movsq stosb stosw stosd "
    "stosq lodsb lodsw lodsd lodsq",
    Action.EXTEND: "movsx movsxd",
    Action.ADDRESS: "lea",
    Action.ADD: "add inc",
    Action.SUB: "sub dec",
    Action.AND: "and",
    Action.OR: "or",
    Action.XOR: "xor",
    Action.SHL: "shl sal",
    Action.SHR: "shr",
    Action.SAR: "sar",
    Action.COMPUTE: "imul neg adc sbb addss addsd subss subsd mulss mulsd divss divsd sqrtss "
    "sqrtsd cvtsi2ss cvtsi2sd cvtss2sd cvtsd2ss cvttss2si cvttsd2si",
    Action.COMPARE: "cmp comiss comisd ucomiss ucomisd",
    Action.TEST: "test",
}
_ACTIONS = {name: action for action, names in _MNEMONICS.items() for name in names.split()}
_WIDENED = {"cwde": 2, "cdqe": 4}
_NO_ACCESS = ("lea", "nop", "prefetch", "clflush")
_X87_READS = re.compile(r"fi?(ld|add|subr?|mul|divr?|comp?)")
_STRING = re.compile(r"(movs|stos|lods|cmps|scas)[bwdq]")
_HIGH_BYTE = re.compile(r"%[abcd]h\b")


@dataclass(frozen=True)
class Form:
    """`target = target ACTION source`. _model.pxd has the same fields."""

    action: Action = Action.OTHER
    target: int = CONSTANT
    source: int = CONSTANT
    size: int = 0
    source_size: int = 0
    constant: int = 0
    access: Addressing = Addressing.NO_ACCESS
    base: int = CONSTANT
    index: int = CONSTANT
    scale: int = 1
    displacement: int = 0
    width: int = 0
    """Of the memory operand."""
    pops: bool = False
    loads_canary: bool = False
    sets_sp: bool = False
    sets_flags: bool = False
    reads: int = 0
    """A bit for each register's place."""
    writes: int = 0


class Forms:
    def __init__(self, program: Program) -> None:
        self._program, self._arch = program, program.arch
        self._places = {name: number for number, name in enumerate(self._arch.registers)}
        self._places |= {f"xmm{number}": XMM0 + number for number in range(16)}
        self._by_length: dict[int, dict[bytes, Form]] = {}

    def at(self, pc: int) -> Form:
        """Code repeats itself, and an instruction's first bytes decide its length."""
        code = self._program.read(pc, LONGEST_INSTRUCTION)
        for length, known in self._by_length.items():
            if form := known.get(code[:length]):
                return form
        instruction = decoded(self._program, pc)
        if instruction is None:
            return Form(writes=(1 << FLAGS) - 1)
        form = self._with_memory(instruction, self._with_registers(instruction))
        if not instruction.memory or not _is_positional(instruction):
            self._by_length.setdefault(instruction.size, {})[code[: instruction.size]] = form
        return form

    def _with_registers(self, instruction: Instruction) -> Form:
        form = self._effect(instruction)
        writes = self._mask(instruction.writes) & ~(1 << RSP)
        named = instruction.operands[0] if instruction.operands else None
        inspects = form.action in (Action.COMPARE, Action.TEST)
        if form.target < FLAGS and not inspects:
            writes |= 1 << form.target
        first = self._place(named) if named and named.written else CONSTANT
        return replace(
            form,
            reads=self._mask(instruction.reads),
            writes=writes & ~(1 << RSP),
            sets_sp=RSP in (form.target, first) and not inspects,
            sets_flags=not instruction.writes.isdisjoint(("eflags", "rflags")),
        )

    def _effect(self, instruction: Instruction) -> Form:
        name, operands, word = instruction.mnemonic, instruction.operands, self._arch.word
        if name == "ret":
            return Form(Action.RETURN, constant=operands[0].value if operands else 0)
        if name == "leave":
            return Form(Action.LEAVE_FRAME, RBP, MEMORY, word, word, pops=True)
        if name == "enter":
            return Form(Action.ENTER_FRAME, MEMORY, RBP, word, word, writes=1 << RBP)
        if name in _WIDENED:
            return Form(Action.EXTEND, RAX, RAX, 2 * _WIDENED[name], _WIDENED[name])
        if not operands or self._has_high_byte(instruction):
            return Form()
        first, size = self._place(operands[0]), operands[0].size
        if name == "push":
            return Form(Action.MOVE, MEMORY, first, word, word)
        if name == "pop":
            return Form(Action.MOVE, first, MEMORY, size, size, pops=True)
        if name in ("call", "jmp"):
            return Form(Action.CALL if name == "call" else Action.JUMP, CONSTANT, first, word, word)
        if instruction.is_jump:
            return Form(Action.BRANCH, CONSTANT, FLAGS, 1, 1)
        if name in ("div", "idiv", "mul", "imul") and len(operands) == 1:
            return Form(Action.DIVIDE if "div" in name else Action.COMPUTE, RAX, first, size, size)
        if _X87_READS.fullmatch(name) and first == MEMORY and not self._only_copies(instruction):
            return Form(Action.COMPUTE, CONSTANT, MEMORY, min(size, 8), min(size, 8))
        return self._binary(instruction) if name in _ACTIONS else Form()

    def _binary(self, instruction: Instruction) -> Form:
        name, (first, *others) = instruction.mnemonic, instruction.operands
        action, target = _ACTIONS[name], self._place(first)
        second = others[0] if others else first if name in ("not", "neg") else _ONE
        source = self._place(second)
        if target == CONSTANT or (source == CONSTANT and second.kind == "register"):
            return Form()
        size = min(first.size, second.size) if first.size > 8 else first.size
        if size > 8:
            # Between xmm registers, only the scalar in the low half is followed.
            size = 4 if "ss" in name else 8
        source_size = size if second.kind == "immediate" else min(second.size, 8)
        if source == target != MEMORY and name in ("xor", "sub", "sbb"):
            return Form(Action.MOVE, target, CONSTANT, size, size)
        if name == "not":
            return Form(Action.XOR, target, CONSTANT, size, size, -1)
        constant = _signed(second.value, size) if second.kind == "immediate" else 0
        return Form(action, target, source, size, source_size, constant)

    def _with_memory(self, instruction: Instruction, form: Form) -> Form:
        memory, name = instruction.memory, instruction.mnemonic
        if memory is None:
            return form
        if _STRING.fullmatch(name) and all("xmm" not in o.register for o in instruction.operands):
            return replace(form, access=Addressing.STRING, width=memory.size)
        if memory.segment in ("fs", "gs") and name != "lea":
            is_canary = not memory.register and memory.value == 5 * self._arch.word
            return replace(form, loads_canary=is_canary and form.action == Action.MOVE)
        relative = instruction.end if memory.register == self._arch.pc else 0
        # A stack probe or a fence changes nothing.
        idle = form.action == Action.OR and form.source == CONSTANT and not form.constant
        return replace(
            form,
            access=Addressing(not idle and not name.startswith(_NO_ACCESS)),
            base=self._places.get(memory.register, CONSTANT),
            index=self._places.get(memory.index, CONSTANT),
            scale=memory.scale,
            displacement=memory.value + relative,
            width=memory.size,
        )

    def _only_copies(self, instruction: Instruction) -> bool:
        following = decoded(self._program, instruction.end)
        return instruction.mnemonic == "fld" and bool(following and following.mnemonic == "fstp")

    def _has_high_byte(self, instruction: Instruction) -> bool:
        if not any(o.kind == "register" and o.size == 1 for o in instruction.operands):
            return False
        return bool(_HIGH_BYTE.search(self._program.instruction_text(instruction.address)))

    def _place(self, operand: Operand) -> int:
        return MEMORY if operand.kind == "memory" else self._places.get(operand.register, CONSTANT)

    def _mask(self, registers: frozenset[str]) -> int:
        return sum(1 << self._places[name] for name in registers if name in self._places)


_ONE = Operand("immediate", 1, value=1)


def decoded(program: Program, pc: int) -> Instruction | None:
    return decode_instruction(program.arch, program.read(pc, LONGEST_INSTRUCTION), pc)


def _is_positional(instruction: Instruction) -> bool:
    """Whether its form depends on where it is, or on what follows it."""
    return instruction.mnemonic == "fld" or "rip" in instruction.reads


def _signed(value: int, size: int) -> int:
    sign = 1 << 8 * size - 1
    return (value & 2 * sign - 1 ^ sign) - sign
