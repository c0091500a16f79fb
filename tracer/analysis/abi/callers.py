"""What a caller's code says of a call: the registers that it fills, and the one it reads back."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from tracer.analysis.abi import flow
from tracer.analysis.abi.model import Place
from tracer.arch import Arch
from tracer.binary.disassembly import Instruction, disassemble
from tracer.trace.program import Program

_LOOK_BACK = 48
_LOOK_AHEAD = 60


def call_sites(program: Program, target: int) -> Iterator[int]:
    """The direct calls of a function from its own module."""
    module = program.module_at(target)
    symbols = module and program.symbols(module)
    if not module or not symbols:
        return
    for section in symbols.image.sections:
        code = symbols.image.contents(section) if section.executable else b""
        for call in re.finditer(rb"\xe8(?=(...[\x00\xff]))", code, re.DOTALL):
            site = module.bias + section.address + call.start()
            if site + 5 + int.from_bytes(call[1], "little", signed=True) == target:
                yield site


def filled_registers(program: Program, site: int) -> tuple[set[str], set[str]]:
    """The registers written just before a call, and those of them that only the callee can read."""
    written, unread, read = set[str](), set[str](), set[str]()
    for instruction in lead_up(program, site):
        if instruction.mnemonic in ("call", "jmp", "ret"):
            break
        if instruction.mnemonic != "pop":
            unread |= instruction.writes - read - written
            written |= instruction.writes
        read |= flow.inputs(instruction)
    return written, unread


def used_result(program: Program, address: int) -> Place | None:
    """The result register that is read by the code that a call returns to."""
    registers = frozenset({program.arch.registers[0], "xmm0"})
    for instruction, machine in islice(flow.walk(program, address, registers, False), _LOOK_AHEAD):
        for register in sorted(flow.inputs(instruction) & machine.untouched):
            return Place(register, size=flow.bytes_read(instruction, register, program.arch.word))
    return None


def previous_call(program: Program, pc: int) -> Instruction | None:
    """The last call shortly before an instruction, in address order."""
    calls = (each for each in lead_up(program, pc) if each.mnemonic == "call")
    return next((c for c in calls if not flow.thunk_register(program, c.target)), None)


def lead_up(program: Program, pc: int) -> Iterator[Instruction]:
    """The instructions before `pc` in its function, the nearest first."""
    code = flow.extent(program, pc)
    addresses = _addresses(program.arch, flow.code_of(program, code), code.start)
    position = bisect_left(addresses, pc) if pc in code else 0
    earlier = reversed(addresses[max(position - _LOOK_BACK, 0) : position])
    return filter(None, map(program.instruction_at, earlier))


@lru_cache(64)
def _addresses(arch: Arch, code: bytes, start: int) -> list[int]:
    return [address for address, _, _ in disassemble(arch, code, start)]
