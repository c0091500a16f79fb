"""Cortex-M as a `Target`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tracer.binary.symbols import Symbols
from tracer.targets.arm import exceptions, lifting
from tracer.targets.arm.functions import ThumbLifter
from tracer.targets.effects import Constant, Effect, Instruction
from tracer.targets.firmware import FirmwareTarget, Stretch
from tracer.targets.interrupts import VectorTable

if TYPE_CHECKING:
    from tracer.targets.conventions import Convention


class CortexM(FirmwareTarget):
    link_register = lifting.LR.name
    vector_registers = tuple(f"s{number}" for number in range(32))
    result_registers = ("r0", "s0")
    second_result_registers = ("r1", "s1")
    call_alignment = 8
    stack_registers = lifting.STACK_REGISTERS

    @property
    def engine(self) -> Any:
        return lifting.engine()

    def lift(self, code: bytes, address: int) -> Instruction | None:
        return lifting.lift(code, address)

    def lifter(self, symbols: Symbols) -> ThumbLifter:
        return ThumbLifter(self, symbols)

    def vector_table(self, symbols: Symbols) -> VectorTable | None:
        return exceptions.vector_table(symbols)

    def is_part_of_callers(self, name: str) -> bool:
        return name.startswith("__gnu_thumb1_case_")

    def numbers_in(self, instructions: Iterable[Instruction]) -> set[int]:
        halves: dict[str, set[int]] = {"movw": set(), "movt": set()}
        listed, numbers = list(instructions), set()
        for position, instruction in enumerate(listed):
            match instruction.mnemonic, instruction.effects:
                case "movw" | "movt", (*_, Effect(_, _, (*_, Constant(half)))):
                    halves[instruction.mnemonic].add(half)
                case "lsls", (Effect(_, target, (_, Constant(8 | 16 | 24))),) if target:
                    # Without either, code that may hold no literals builds a word by bytes.
                    built = Stretch(listed[max(position - 5, 0) : position + 2]).value(target)
                    numbers |= set() if built is None else {built}
        numbers |= {high | low for high in halves["movt"] for low in halves["movw"]}
        return {number & self.arch.mask for number in numbers}

    def conventions(self) -> "Sequence[Convention]":
        from tracer.targets.arm.conventions import CONVENTIONS

        return CONVENTIONS
