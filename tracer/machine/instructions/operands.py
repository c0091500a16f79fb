"""Reads and writes the operands of an instruction that is run in Python."""

from functools import lru_cache
from mmap import PROT_READ

from tracer.machine.cpu import Cpu
from tracer.machine.cpu_state import FS, GS
from tracer.targets.x86.decoding import (
    LONGEST_INSTRUCTION,
    Instruction,
    Operand,
    decode_instruction,
)

_SEGMENTS = {"fs": FS, "gs": GS}
_decode = lru_cache(maxsize=1024)(decode_instruction)


class Operands:
    """The operands of `code`, which is at the CPU's PC, by their place in Intel's order."""

    def __init__(self, cpu: Cpu, code: bytes) -> None:
        instruction = _decode(cpu.arch, code, cpu.pc)
        assert instruction is not None
        self._cpu = cpu
        self.instruction: Instruction = instruction

    @property
    def bits(self) -> int:
        return 8 * self.instruction.operands[0].size

    @property
    def writes_memory(self) -> bool:
        return self.instruction.operands[0].kind == "memory"

    def __getitem__(self, position: int) -> int:
        """An immediate, a general register or memory; BadAddress if that cannot be read."""
        operand = self.instruction.operands[position]
        if operand.kind == "immediate":
            return operand.value
        if operand.kind == "register":
            return self._cpu[operand.register] & _mask(operand)
        return int.from_bytes(self._cpu.memory.read(self.address(operand), operand.size), "little")

    def can_read(self, position: int) -> bool:
        operand = self.instruction.operands[position]
        return self._cpu.memory.allows(self.address(operand), operand.size, PROT_READ)

    def set_result(self, value: int) -> None:
        """Write the first operand. Only a 16-bit register keeps the bits above it."""
        operand = self.instruction.operands[0]
        value &= _mask(operand)
        if self.writes_memory:
            self._cpu.memory.write(self.address(operand), value.to_bytes(operand.size, "little"))
        else:
            kept = self._cpu[operand.register] & ~0xFFFF if operand.size == 2 else 0
            self._cpu[operand.register] = kept | value

    def address(self, operand: Operand) -> int:
        cpu = self._cpu
        address = operand.value + self._term(operand.register)
        address += self._term(operand.index) * operand.scale
        if operand.segment in _SEGMENTS:
            address += int(cpu.state.segs[_SEGMENTS[operand.segment]].base)
        return address & cpu.arch.mask

    def _term(self, register: str) -> int:
        if register == self._cpu.arch.pc:
            return self.instruction.end
        return self._cpu[register] if register in self._cpu.arch.registers else 0


def is_stack_access(cpu: Cpu, address: int) -> bool:
    """Whether the instruction at the PC reaches `address` through the stack segment."""
    operands = Operands(cpu, cpu.memory.peek(cpu.pc, LONGEST_INSTRUCTION))
    operand = operands.instruction.memory
    if operand and 0 <= address - operands.address(operand) < operand.size:
        return operand.register in (cpu.arch.sp, cpu.arch.fp) and operand.segment not in _SEGMENTS
    return cpu.arch.sp in operands.instruction.writes or operands.instruction.mnemonic == "enter"


def _mask(operand: Operand) -> int:
    return (1 << 8 * operand.size) - 1
