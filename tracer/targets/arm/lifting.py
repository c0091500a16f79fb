"""Lifts one Thumb instruction to neutral effects, from capstone's text for it.

The text is regular, and much quicker to get than capstone's operand objects. An instruction is
read as if it were outside any IT block and at address 0: `functions.py` supplies its context.
"""

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, Literal

from tracer.arch import CORTEX_M
from tracer.targets.effects import (
    Constant,
    Effect,
    Flow,
    Instruction,
    Memory,
    Op,
    Operand,
    Register,
)
from tracer.targets.firmware import SP, WORD, add, copy, instruction_of

PC, LR = Register("pc", WORD), Register("lr", WORD)
STACK_REGISTERS = ("msp", "psp", "msp_ns", "psp_ns", "sp_ns")

_MNEMONICS = {
    Op.ADD: "add addw",
    Op.SUB: "sub subw",
    Op.AND: "and",
    Op.OR: "orr",
    Op.XOR: "eor",
    Op.SHL: "lsl",
    Op.SHR: "lsr",
    Op.SAR: "asr",
    Op.SHUFFLE: "ror",
    Op.COMPUTE: "mul adc sbc rsb bic orn",
    Op.DIVIDE: "udiv sdiv",
}
_BINARY = {name: op for op, names in _MNEMONICS.items() for name in names.split()}
_COMPARISONS = {"cmp": Op.COMPARE, "cmn": Op.OTHER, "tst": Op.TEST, "teq": Op.OTHER}
_EXTENSIONS = {"uxtb": 1, "uxth": 2, "sxtb": 1, "sxth": 2}
_FLOWS = {"svc": Flow.SYSTEM_CALL, "udf": Flow.STOP, "trap": Flow.STOP}
_CONDITIONS: dict[str, Literal["equal", "unequal"]] = {"beq": "equal", "bne": "unequal"}
_SETS_FLAGS = re.compile(rf"({'|'.join(_BINARY)}|mov|mvn|rrx)s")
_BRANCH = re.compile(r"b(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)|cbn?z")
_MULTIPLE = re.compile(r"v?(push|pop)|[vf]?(ldm|stm)(ia|db)?x?")
_SINGLE = re.compile(r"v?(?P<way>ld|st)(r|a|l)(?P<only>ex)?(?P<signed>s)?(?P<size>[bhd])?t?")
_WRITES_NOTHING = re.compile(r"vcmpe?|vmsr|pl[di]w?|vl(ld|st)m")
_WRITES_TWO = re.compile(r"[us]m(ull|lal|lsld|aal)\w*")
_ACCUMULATES = re.compile(r"bfi|[us]m(lal|lsld|aal)\w*|v(n?ml|fn?m)[as]")
_JUMPS = ("mov", "add", "ldr", "ldm", "ldmdb", "pop")
_VECTOR = re.compile(r"v|sha\d|aes")
_OPERAND = re.compile(r"\[.*?\]!?|\{.*?\}|[^,\s][^,]*")
_NUMBER = re.compile(r"#-?(0x[0-9a-f]+|\d+)")
_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
_REGISTERS: dict[str, tuple[Register, ...]] = {
    **{name: (Register(name, WORD),) for name in CORTEX_M.dwarf_registers if name},
    **{alias: (Register(name, WORD),) for alias, name in _ALIASES.items()},
    **{f"d{n}": (Register(f"s{2 * n}", WORD), Register(f"s{2 * n + 1}", WORD)) for n in range(32)},
}


@cache
def engine() -> Any:
    import capstone

    mode = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
    return capstone.Cs(capstone.CS_ARCH_ARM, mode)


def lift(code: bytes, address: int) -> Instruction | None:
    """The first instruction of `code`; None if it is invalid."""
    lifted = _at_zero(code[: size_of(code)])
    if lifted is None:
        return None
    if isinstance(lifted.destination, Constant):
        target = lifted.destination.value + address & CORTEX_M.mask
        lifted = lifted._replace(destination=Constant(target))
    return Instruction(address, *lifted[1:])


def size_of(code: bytes) -> int:
    return 4 if code[1:2] >= b"\xe8" else 2


@lru_cache(1 << 16)
def _at_zero(code: bytes) -> Instruction | None:
    is_extension = len(code) == 4 and code[1] & 0xEC == 0xEC
    if is_extension and (code[1] & 3 == 3 or code[3] & 0x0E != 0x0A):
        return _coprocessor(code)
    for _, size, mnemonic, operands in engine().disasm_lite(code, 0, 1):
        # capstone also knows the A profile's vectors, and forms whose effect is not defined.
        if is_extension or not _VECTOR.match(mnemonic):
            with suppress(LookupError, ValueError):
                return _lifted(size, mnemonic.partition(".")[0], _OPERAND.findall(operands))
    return None


