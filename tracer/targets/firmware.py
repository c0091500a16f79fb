"""What Cortex-M and RV32 share. Their code is lifted a function at a time, in its context."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tracer.binary.symbols import Symbols
from tracer.errors import TracerError
from tracer.targets.effects import (
    ARITHMETIC,
    Constant,
    Effect,
    Flow,
    Instruction,
    Memory,
    Op,
    Operand,
    Register,
)
from tracer.targets.target import Syntax, Target

if TYPE_CHECKING:
    from tracer.targets.conventions import Habits

WORD = 4
SP = Register("sp", WORD)
_REALIGNING = 4
"""The most instructions that round the stack pointer down."""


class FirmwareTarget(Target):
    longest_instruction = 4
    vector_bytes = WORD
    builds_constants = True
    has_exact_unwind_tables = False

    @property
    @abstractmethod
    def engine(self) -> Any:
        """capstone's."""

    def disassemble(
        self, code: bytes, address: int, syntax: Syntax = "att", count: int = 0
    ) -> list[tuple[int, int, str]]:
        lines = self.engine.disasm_lite(code, address, count)
        return [(at, size, f"{name} {operands}".rstrip()) for at, size, name, operands in lines]

    def fitting_conventions(self, habits: "Habits") -> list[str]:
        return [self.conventions()[0].name]

    def direct_calls(self, code: bytes, address: int, callee: int) -> list[int]:
        """None is looked for: callers serve only to tell conventions apart."""
        return []


class FunctionLifter(ABC):
    """Lifts a function when one of its instructions is first asked for."""

    def __init__(self, target: Target, symbols: Symbols) -> None:
        self.target, self.symbols, self.image = target, symbols, symbols.image
        self._lifted: dict[int, Instruction] = {}
        self._done: set[range] = set()

    def __call__(self, pc: int) -> Instruction | None:
        if pc not in self._lifted and (span := self._span_of(pc)) not in self._done:
            self._done.add(span)
            listed = self._listed(span)
            self.connect(listed, span)
            for position, instruction in enumerate(listed):
                if SP.name in instruction.writes:
                    instruction = _as_realigning(listed, position) or instruction
                self._lifted.setdefault(instruction.address, instruction)
        return self._lifted.get(pc)

    @abstractmethod
    def connect(self, listed: list[Instruction], span: range) -> None:
        """Replaces those of a function's instructions that mean more than they do alone."""

    def name_at(self, address: int) -> str:
        return self.symbols.label(address) or ""

    def _span_of(self, pc: int) -> range:
        if self._is_stripped:
            raise TracerError(
                f"{self.image.name} is stripped, so its code cannot be told from its data",
                "Give the ELF file as the linker wrote it. It needs no debug information.",
            )
        symbol = self.symbols.locate(pc)
        if symbol and symbol.start <= pc < symbol.end:
            return range(symbol.start, symbol.end)
        segment = self.image.segment_at(pc)
        end = segment.address + segment.file_size if segment else pc
        return range(pc, self.symbols.next_start(pc, end))

    @cached_property
    def _is_stripped(self) -> bool:
        lacks_marks = self.image.arch.code_tag and not self.symbols.table.mappings
        return bool(self.symbols.stripped or lacks_marks)

    def _listed(self, span: range) -> list[Instruction]:
        # An instruction may reach past a size that assembly gives wrongly.
        code, listed, pc = self.image.read(span.start, len(span) + 2), [], span.start
        while (pc := self.symbols.data_at(pc).stop) < min(span.stop, span.start + len(code)):
            offset = pc - span.start
            if instruction := self.target.lift(code[offset : offset + 4], pc):
                listed.append(instruction)
            pc += instruction.size if instruction else 2
        return listed


