"""RV32 as a `Target`."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tracer.binary.symbols import Symbols
from tracer.targets.effects import Constant, Effect, Instruction, Op, Register
from tracer.targets.firmware import SP, FirmwareTarget
from tracer.targets.riscv import lifting
from tracer.targets.riscv.functions import RiscVLifter

if TYPE_CHECKING:
    from tracer.targets.conventions import Convention

# `mret` and `sret`.
_TRAP_RETURN = re.compile(rb"\x73\x00\x20[\x30\x10]")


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

    def is_part_of_callers(self, name: str) -> bool:
        return name.startswith(("__riscv_save_", "__riscv_restore_", "OUTLINED_FUNCTION_"))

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

    def trap_handlers(self, symbols: Symbols) -> list[int]:
        sections = (each for each in symbols.image.sections if each.executable)
        returns = (
            section.address + match.start()
            for section in sections
            for match in _TRAP_RETURN.finditer(symbols.image.contents(section))
        )
        holders = (symbols.locate(pc) for pc in returns if not pc % 2 and not symbols.data_at(pc))
        return sorted({each.start for each in holders if each})

    def conventions(self) -> "Sequence[Convention]":
        from tracer.targets.riscv.conventions import CONVENTIONS

        return CONVENTIONS
