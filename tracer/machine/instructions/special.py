"""Runs, refuses or faults the instructions that the recorder stops at."""

from collections.abc import Callable
from enum import Enum, auto
from mmap import PROT_READ
from typing import NamedTuple

from tracer.errors import TracerError
from tracer.machine.cpu import Cpu
from tracer.machine.instructions import mnemonics
from tracer.machine.stops import Cause, Stop

INVALID_OPCODE = Stop(Cause.INTERRUPT, 6)
GENERAL_PROTECTION = Stop(Cause.INTERRUPT, 13)
_X87_ABANDONED = Stop(Cause.INTERRUPT, 15)
"""Raised by _x87.py at an instruction that an unmasked exception leaves without a result."""

_PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
_VEX, _EVEX = (b"\xc4", b"\xc5"), b"\x62"
_LOCK = b"\xf0"
_REX = bytes(range(0x40, 0x50))
_SEGMENT_LOADS = b"\x8e", b"\x0f\xa1", b"\x0f\xa9"
_X87_AND_SSE_STATE = 3
_DIRECTION, _ALIGNMENT_CHECK = 1 << 10, 1 << 18
_COMPARE_TO_FLAGS = "fcomi", "fcompi", "fucomi", "fucompi"
_WRONG_IN_SOME_FORMS = ("neg", "rorx", "shld", "shrd")
"""The planner picks out those forms."""
_OPEN_GATES = (3, 4, 0x80)
"""The interrupts that Linux lets a process raise."""

_DROP_FLAG = (
    "Build without {}, and without a -march or target attribute that implies it, such as "
    "-march=native. tracer runs everything up to -march=x86-64-v2."
)
_NOT_COMPILED = "Compilers do not emit it: take it out of the program's assembly code."
_SYSTEM_CALLS = "Make system calls with `int $0x80` at -m32, and with `syscall` at -m64."
_SETS_ALIGNMENT_CHECK = (
    "It sets the alignment-check flag, and tracer would not raise SIGBUS at a misaligned access. "
    "Leave bit 18 of the flags clear."
)
_AT_THE_EDGE = (
    "Its operand is at the very end of mapped memory, and the emulator reads past it. "
    "Leave 16 bytes after the data, or build with -O0."
)


class Instruction(NamedTuple):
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
    """Whether to stop at it. The recorder also stops at undecodable bytes."""
    return mnemonic in _HANDLERS or mnemonics.flag_to_drop(mnemonic) is not None


needs_alignment = mnemonics.needs_alignment


def execute(cpu: Cpu, instruction: Instruction) -> Verdict | Stop:
    """Deal with a special instruction. A `Stop` is the fault that it raises."""
    if instruction.mnemonic in _WRONG_IN_SOME_FORMS:
        return _calculate(cpu, instruction)
    return _HANDLERS.get(instruction.mnemonic, reject)(cpu, instruction)


def reject(cpu: Cpu, instruction: Instruction) -> Stop:
    """Refuse an instruction that Unicorn does not know, unless no processor does."""
    opcode = instruction.code.lstrip(_PREFIXES)
    flag = mnemonics.flag_to_drop(instruction.mnemonic)
    if opcode.startswith(_EVEX) and (flag or not instruction.mnemonic):
        flag = "-mavx512f"
    elif opcode.startswith(_VEX) and not instruction.mnemonic:
        flag = "-mavx"
    elif instruction.mnemonic in ("", "ud0", "ud1", "ud2") or instruction.code.startswith(_LOCK):
        return INVALID_OPCODE
    elif instruction.mnemonic in ("syscall", "sysenter"):
        raise _refusal(cpu, instruction, _SYSTEM_CALLS)
    raise _refusal(cpu, instruction, _DROP_FLAG.format(flag) if flag else _NOT_COMPILED)


def confirm(cpu: Cpu, instruction: Instruction, fault: Stop) -> Stop | None:
    """Pass on a fault of Unicorn's, unless a real processor might not have had it."""
    if fault == _X87_ABANDONED:
        if instruction.mnemonic.startswith(_COMPARE_TO_FLAGS):
            cpu.flags = cpu.flags & _DIRECTION | cpu.state.ft0[0]
        cpu.pc += len(instruction.code)
        return None
    if fault == GENERAL_PROTECTION and cpu.arch.word == 8 and _loads_segment(instruction):
        # A 64-bit guest has no descriptor table.
        raise _refusal(cpu, instruction, _NOT_COMPILED)
    if fault.cause is Cause.PAGE_FAULT and instruction.mnemonic in mnemonics.OVERREADING:
        from tracer.machine.instructions.operands import Operands

        if fault.number == PROT_READ and Operands(cpu, instruction.code).can_read(1):
            raise _refusal(cpu, instruction, _AT_THE_EDGE)
    return fault


