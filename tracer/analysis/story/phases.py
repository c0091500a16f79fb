"""Tells which instructions build a function's frame, and which take it down."""

from itertools import islice

from tracer.analysis.abi import flow
from tracer.arch import Arch
from tracer.binary.disassembly import Instruction
from tracer.record.recording import Function
from tracer.trace.program import Program

_LONGEST_PROLOGUE = 80


def prologue(program: Program, function: Function, saved: tuple[str, ...]) -> dict[int, str]:
    """Each instruction of the prologue, with what it is for; empty for the one that reserves.

    The optimiser mixes a prologue with other work and moves it past early returns, but it ends
    before the first call.
    """
    arch, found = program.arch, {}
    unsaved, reserved, arguments_at = set(saved), False, ""
    for instruction in islice(program.instructions(function), _LONGEST_PROLOGUE):
        mnemonic, pc = instruction.mnemonic, instruction.address
        if mnemonic == "call" and not flow.thunk_register(program, instruction.target):
            break
        stored, operand = stored_register(arch, instruction), instruction.memory
        target, source = _registers(instruction)
        if stored in unsaved:
            found[pc] = f"saves the caller's {stored}"
            unsaved.remove(stored)
        elif mnemonic == "enter" or (mnemonic, target, source) == ("mov", arch.fp, arch.sp):
            # Optimised code may use the register as a plain pointer to a local.
            if not reserved:
                found[pc] = f"{arch.fp} now marks this frame"
        elif mnemonic == "lea" and operand and operand.register == arch.sp and not reserved:
            if operand.value > 0 and _realigns_next(program, instruction):
                found[pc], arguments_at = f"{target} points at the arguments", target
        elif (mnemonic, target) == ("and", arch.sp) and not reserved:
            found[pc] = f"aligns the stack to {-signed_immediate(instruction):,} bytes"
        elif mnemonic == "push" and operand and arguments_at and operand.register == arguments_at:
            found[pc] = "copy of the return address"
        elif arguments_at and stored == arguments_at:
            found[pc], arguments_at = f"saves the old {arch.sp}", ""
        elif not reserved and (adjustment(arch, instruction) or 0) < 0:
            found[pc], reserved = "", True
        unsaved -= flow.outputs(program, instruction)
    return found


def is_epilogue(program: Program, instruction: Instruction, saved: tuple[str, ...]) -> bool:
    """Whether an instruction raises the stack pointer on the last stretch of its function."""
    arch = program.arch
    if instruction.mnemonic in ("ret", "leave"):
        return True
    if arch.sp not in instruction.writes or not _raises(arch, instruction):
        return False
    rest = list(flow.straight_line(program, instruction))
    if not rest or not _leaves(program, rest[-1]) or any(i.mnemonic == "call" for i in rest):
        return False
    if instruction.mnemonic == "pop":
        register = _registers(instruction)[0]
        realigning = any(arch.sp in i.writes and register in i.reads for i in rest)
        return register in saved or realigning
    return not any(later.mnemonic == "leave" or _frees(arch, later) for later in rest)


def is_caller_save(program: Program, store: Instruction) -> bool:
    """Whether a register is stored, and read back after a call."""
    arch, place, called = program.arch, store.memory, False
    register = stored_register(arch, store)
    if place is None or register in ("", *arch.callee_saved):
        return False
    for later in flow.straight_line(program, store):
        called |= later.mnemonic == "call"
        source = later.memory
        if called and source and source.read and source.register == place.register:
            # Pushes may have moved the stack pointer meanwhile.
            reloads = later.mnemonic.startswith("mov") and _registers(later)[0] == register
            if source.value == place.value or (reloads and place.register == arch.sp):
                return True
    return False


def adjustment(arch: Arch, instruction: Instruction) -> int | None:
    """What an `add`, `sub` or `lea` adds to the stack pointer, if that is a constant."""
    if len(instruction.operands) != 2 or _registers(instruction)[0] != arch.sp:
        return None
    source = instruction.operands[1]
    if instruction.mnemonic in ("add", "sub") and source.kind == "immediate":
        return signed_immediate(instruction) * (1 if instruction.mnemonic == "add" else -1)
    from_itself = instruction.mnemonic == "lea" and source.register == arch.sp and not source.index
    return source.value if from_itself else None


def signed_immediate(instruction: Instruction) -> int:
    sign = 1 << 8 * instruction.operands[0].size - 1
    return (instruction.operands[1].value + sign) % (2 * sign) - sign


def stored_register(arch: Arch, instruction: Instruction) -> str:
    """The register that a `push` or a `mov` copies to the stack, if it is either."""
    target, source = _registers(instruction)
    if instruction.mnemonic == "push":
        return target
    operand = instruction.memory
    stores = instruction.mnemonic.startswith("mov") and operand and operand.written
    return source if stores and operand and operand.register in (arch.sp, arch.fp) else ""


def _registers(instruction: Instruction) -> tuple[str, str]:
    """The first two operands, each where it is a register."""
    names = [o.register if o.kind == "register" else "" for o in instruction.operands]
    first, second, *_ = *names, "", ""
    return first, second


def _realigns_next(program: Program, instruction: Instruction) -> bool:
    following = program.instruction_at(instruction.end)
    return following is not None and following.mnemonic == "and"


def _raises(arch: Arch, instruction: Instruction) -> bool:
    if instruction.mnemonic in ("add", "sub"):
        return (adjustment(arch, instruction) or 0) > 0
    return instruction.mnemonic in ("pop", "mov", "lea")


def _frees(arch: Arch, instruction: Instruction) -> bool:
    """Whether it drops locals. The `lea` that ends i386 `main` only undoes its realigning."""
    if _registers(instruction)[0] != arch.sp or instruction.mnemonic in ("push", "pop"):
        return False
    operand = instruction.memory
    return operand is None or operand.register in (arch.sp, arch.fp)


def _leaves(program: Program, last: Instruction) -> bool:
    if last.mnemonic != "jmp":
        return last.mnemonic == "ret"
    return last.target is None or last.target not in flow.extent(program, last.address)[1:]
