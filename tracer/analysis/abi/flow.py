"""Follows a function's code from its entry, to see what it takes from its caller."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tracer.analysis.abi.passing import VECTOR_REGISTERS
from tracer.binary.disassembly import Instruction, Operand, disassemble
from tracer.trace.program import Program

_THUNK = re.compile(rb"\x8b[\x04\x0c\x14\x1c\x2c\x34\x3c]\x24\xc3")
_CLEARS_ITSELF = ("xor", "sub", "sbb", "pxor", "xorps", "xorpd", "pcmpeqd")
# These keep part of their destination, which compilers use without caring what it held.
_MERGES = ("cvt", "sqrt", "movlp", "movhp", "movhlps", "round", "pinsr", "rcp", "rsqrt")
_STOPS = ("ret", "jmp", "hlt", "ud2", "int3")


@dataclass(frozen=True)
class Machine:
    """What is known before an instruction."""

    untouched: frozenset[str]
    """Registers that still hold what the caller left in them."""
    addresses: Mapping[str, int] = field(default_factory=dict)
    """Registers that point into the stack, as offsets from the CFA."""
    first_word: frozenset[str] = frozenset()
    """Registers that hold a copy of the word at the CFA."""

    def offset(self, operand: Operand | None) -> int | None:
        """Where a memory operand is, from the CFA."""
        if operand is None or operand.kind != "memory" or operand.register not in self.addresses:
            return None
        return None if operand.index else self.addresses[operand.register] + operand.value


def walk(
    program: Program, start: int, watched: frozenset[str], whole: bool
) -> Iterator[tuple[Instruction, Machine]]:
    """The instructions that `start` leads to, nearest first. It follows no jump table.

    Unless `whole`, a path ends once it has overwritten all the `watched` registers.
    """
    arch = program.arch
    pending = deque([(start, Machine(watched, {arch.sp: -arch.word}))])
    seen: dict[int, frozenset[str]] = {}
    while pending:
        pc, machine = pending.popleft()
        if (pc in seen and machine.untouched <= seen[pc]) or not (whole or machine.untouched):
            continue
        seen[pc] = machine.untouched | seen.get(pc, frozenset())
        if instruction := program.instruction_at(pc):
            yield instruction, machine
            after = _after(program, instruction, machine)
            pending += [(next, after) for next in _successors(program, instruction)]


def straight_line(program: Program, start: Instruction, most: int = 40) -> Iterator[Instruction]:
    """The instructions after this one, through calls, up to and with the first jump or return."""
    pc, end = start.end, extent(program, start.address).stop
    for _ in range(most):
        if pc == end or not (instruction := program.instruction_at(pc)):
            return
        yield instruction
        if instruction.is_jump or instruction.mnemonic in _STOPS:
            return
        pc = instruction.end


def inputs(instruction: Instruction) -> frozenset[str]:
    """The registers whose values matter to an instruction."""
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if mnemonic in ("nop", "cpuid"):
        return frozenset()
    if len(operands) < 2 or operands[0].kind != "register":
        return instruction.reads
    target, source = operands[:2]
    same = source.kind == "register" and source.register == target.register
    constant = source.value % (1 << 8 * target.size) if source.kind == "immediate" else None
    ignores = (
        (same and mnemonic in _CLEARS_ITSELF)
        or (not same and mnemonic.startswith(_MERGES))
        or (mnemonic, constant) in (("and", 0), ("or", (1 << 8 * target.size) - 1))
    )
    return instruction.reads - {target.register} if ignores else instruction.reads


def bytes_read(instruction: Instruction, register: str, word: int) -> int:
    """How much of a register an instruction uses."""
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if register.startswith("xmm"):
        return 4 if mnemonic == "movd" or "ss" in mnemonic else 8
    named = (each for each in operands if each.kind == "register" and each.read)
    sizes = [each.size for each in named if each.register == register]
    # `lea eax, [rdi + rsi]` adds the low halves, and `cdqe` extends one.
    usual = operands[0].size if mnemonic == "lea" else 4 if mnemonic in ("cdq", "cdqe") else word
    return max(sizes, default=usual)


def outputs(program: Program, instruction: Instruction) -> frozenset[str]:
    """The registers that an instruction may change; for a call, all that no callee preserves."""
    arch = program.arch
    if instruction.mnemonic != "call":
        return instruction.writes
    if register := thunk_register(program, instruction.target):
        return frozenset({register})
    if instruction.target == instruction.end:
        return frozenset()
    return frozenset({*arch.registers, *VECTOR_REGISTERS} - {*arch.callee_saved, arch.sp})


def follows_call_to_itself(program: Program, pc: int) -> bool:
    """Whether it is the `pop` of `call 1f; 1: pop`, by which i386 code learns its address."""
    return program.read(pc - 5, 5) == b"\xe8\0\0\0\0"


def thunk_register(program: Program, address: int | None) -> str:
    """The register into which the i386 function at `address` copies its return address, if so."""
    code = program.read(address, 4) if address and program.arch.word == 4 else b""
    return program.arch.registers[code[1] >> 3] if _THUNK.fullmatch(code) else ""


def extent(program: Program, address: int) -> range:
    """The user's function that holds `address`; empty if there is none."""
    module = program.module_at(address)
    symbols = module and program.symbols(module)
    if module and symbols and (symbol := symbols.locate(address - module.bias)):
        return range(symbol.start + module.bias, symbol.end + module.bias)
    return range(0)


