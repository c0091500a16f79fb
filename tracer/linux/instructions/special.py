"""Runs, refuses or faults the instructions that the recorder stops at."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from tracer.errors import TracerError
from tracer.linux.cpu import Cpu
from tracer.linux.monitor import Cause, Stop

INVALID_OPCODE = Stop(Cause.INTERRUPT, 6)
GENERAL_PROTECTION = Stop(Cause.INTERRUPT, 13)


@dataclass(frozen=True)
class Instruction:
    """The instruction at the CPU's PC. The mnemonic is capstone's, and empty if it has none."""

    mnemonic: str
    code: bytes
    step: int


class Verdict(Enum):
    DONE = auto()
    """It has had its effect; the recorder moves the PC on."""
    PROCEED = auto()
    """Unicorn may run it this time."""


def is_special(mnemonic: str) -> bool:
    """Whether to stop at it. The recorder also stops at VEX, EVEX and undecodable bytes."""
    return mnemonic in _HANDLERS


def needs_alignment(mnemonic: str) -> bool:
    """Whether a memory operand of 16 bytes or more must be aligned to 16."""
    return mnemonic in ("movaps", "movapd", "movdqa")


def execute(cpu: Cpu, instruction: Instruction) -> Verdict | Stop:
    """Deal with a special instruction. A `Stop` is the fault that it raises."""
    if not instruction.mnemonic:
        return INVALID_OPCODE
    return _HANDLERS.get(instruction.mnemonic, reject)(cpu, instruction)


def reject(_: Cpu, instruction: Instruction) -> Stop:
    """Deal with an instruction that Unicorn does not know."""
    if instruction.mnemonic in ("", "ud0", "ud1", "ud2"):
        return INVALID_OPCODE
    raise TracerError(
        f"the emulated CPU cannot run `{instruction.mnemonic}`",
        "Build for plain x86-64 or i686: drop -march=native, -mavx and the like.",
    )


def _set(cpu: Cpu, **values: int) -> Verdict:
    for name, value in values.items():
        cpu[cpu.arch.registers["acdb".index(name)]] = value & 0xFFFFFFFF
    return Verdict.DONE


def _cpuid(cpu: Cpu, _: Instruction) -> Verdict:
    b, d, c = struct.unpack("<3I", b"AuthenticAMD")
    leaves = {0: (1, b, c, d), 1: (0xF00, 0x800, 0, 0x078BFBFF)}
    a, b, c, d = leaves.get(cpu[cpu.arch.registers[0]] & 0xFFFFFFFF, (0, 0, 0, 0))
    return _set(cpu, a=a, b=b, c=c, d=d)


def _rdtsc(cpu: Cpu, instruction: Instruction) -> Verdict:
    return _set(cpu, a=instruction.step, d=instruction.step >> 32)


_HANDLERS: dict[str, Callable[[Cpu, Instruction], Verdict | Stop]] = {
    "cpuid": _cpuid,
    "rdtsc": _rdtsc,
    **dict.fromkeys(("hlt", "cli", "sti", "in", "out"), lambda *_: GENERAL_PROTECTION),
}