def _coprocessor(code: bytes) -> Instruction | None:
    """capstone knows either these or the floating point of ARMv8. None may touch memory."""
    is_pair = code[1] & 3 == 0 and code[0] & 0xE0 == 0x40
    if not is_pair and code[1] & 3 != 2:
        return None
    is_read = code[0] & 0x10 and (is_pair or code[2] & 0x10)
    numbers = (code[3] >> 4, code[0] & 15)[: 1 + is_pair] if is_read else ()
    names = (name for number, name in enumerate(CORTEX_M.registers) if number in numbers)
    return instruction_of(4, "cdp", (Effect(Op.OTHER, Register(name, WORD)) for name in names))


def _lifted(size: int, mnemonic: str, words: list[str]) -> Instruction | None:
    name = mnemonic[:-1] if _SETS_FLAGS.fullmatch(mnemonic) else mnemonic
    if transfer := _transfer(size, name, words):
        return transfer
    if _MULTIPLE.fullmatch(name):
        effects = _multiple(name, words)
    elif access := _SINGLE.fullmatch(name):
        effects = _single(access, words)
    else:
        effects = _computation(name, words)
    jump = next((each for each in effects if each.target == PC), None)
    others = [each for each in effects if each is not jump]
    # A push or a pop moves the stack pointer over the words that it stores or loads.
    moved = instruction_of(size, mnemonic, others).adds_to(SP.name) if len(effects) > 1 else 0
    pushes, pops = (moved or 0) < 0, (moved or 0) > 0
    flow, destination = _FLOWS.get(name, Flow.NEXT), None
    if jump:
        if name not in _JUMPS or any(isinstance(each, Constant) for each in jump.sources):
            return None
        destination = jump.sources[-1]
        is_return = jump.op is Op.COPY and (pops or destination == LR)
        flow = Flow.RETURN if is_return else Flow.JUMP
        if jump.op is not Op.COPY:
            # Where it leads is a sum, which no operand holds.
            others, destination = [Effect(Op.OTHER, None, jump.sources)], None
    return instruction_of(size, mnemonic, others, flow, destination)._replace(
        pushes=pushes,
        pops=pops,
        sets_flags=name != mnemonic or name in (*_COMPARISONS, "vmrs", "msr"),
        floating=name.startswith("v"),
    )


def _transfer(size: int, name: str, words: list[str]) -> Instruction | None:
    if name in ("tbb", "tbh"):
        return instruction_of(
            size, name, [Effect(Op.OTHER, None, (_memory(words[0], 1),))], Flow.JUMP
        )
    if name in ("bl", "blx", "blxns"):
        return instruction_of(size, name, [Effect(Op.OTHER, LR)], Flow.CALL, _operand(words[0]))
    if name in ("b", "bx", "bxns"):
        to = _operand(words[0])
        return instruction_of(size, name, [], Flow.RETURN if to == LR else Flow.JUMP, to)
    if _BRANCH.fullmatch(name):
        tests = [Effect(Op.COMPARE, None, (_operand(each), Constant(0))) for each in words[:-1]]
        branch = instruction_of(size, name, tests, Flow.BRANCH, _operand(words[-1]))
        return branch._replace(condition=_CONDITIONS.get(name, ""))
    return None


def _multiple(name: str, words: list[str]) -> list[Effect]:
    registers = _registers(words[-1].strip("{}").split(", "))
    base = _REGISTERS[words[0].rstrip("!")][0] if len(words) > 1 else SP
    # The forms of `fstmx` take a word more than their registers.
    size = WORD * (len(registers) + name.endswith("x"))
    start = -size if "push" in name or "db" in name else 0
    is_load = "pop" in name or "ldm" in name
    effects = _moves(registers, Memory(base.name, start, WORD), is_load)
    moves_base = len(words) == 1 or words[0].endswith("!")
    return effects + [add(base, start or size)] * moves_base


def _single(access: re.Match[str], words: list[str]) -> list[Effect]:
    position = next(index for index, word in enumerate(words) if word.startswith("["))
    registers, is_load = _registers(words[:position]), access["way"] == "ld"
    memory = _memory(words[position], {"b": 1, "h": 2}.get(access["size"], WORD))
    status = [Effect(Op.OTHER, registers.pop(0))] if access["only"] and not is_load else []
    effects = _moves(registers, memory, is_load) + status
    if access["signed"]:
        effects = [each._replace(op=Op.SIGN_EXTEND) for each in effects]
    steps = (
        [memory.offset] if words[position].endswith("!") else map(_number, words[position + 1 :])
    )
    return effects + [add(Register(memory.base, WORD), step) for step in steps]


