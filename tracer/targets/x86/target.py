"""i386 and x86-64 as a `Target`."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracer.arch import Arch
from tracer.targets.effects import Instruction, Memory
from tracer.targets.target import Syntax, Target
from tracer.targets.x86 import decoding
from tracer.targets.x86.lifting import lift

if TYPE_CHECKING:
    from tracer.targets.conventions import Convention, Habits

# `mov REGISTER, [esp]; ret`, by which position-independent i386 code learns its address.
_THUNK = re.compile(rb"\x8b[\x04\x0c\x14\x1c\x2c\x34\x3c]\x24\xc3")
_NEAR_CALL = re.compile(rb"\xe8(?=(...[\x00\xff]))", re.DOTALL)
_LINKED = re.compile(r"(?<=^call[lq] )\w+$|-?\w+(?=\(%rip\))")


class X86(Target):
    longest_instruction = decoding.LONGEST_INSTRUCTION
    extended_registers = ("st0", "st1")

    def __init__(self, arch: Arch) -> None:
        super().__init__(arch)
        self.vector_registers = tuple(f"xmm{number}" for number in range(2 * arch.word))
        self.result_registers = arch.registers[0], "xmm0"
        self.second_result_registers = arch.registers[2], "xmm1"
        self.canary = 0x28 if arch.word == 8 else 0x14
        self.callees_pop = arch.word == 4

    def lift(self, code: bytes, address: int) -> Instruction | None:
        return lift(self.arch, code, address)

    def disassemble(
        self, code: bytes, address: int, syntax: Syntax = "att", count: int = 0
    ) -> list[tuple[int, int, str]]:
        return decoding.disassemble(self.arch, code, address, syntax, count)

    def conventions(self) -> "Sequence[Convention]":
        from tracer.targets.x86.conventions import conventions_of

        return conventions_of(self.arch)

    def fitting_conventions(self, habits: "Habits") -> list[str]:
        from tracer.targets.x86.recognition import i386_names, x86_64_names

        return x86_64_names(habits) if self.arch.word == 8 else i386_names(habits)

    def direct_calls(self, code: bytes, address: int, callee: int) -> list[int]:
        return [
            address + call.start()
            for call in _NEAR_CALL.finditer(code)
            if address + call.end() + 4 + int.from_bytes(call[1], "little", signed=True) == callee
        ]

    def without_addresses(self, text: str) -> str:
        return _LINKED.sub("", text)

    def register_part(self, name: str, size: int) -> str:
        return decoding.register_part(name, size)

    def thunk_register(self, code: bytes) -> str:
        is_thunk = self.arch.word == 4 and _THUNK.match(code)
        return self.arch.registers[code[1] >> 3] if is_thunk else ""

    def scan(
        self, code: bytes, address: int, table: int | None, is_fixed: bool
    ) -> tuple[set[int], set[int]]:
        from tracer.targets.x86.scanning import scan

        return scan(self.arch, code, address, table, is_fixed)

    def selects(self, instruction: Instruction) -> bool:
        return instruction.mnemonic.startswith("cmov")

    def kernel_entry(self, pointer: Memory) -> int:
        """On i386, glibc calls the vDSO through gs:0x10, and that saves three registers."""
        return (
            16 if self.arch.word == 4 and pointer == Memory("", 0x10, 4, thread_local=True) else 0
        )
