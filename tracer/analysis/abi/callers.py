"""What a caller's code says of a call: the registers that it fills, and the one it reads back."""

import re
from collections.abc import Iterator
from itertools import islice

from tracer.analysis.abi import flow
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
    written: set[str] = set()
    unread: set[str] = set()
    for instruction in _lead_up(program, site):
        unread -= flow.inputs(instruction)
        changed = flow.outputs(program, instruction)
        if instruction.mnemonic == "call" or instruction.mnemonic in ("jmp", "ret"):
            written, unread = set(), set()
        elif instruction.mnemonic != "pop":
            written, unread = written | changed, unread | changed
    return written, unread


def used_result(program: Program, address: int, registers: frozenset[str]) -> str:
    """Which of `registers` the code that a call returns to reads; empty for none."""
    for instruction, machine in islice(flow.walk(program, address, registers, False), _LOOK_AHEAD):
        if used := flow.inputs(instruction) & machine.untouched:
            return min(used)
    return ""


def _lead_up(program: Program, site: int) -> list[Instruction]:
    start = flow.extent(program, site).start
    module = program.module_at(site)
    symbols = module and program.symbols(module)
    if not module or not symbols or not 0 < start <= site:
        return []
    code = symbols.image.read(start - module.bias, site - start)
    addresses = [address for address, _, _ in disassemble(program.arch, code, start)]
    return list(filter(None, map(program.instruction_at, addresses[-_LOOK_BACK:])))