def code_of(program: Program, addresses: range) -> bytes:
    """The bytes of a user's file at these addresses."""
    module = program.module_at(addresses.start)
    symbols = module and program.symbols(module)
    if module and symbols:
        return symbols.image.read(addresses.start - module.bias, len(addresses))
    return b""


def popped_bytes(program: Program, start: int, hops: int = 4) -> int | None:
    """The N of the `ret N` that ends a function or its tail calls; None if there is no `ret`."""
    code, exits = extent(program, start), []
    data = code_of(program, range(start, code.stop))
    for _, _, text in disassemble(program.arch, data, start, "intel"):
        mnemonic, _, operand = re.sub("^(repz?|bnd) ", "", text).partition(" ")
        if mnemonic == "ret":
            return int(operand or "0", 0)
        if mnemonic == "jmp" and operand.startswith("0x") and int(operand, 16) not in code:
            exits.append(int(operand, 16))
    found = (popped_bytes(program, target, hops - 1) for target in exits[:2] if hops)
    return next((pops for pops in found if pops is not None), None)


def _successors(program: Program, instruction: Instruction) -> list[int]:
    ends = instruction.mnemonic in _STOPS
    # What follows a call that never returns may be the next function.
    if (
        instruction.mnemonic == "call"
        and instruction.end == extent(program, instruction.address).stop
    ):
        ends = True
    following = [] if ends else [instruction.end]
    if instruction.is_jump and instruction.target is not None:
        following.append(instruction.target)
    return following


def _after(program: Program, instruction: Instruction, machine: Machine) -> Machine:
    changed = outputs(program, instruction)
    addresses = {r: offset for r, offset in machine.addresses.items() if r not in changed}
    addresses |= _new_addresses(program, instruction, machine)
    first_word = machine.first_word - changed
    if instruction.mnemonic == "mov" and instruction.operands[0].kind == "register":
        target, source = instruction.operands
        copied = source.kind == "register" and source.register in machine.first_word
        if copied or machine.offset(source) == 0:
            first_word |= {target.register}
    return Machine(machine.untouched - changed, addresses, first_word)


def _new_addresses(program: Program, instruction: Instruction, machine: Machine) -> dict[str, int]:
    """The registers that an instruction points into the stack."""
    arch, known, operands = program.arch, machine.addresses, instruction.operands
    target = operands[0].register if operands and operands[0].kind == "register" else ""
    source = operands[1] if len(operands) == 2 else None
    register, base, change = arch.sp, arch.sp, 0
    match instruction.mnemonic:
        case "push" | "pop":
            change = arch.word if instruction.mnemonic == "pop" else -arch.word
        case "leave":
            base, change = arch.fp, arch.word
        case "call" if instruction.target == instruction.end:
            change = -arch.word
        case "call" if instruction.target and arch.word == 4:
            change = popped_bytes(program, instruction.target) or 0
        case "add" | "sub" if target and source and source.kind == "immediate":
            sign = 1 << arch.bits - 1
            amount = ((source.value & arch.mask) ^ sign) - sign
            register = base = target
            change = amount if instruction.mnemonic == "add" else -amount
        case "mov" if target and source and source.kind == "register":
            register, base = target, source.register
        case "lea" if source and not source.index:
            register, base, change = target, source.register, source.value
        case _:
            return {}
    return {register: known[base] + change} if base in known else {}