def _loads_segment(instruction: Instruction) -> bool:
    return instruction.code.lstrip(_PREFIXES + _REX).startswith(_SEGMENT_LOADS)


def _refusal(cpu: Cpu, instruction: Instruction, fix: str) -> TracerError:
    from tracer.targets.x86.decoding import instruction_text

    if instruction.mnemonic:
        name = f"`{instruction_text(cpu.arch, instruction.code, cpu.pc)}`"
    else:
        name = f"the instruction that starts with {instruction.code[:6].hex(' ')}"
    return TracerError(f"tracer's CPU cannot run {name}", fix)


def _set(cpu: Cpu, **values: int) -> Verdict:
    """Set eax, ebx, ecx or edx, by its middle letter."""
    for name, value in values.items():
        cpu[cpu.arch.registers["acdb".index(name)]] = value & 0xFFFFFFFF
    return Verdict.DONE


def _rdtsc(cpu: Cpu, instruction: Instruction) -> Verdict:
    return _set(cpu, a=instruction.step, d=instruction.step >> 32)


def _rdtscp(cpu: Cpu, instruction: Instruction) -> Verdict:
    _set(cpu, c=0)
    return _rdtsc(cpu, instruction)


def _xgetbv(cpu: Cpu, _: Instruction) -> Verdict | Stop:
    if cpu[cpu.arch.registers[1]] & 0xFFFFFFFF:
        return GENERAL_PROTECTION
    return _set(cpu, a=_X87_AND_SSE_STATE, d=0)


def _rdpid(cpu: Cpu, instruction: Instruction) -> Verdict:
    from tracer.machine.instructions.operands import Operands

    Operands(cpu, instruction.code).set_result(0)
    return Verdict.DONE


def _rdrand(cpu: Cpu, instruction: Instruction) -> Verdict:
    from tracer.machine.instructions.integer import draw_random

    draw_random(cpu, instruction.code, instruction.step)
    return Verdict.DONE


def _calculate(cpu: Cpu, instruction: Instruction) -> Verdict | Stop:
    from tracer.machine.instructions.integer import calculate

    return calculate(cpu, instruction.mnemonic, instruction.code) or Verdict.DONE


def _interrupt(_: Cpu, instruction: Instruction) -> Verdict | Stop:
    return Verdict.PROCEED if instruction.code[-1] in _OPEN_GATES else GENERAL_PROTECTION


def _popf(cpu: Cpu, instruction: Instruction) -> Verdict:
    readable = cpu.memory.allows(cpu.sp, 4, PROT_READ)
    if readable and int.from_bytes(cpu.memory.peek(cpu.sp, 4), "little") & _ALIGNMENT_CHECK:
        raise _refusal(cpu, instruction, _SETS_ALIGNMENT_CHECK)
    return Verdict.PROCEED


def _proceed(*_: object) -> Verdict:
    """The stop itself is the cure: these read flags that Unicorn has not yet stored."""
    return Verdict.PROCEED


def _privileged(*_: object) -> Stop:
    """Unicorn checks the ring for all but these."""
    return GENERAL_PROTECTION


_HANDLERS: dict[str, Callable[[Cpu, Instruction], Verdict | Stop]] = {
    "rdtsc": _rdtsc,
    "rdtscp": _rdtscp,
    "rdpid": _rdpid,
    "xgetbv": _xgetbv,
    "int": _interrupt,
    **dict.fromkeys(("popfd", "popfq"), _popf),
    **dict.fromkeys(("rdrand", "rdseed"), _rdrand),
    **dict.fromkeys(("bextr", "blsi", "bzhi", "pdep"), _calculate),
    **dict.fromkeys(("cmpxchg8b", "cmpxchg16b"), _proceed),
    **dict.fromkeys(("in", "insb", "insw", "insd", "rdpmc", "invpcid"), _privileged),
    **dict.fromkeys(("out", "outsb", "outsw", "outsd"), _privileged),
}
