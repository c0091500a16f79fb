"""Reduces an instruction's effects to the one operation that the shadow machine follows.

Whatever has no form here gives defined results that are no pointers, so it can hide a bug, but
cannot raise a false alarm.
"""

from collections.abc import Iterable
from dataclasses import dataclass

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
from tracer.trace.program import Program

VECTORS, FLAGS, MEMORY, CONSTANT = 16, 32, 33, 34
"""A *place* is a register's number, or one of these. CONSTANT also stands for none."""
NO_ACCESS, EXPLICIT, STRING = range(3)
"""A string instruction reads through `base` and writes through `index`, perhaps many times."""
_ACTIONS = (
    *(Op.OTHER, Op.COPY, Op.SIGN_EXTEND, Op.ADDRESS, Op.ADD, Op.SUB, Op.AND, Op.OR, Op.XOR),
    *(Op.SHL, Op.SHR, Op.SAR, Op.COMPUTE, Op.DIVIDE, Op.COMPARE, Op.TEST),
    *(Flow.BRANCH, Flow.JUMP, Flow.CALL, Flow.RETURN),
)
_NUMBERS = {action: number for number, action in enumerate(_ACTIONS)}
_NEVER_PLAIN = Flow.CALL, Flow.RETURN, Op.DIVIDE
_WIDEST = 8


@dataclass
class Form:
    """`target = target ACTION source`. _model.pxd has the same fields."""

    action: int = _NUMBERS[Op.OTHER]
    target: int = CONSTANT
    source: int = CONSTANT
    size: int = 0
    source_size: int = 0
    constant: int = 0
    access: int = NO_ACCESS
    base: int = CONSTANT
    index: int = CONSTANT
    scale: int = 1
    displacement: int = 0
    width: int = 0
    """Of the memory operand."""
    pushes: bool = False
    pops: bool = False
    loads_canary: bool = False
    sets_sp: bool = False
    sets_fp: bool = False
    sets_flags: bool = False
    is_plain: bool = False
    """It only works on its target: it neither moves the stack nor changes another register."""
    needs_marks: bool = False
    """It can give a pointer or undefined bits only if its target or its source has some."""
    reads: int = 0
    """A bit for each register's place."""
    writes: int = 0