def instruction_of(
    size: int,
    mnemonic: str,
    effects: Iterable[Effect],
    flow: Flow = Flow.NEXT,
    destination: Operand | None = None,
) -> Instruction:
    """One at address 0, whose effects say all that it reads and writes."""
    effects = tuple(effects)
    read, written = list[Operand | None]([destination]), set()
    for _, target, sources in effects:
        read += sources
        if isinstance(target, Register):
            written.add(target.name)
        else:
            read.append(target)
    reads = {each.name: WORD for each in read if isinstance(each, Register)}
    reads |= {n: WORD for each in read if isinstance(each, Memory) for n in (each.base, each.index)}
    reads.pop("", None)
    return Instruction(0, size, mnemonic, effects, reads, frozenset(written), flow, destination)


def with_effects(instruction: Instruction, effects: Iterable[Effect]) -> Instruction:
    _, size, mnemonic, _, _, _, flow, destination, *_ = instruction
    new = instruction_of(size, mnemonic, effects, flow, destination)
    return instruction._replace(effects=new.effects, reads=new.reads, writes=new.writes)


def with_operands(instruction: Instruction, changed: Callable[[Any], Any]) -> Instruction:
    effects = (
        Effect(op, changed(target), tuple(map(changed, sources)))
        for op, target, sources in instruction.effects
    )
    return with_effects(instruction._replace(destination=changed(instruction.destination)), effects)


def copy(target: Register | Memory, source: Operand) -> Effect:
    return Effect(Op.COPY, target, (source,))


def add(target: Register, amount: int) -> Effect:
    return Effect(Op.ADD, target, (target, Constant(amount)))


class Stretch:
    """Works out a few instructions that run one after the other, as a linker's stub does."""

    def __init__(self, instructions: Iterable[Instruction]) -> None:
        self.sp = self.lowest_sp = 0
        """From the stack pointer at the start."""
        self.effects: list[Effect] = []
        """With the constant in place of each register that is known to hold one."""
        self.destination: int | None = None
        """That of the last instruction, if it is known."""
        self._known: dict[str | int, int | None] = {}
        for instruction in instructions:
            self.destination = self.value(instruction.destination)
            for effect in instruction.effects:
                self._apply(effect)

    def _apply(self, effect: Effect) -> None:
        values = [self.value(source) for source in effect.sources]
        if effect.target == SP and effect.op in (Op.ADD, Op.SUB) and values[1] is not None:
            effect = add(SP, amount := values[1] if effect.op is Op.ADD else -values[1])
            self.sp += amount
            self.lowest_sp = min(self.lowest_sp, self.sp)
        elif (place := self._place(effect.target)) is not None:
            result = values[0] if effect.op is Op.COPY else None
            match values:
                case int(first), int(second) if effect.op in ARITHMETIC:
                    result = ARITHMETIC[effect.op](first, second)
            self._known[place] = result
        self.effects.append(effect)

    def _place(self, operand: Operand | None) -> str | int | None:
        if isinstance(operand, Memory):
            return self.sp + operand.offset if operand.base == SP.name else None
        return operand.name if isinstance(operand, Register) else None

    def value(self, operand: Operand | None) -> int | None:
        if isinstance(operand, Constant):
            return operand.value
        place = self._place(operand)
        return None if place is None else self._known.get(place)


def _as_realigning(listed: Sequence[Instruction], last: int) -> Instruction | None:
    """The stack pointer may be copied, rounded down by a mask or two shifts, and copied back."""
    holder, mask = SP, -1
    for earlier in reversed(listed[max(last + 1 - _REALIGNING, 0) : last + 1]):
        match earlier.effects:
            case (Effect(Op.COPY, target, (Register() as source,)),) if target == holder:
                holder = source
            case (Effect(op, target, (Register() as source, Constant(n))),) if target == holder:
                if op is Op.AND or op is Op.SHL:
                    mask &= n if op is Op.AND else -1 << n
                elif op is not Op.SHR or mask != -1 << n:
                    return None
                holder = source
            case _:
                return None
        if holder == SP:
            rounds = Effect(Op.AND, SP, (SP, Constant(mask)))
            return with_effects(listed[last], [rounds]) if mask < -1 else None
    return None
