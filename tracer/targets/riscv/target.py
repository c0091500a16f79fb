"""RV32 as a `Target`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tracer.binary.symbols import Symbols
from tracer.targets.effects import Constant, Effect, Instruction, Op, Register
from tracer.targets.firmware import SP, FirmwareTarget
from tracer.targets.riscv import lifting
from tracer.targets.riscv.functions import RiscVLifter

if TYPE_CHECKING:
    from tracer.targets.conventions import Convention


class RiscV(FirmwareTarget):
    link_register = lifting.RA.name
    result_registers = ("a0", "fa0")
    second_result_registers = ("a1", "fa1")

    @property
    def engine(self) -> Any:
        return lifting.engine()

    def lift(self, code: bytes, address: int) -> Instruction | None:
        return lifting.lift(code, address)

    def lifter(self, symbols: Symbols) -> RiscVLifter:
        return RiscVLifter(self, symbols)

    def numbers_in(self, instructions: Iterable[Instruction]) -> set[int]:
        highs, lows = set[int](), {0}
        for instruction in instructions:
            for effect in instruction.effects:
                match effect:
                    case Effect(Op.COPY, _, (Constant(high),)) if instruction.mnemonic != "li":
                        highs.add(high)
                    case Effect(Op.ADD, _, (Register() as base, Constant(low))) if base != SP:
                        lows.add(low)
        return {high + low & self.arch.mask for high in highs for low in lows}

    def conventions(self) -> "Sequence[Convention]":
        from tracer.targets.riscv.conventions import CONVENTIONS

        return CONVENTIONS
