"""A function's signature from its code alone."""

from dataclasses import dataclass, field
from itertools import islice

from tracer.analysis.abi import callers, flow
from tracer.analysis.abi.model import Argument, Place, Signature, tie
from tracer.analysis.abi.passing import MS_HOME_BYTES, VECTOR_REGISTERS, rules_of
from tracer.binary.disassembly import Instruction
from tracer.trace.program import Program

_MOST_INSTRUCTIONS = 2000
_MOST_STACK_BYTES = 256
_MOST_SITES = 4


@dataclass
class Habits:
    """What a function does with all that its caller might have given it."""

    pops: int | None
    reads: dict[str, int] = field(default_factory=dict)
    """The registers that it reads before it writes them, and how many bytes of each."""
    pushes: set[str] = field(default_factory=set)
    """Those that it only pushes, which is also a way to move the stack pointer."""
    stack: dict[int, int] = field(default_factory=dict)
    """The offset and size of each read above the return address."""
    homes: set[int] = field(default_factory=set)
    """The offsets above the return address to which it copies those registers."""
    fills_first: bool = False
    """It writes through the word at its CFA, or calls something that may."""
    reads_through_first: bool = False
    returns_first: bool = False


def habits_of(program: Program, start: int, whole: bool) -> Habits:
    """Unless `whole`, only `pops` and the registers are complete."""
    arch = program.arch
    carriers = {r for rules in rules_of(arch) for r in (*rules.integers, *rules.vectors)}
    if not whole:
        carriers -= set(VECTOR_REGISTERS[1:])
    habits = Habits(flow.popped_bytes(program, start))
    watched = frozenset({*carriers, arch.registers[0]})
    for step in islice(flow.walk(program, start, watched, whole), _MOST_INSTRUCTIONS):
        _note_registers(habits, *step, arch.word)
        _note_memory(habits, *step)
    return habits


def _note_registers(
    habits: Habits, instruction: Instruction, machine: flow.Machine, word: int
) -> None:
    for register in flow.inputs(instruction) & machine.untouched:
        if instruction.mnemonic == "push" and instruction.memory is None:
            habits.pushes.add(register)
        else:
            size = flow.bytes_read(instruction, register, word)
            habits.reads[register] = max(habits.reads.get(register, 0), size)


def _note_memory(habits: Habits, instruction: Instruction, machine: flow.Machine) -> None:
    operand = instruction.memory
    offset = machine.offset(operand)
    if operand and offset is not None and offset >= 0 and instruction.mnemonic != "lea":
        if not operand.read and instruction.operands[-1].register in machine.untouched:
            habits.homes.add(offset)
        elif operand.read and offset < _MOST_STACK_BYTES and offset not in habits.homes:
            habits.stack[offset] = max(habits.stack.get(offset, 0), operand.size)
    if instruction.mnemonic == "call":
        habits.fills_first |= bool(machine.first_word)
    elif operand and operand.register in machine.first_word and instruction.mnemonic != "lea":
        habits.reads_through_first |= operand.read and not habits.fills_first
        habits.fills_first |= operand.written
    elif instruction.mnemonic == "ret" and "eax" in machine.first_word:
        habits.returns_first = True


def observed_signature(program: Program, start: int) -> Signature:
    """The arguments are the registers and stack words that the code reads."""
    arch, habits = program.arch, habits_of(program, start, whole=True)
    names = _x86_64_names if arch.word == 8 else _i386_names
    fitting = names(program, start, habits)
    rules = [rules for rules in rules_of(arch) if rules.name in fitting] or rules_of(arch)
    variadic = arch.word == 8 and habits.reads.get("rax") == 1
    order = (*rules[0].integers, *([] if variadic else rules[0].vectors))
    places = [Place(r, size=habits.reads[r]) for r in order if r in habits.reads]
    hidden = Place(size=arch.word) if fitting == ["cdecl"] and habits.pops else None
    offset = MS_HOME_BYTES if fitting == ["ms64"] else arch.word if hidden else 0
    end = max([habits.pops or 0, *(start + size for start, size in habits.stack.items())])
    while offset < min(end, _MOST_STACK_BYTES):
        places.append(Place(offset=offset, size=habits.stack.get(offset, arch.word)))
        offset += max(places[-1].size + -places[-1].size % arch.word, arch.word)
    return Signature(
        *tie(fitting),
        pops=habits.pops or 0,
        arguments=tuple(Argument("", None, (place,)) for place in places),
        result=Argument("", None),
        hidden=hidden,
        stack_bytes=offset,
        variadic=variadic,
    )


def _i386_names(program: Program, start: int, habits: Habits) -> list[str]:
    if habits.pushes - habits.reads.keys() or {"ecx", "edx"} & habits.reads.keys():
        for _, unread in _filled_by_callers(program, start):
            habits.reads |= {r: 4 for r in ("eax", "ecx", "edx") if r in unread - {*habits.reads}}
    used = habits.reads.keys() & {"eax", "ecx", "edx"}
    if "eax" in used or (used and habits.stack and habits.pops == 0):
        return ["regparm"] if used != {"ecx"} else []
    if used == {"ecx"}:
        return ["thiscall"] if habits.pops else ["fastcall", "thiscall"]
    if used:
        return ["fastcall"] if "ecx" in used or habits.pops else ["fastcall", "regparm"]
    returns_memory = habits.fills_first and habits.returns_first and not habits.reads_through_first
    has_more = any(offset >= 4 for offset in habits.stack)
    pops_hidden_pointer = habits.pops == 4 and (has_more or returns_memory)
    return ["stdcall"] if habits.pops and not pops_hidden_pointer else ["cdecl"]


def _x86_64_names(program: Program, start: int, habits: Habits) -> list[str]:
    used = habits.reads.keys()
    if any(offset < MS_HOME_BYTES for offset in habits.homes - habits.stack.keys()):
        return ["ms64"]
    if used & {"rdi", "rsi"} or any(offset < MS_HOME_BYTES for offset in habits.stack):
        return ["sysv64"]
    if not used & {"rcx", "rdx", "r8", "r9"}:
        return ["sysv64"]
    # These four serve both conventions, so it matters what else the callers fill.
    filled = _filled_by_callers(program, start)
    if any(unread & {"rdi", "rsi"} for _, unread in filled):
        return ["sysv64"]
    if any("rcx" in written for written, _ in filled) or {"rdi", "rsi"} & habits.pushes:
        return ["ms64"]
    if "rcx" not in used:
        return ["sysv64"]
    return ["ms64"] if habits.stack else ["sysv64", "ms64"]


def _filled_by_callers(program: Program, start: int) -> list[tuple[set[str], set[str]]]:
    sites = islice(callers.call_sites(program, start), _MOST_SITES)
    return [callers.filled_registers(program, site) for site in sites]