class Forms:
    def __init__(self, program: Program) -> None:
        self._program, self._target, self._arch = program, program.target, program.arch
        self.places = {name: number for number, name in enumerate(self._arch.registers)}
        self.places |= {name: n for n, name in enumerate(self._target.vector_registers, VECTORS)}
        sp, fp = (Register(name, self._arch.word) for name in (self._arch.sp, self._arch.fp))
        self._sp, self._setting_fp = sp, Effect(Op.COPY, fp, (sp,))

    def at(self, pc: int) -> Form:
        instruction = self._program.instruction_at(pc)
        if instruction is None:
            return Form(writes=(1 << FLAGS) - 1)
        form, sp, fp = self._operation(instruction), self._sp.name, self._arch.fp
        if memory := named_memory(instruction):
            self._add_memory(instruction, form, memory)
        is_stack_operation = instruction.pushes or instruction.pops or instruction.destination
        moves_sp = form.target == self.places[sp] or not is_stack_operation
        form.pushes, form.pops = instruction.pushes, instruction.pops
        form.sets_sp = moves_sp and sp in instruction.writes
        form.sets_fp = self._setting_fp in instruction.effects
        form.sets_flags = instruction.sets_flags
        form.reads, form.writes = (
            self._mask(instruction.reads),
            self._mask(instruction.writes - {sp}),
        )
        action, bases = _ACTIONS[form.action], (self.places[sp], self.places[fp])
        is_special = form.pushes or form.sets_sp or form.sets_fp or action in _NEVER_PLAIN
        form.is_plain = not is_special and not form.writes & ~(1 << form.target)
        form.needs_marks = action is not Op.ADDRESS and form.source not in bases
        return form

    def _operation(self, instruction: Instruction) -> Form:
        flow, word = instruction.flow, self._arch.word
        if flow is Flow.RETURN:
            removed = self._program.code_at(instruction.address).removed_by(instruction)
            return Form(_NUMBERS[flow], constant=removed)
        if flow is Flow.BRANCH:
            return Form(_NUMBERS[flow], CONSTANT, FLAGS, 1, 1)
        if flow in _NUMBERS:
            return Form(_NUMBERS[flow], CONSTANT, self._place(instruction.destination), word, word)
        effect = instruction.load if instruction.pops else next(iter(instruction.effects), None)
        if effect is None or effect.op is Op.OTHER or effect.op not in _NUMBERS:
            return Form()
        if effect.target is None and len(effect.sources) == 1:
            return self._untracked_load(instruction, effect)
        first = effect.target or effect.sources[0]
        second = effect.sources[-1] if effect.sources[0] == first else effect.sources[0]
        if isinstance(first, Constant) or not (self._is_known(first) and self._is_known(second)):
            return Form()
        size = (
            min(first.size, getattr(second, "size", first.size))
            if first.size > _WIDEST
            else first.size
        )
        if size > _WIDEST and isinstance(second, Register) and effect.op is not Op.COPY:
            # Between vector registers, only the scalar in the low half is followed.
            size = instruction.reads.get(second.name, _WIDEST)
        if size > _WIDEST:
            return Form()
        action, target = _NUMBERS[effect.op], self._place(first)
        if isinstance(second, Constant):
            return Form(action, target, CONSTANT, size, size, second.value)
        if second == first and isinstance(first, Register) and first.name not in instruction.reads:
            return Form(_NUMBERS[Op.COPY], target, CONSTANT, size, size)
        return Form(action, target, self._place(second), size, min(second.size, _WIDEST))

    def _untracked_load(self, instruction: Instruction, effect: Effect) -> Form:
        """A load into a register that has no place is a use, unless it is stored again at once."""
        following = self._program.instruction_at(instruction.end)
        store = following and following.floating and following.store
        is_copied = store and not store.sources and store.target and store.target.size >= 4
        if instruction.memory is None or (effect.op is Op.COPY and is_copied):
            return Form()
        size = min(instruction.memory.size, _WIDEST)
        return Form(_NUMBERS[Op.COMPUTE], CONSTANT, MEMORY, size, size)

    def _add_memory(self, instruction: Instruction, form: Form, memory: Memory) -> None:
        action = _ACTIONS[form.action]
        if memory.thread_local and not instruction.steps:
            is_canary = not memory.base and memory.offset == self._target.canary
            form.loads_canary = is_canary and action is Op.COPY
            return
        form.base, form.width = self.places.get(memory.base, CONSTANT), memory.size
        if instruction.steps:
            written = instruction.effects[0].target
            form.index = self.places[written.base] if isinstance(written, Memory) else form.base
            form.access = STRING
            return
        # A stack probe or a fence changes nothing.
        idle = action is Op.OR and form.source == CONSTANT and not form.constant
        form.access = NO_ACCESS if idle or action is Op.ADDRESS else EXPLICIT
        form.index = self.places.get(memory.index, CONSTANT)
        form.scale, form.displacement = memory.scale, memory.offset

    def _is_known(self, operand: Operand) -> bool:
        return not isinstance(operand, Register) or (
            operand.name in self.places and not operand.shift
        )

    def _place(self, operand: Operand | None) -> int:
        if isinstance(operand, Register):
            return self.places.get(operand.name, CONSTANT)
        return MEMORY if isinstance(operand, Memory) else CONSTANT

    def _mask(self, registers: Iterable[str]) -> int:
        return sum(1 << self.places[name] for name in registers if name in self.places)


def named_memory(instruction: Instruction) -> Memory | None:
    """Its memory operand, which the top of the stack is not to a push, pop, call or return."""
    operand: Operand | None = instruction.memory
    if instruction.destination:
        operand = None if instruction.is_return else instruction.destination
    elif instruction.pushes:
        operand = next(iter(instruction.effects[0].sources), None)
    elif instruction.pops:
        operand = instruction.effects[0].target
    return operand if isinstance(operand, Memory) else None