def _moves(registers: list[Register], first: Memory, is_load: bool) -> list[Effect]:
    places = [first._replace(offset=first.offset + WORD * n) for n in range(len(registers))]
    pairs = list(zip(registers, places, strict=True))
    if not is_load:
        return [copy(place, register._replace(size=place.size)) for register, place in pairs]
    # Effects happen in order, so the base is loaded last.
    return [copy(*pair) for pair in sorted(pairs, key=lambda pair: pair[0].name == first.base)]


def _computation(name: str, words: list[str]) -> list[Effect]:
    registers = _registers(words)
    if name == "msr" and words[0] in STACK_REGISTERS:
        return [copy(Register(words[0], WORD), registers[0])]
    if not words or words[0] not in _REGISTERS or _WRITES_NOTHING.fullmatch(name):
        return [Effect(Op.OTHER, None, tuple(registers))] if registers else []
    if name == "vmov" and len(registers) in (2, 4) and not _is_partial(words):
        half = len(registers) // 2
        return [copy(*pair) for pair in zip(registers[:half], registers[half:], strict=True)]
    if all(word in _REGISTERS or _NUMBER.fullmatch(word) for word in words):
        if (plain := _plain(name, registers[0], list(map(_operand, words[1:])))) is not None:
            return plain
    elif name == "add" and len(registers) == 3 and words[-1].startswith("lsl #"):
        target, base, index = registers
        scale = 1 << _number(words[-1][4:])
        return [Effect(Op.ADDRESS, target, (Memory(base.name, 0, WORD, index.name, scale),))]
    if name in _COMPARISONS:
        return [Effect(Op.OTHER, None, tuple(registers))]
    count = 2 if _WRITES_TWO.fullmatch(name) else len(_REGISTERS[words[0]])
    sources = tuple(registers if _ACCUMULATES.fullmatch(name) else registers[count:])
    return [Effect(Op.OTHER, target, sources) for target in registers[:count]]


def _is_partial(words: list[str]) -> bool:
    """Whether a `vmov` takes a constant, or one half of a double register."""
    return not all(word in _REGISTERS for word in words)


def _plain(name: str, target: Register, sources: list[Operand]) -> list[Effect] | None:
    """The effects of an operation on whole registers and numbers, if it is a common one."""
    if name in _COMPARISONS:
        return [Effect(_COMPARISONS[name], None, (target, *sources))]
    if name in _BINARY and len(sources) == 1:
        sources = [target, *sources]
    match name, sources:
        case "mov" | "movw", [source]:
            return [] if source == target else [copy(target, source)]
        case "mvn", [Constant(value)]:
            return [copy(target, Constant(~value))]
        case "mvn", [source]:
            return [Effect(Op.XOR, target, (source, Constant(-1)))]
        case "movt", [Constant(value)]:
            high = Constant(CORTEX_M.signed(value << 16))
            return [
                Effect(op, target, (target, n))
                for op, n in ((Op.AND, Constant(0xFFFF)), (Op.OR, high))
            ]
        case ("adr", [Constant(value)]) | ("addw", [Register("pc"), Constant(value)]):
            return [Effect(Op.ADDRESS, target, (Memory(PC.name, value, WORD),))]
        case "subw", [Register("pc"), Constant(value)]:
            return [Effect(Op.ADDRESS, target, (Memory(PC.name, -value, WORD),))]
        case "bfc", [Constant(low), Constant(bits)]:
            mask = CORTEX_M.signed(~((1 << bits) - 1 << low))
            return [Effect(Op.AND, target, (target, Constant(mask)))]
        case "bic", [source, Constant(value)]:
            return [Effect(Op.AND, target, (source, Constant(~value)))]
        case "rsb", [first, second]:
            return [Effect(Op.SUB, target, (second, first))]
        case "add", [first, second] if second == target:
            return [Effect(Op.ADD, target, (second, first))]
        case _, [Register() as source] if name in _EXTENSIONS:
            op = Op.COPY if name.startswith("u") else Op.SIGN_EXTEND
            return [Effect(op, target, (source._replace(size=_EXTENSIONS[name]),))]
    return [Effect(_BINARY[name], target, tuple(sources))] if name in _BINARY else None


def _registers(words: list[str]) -> list[Register]:
    """A double register is its two halves."""
    return [register for word in words for register in _REGISTERS.get(word, ())]


def _operand(word: str) -> Operand:
    return _REGISTERS[word][0] if word in _REGISTERS else Constant(_number(word))


def _number(word: str) -> int:
    return CORTEX_M.signed(int(word.removeprefix("#"), 0))


def _memory(word: str, size: int) -> Memory:
    base, *rest = word.strip("[]!").split(", ")
    name = _REGISTERS[base][0].name
    if rest and rest[0] in _REGISTERS:
        scale = 1 << _number(rest[1].removeprefix("lsl ")) if rest[1:] else 1
        return Memory(name, 0, size, _REGISTERS[rest[0]][0].name, scale)
    return Memory(name, _number(rest[0]) if rest else 0, size)
