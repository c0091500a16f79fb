"""Runs single Thumb and RV32 instructions in plain Unicorn, beside what they are lifted to."""

import random
from collections import Counter

import unicorn
from unicorn import arm_const, riscv_const

from tests.support.bare_runs import rv32_engine, thumb_engine
from tracer.arch import CORTEX_M
from tracer.targets import target_of
from tracer.targets.effects import ARITHMETIC, Constant, Flow, Memory, Op, Register

_CODE, _DATA, _MASK = 0x1000, 0x10_0000, 0xFFFF_FFFF
# These depend on a state that the emulated processor lacks, or change it.
_PRIVILEGED = "msr", "mrs", "cps", "cdp", "wf", "it", "csr", "sg", "tt", "vlldm", "vlstm", "setend"
_RISCV_OPCODES = 0x03, 0x13, 0x17, 0x23, 0x2F, 0x33, 0x37, 0x63, 0x67, 0x6F


def check_random_instructions(arch, seed, count):
    """Each one changes no more than it is said to, and gives the values that its effects do."""
    rng, counts, target = random.Random(seed), Counter(), target_of(arch)
    machine = _Machine(arch)
    for _ in range(count):
        code = _encoding(arch, rng)
        lifted = target.lift(code, _CODE)
        if lifted is None or lifted.mnemonic.startswith(_PRIVILEGED) or "pc" in lifted.reads:
            continue
        if _is_unpredictable(lifted):
            continue
        before = {name: _DATA + 8 * rng.randrange(0x400, 0x800) for name in machine.numbers}
        if outcome := machine.step(code[: lifted.size], before):
            try:
                _compare(arch, lifted, before, machine, *outcome)
            except AssertionError as error:
                text = target.disassemble(code, _CODE, count=1)
                raise AssertionError(f"{code.hex()} {text}: {error}") from None
            counts["instructions"] += 1
    return counts


def _is_unpredictable(lifted):
    """As the architecture calls a load into the base register that it also moves on."""
    loaded = [each.target for each in lifted.effects if each.op is not Op.ADD]
    return any(each.op is Op.ADD and each.target in loaded for each in lifted.effects)


def _encoding(arch, rng):
    word = rng.getrandbits(32)
    if rng.random() < 0.6:
        if arch is CORTEX_M:
            word |= 0xE800 if rng.random() < 0.6 else 0xF000
        else:
            word = word & ~0x7F | rng.choice(_RISCV_OPCODES)
            word &= rng.choice((_MASK, 0x43FF_FFFF, 0x01FF_FFFF))
    return word.to_bytes(4, "little")


class _Machine:
    def __init__(self, arch):
        self.is_thumb = arch is CORTEX_M
        self.engine = thumb_engine() if self.is_thumb else rv32_engine()
        constants, prefix = (arm_const, "ARM") if self.is_thumb else (riscv_const, "RISCV")
        names = (*arch.registers, *target_of(arch).vector_registers)
        self.pc = getattr(constants, f"UC_{prefix}_REG_PC")
        self.numbers = {
            name: getattr(constants, f"UC_{prefix}_REG_{name.upper()}")
            for name in names
            if name != "zero"
        }
        self.data = random.Random(0).randbytes(0x4_0000)
        self.engine.mem_map(0, 0x100_0000)
        self.engine.mem_write(_DATA, self.data)
        self.engine.hook_add(unicorn.UC_HOOK_MEM_WRITE, self._note_store)
        self.context = self.engine.context_save()

    def step(self, code, registers):
        """The registers, the bytes stored and the next address; None if it faults."""
        engine, self.stored = self.engine, set()
        engine.context_restore(self.context)
        engine.mem_write(_CODE, code)
        engine.ctl_remove_cache(_CODE, _CODE + 4)
        engine.reg_write_batch([(self.numbers[name], value) for name, value in registers.items()])
        try:
            engine.emu_start(_CODE | self.is_thumb, _CODE + len(code), count=1)
        except unicorn.UcError:
            return None
        finally:
            for address in self.stored:
                engine.mem_write(address, self.read(address, 1).to_bytes())
        values = engine.reg_read_batch(list(self.numbers.values()))
        return dict(zip(self.numbers, values, strict=True)), self.stored, engine.reg_read(self.pc)

    def read(self, address, size):
        inside = 0 <= address - _DATA < len(self.data)
        return int.from_bytes(self.data[address - _DATA :][:size], "little") if inside else 0

    def _note_store(self, engine, access, address, size, value, _):
        self.stored.update(range(address, min(address + size, 0x100_0000)))


def _compare(arch, lifted, before, machine, after, stored, pc):
    changed = {name for name in before if before[name] != after[name]}
    assert changed <= lifted.writes, f"changes {changed - lifted.writes}"
    known, said = dict(before), set()
    to = lifted.destination and _value(lifted.destination, known, machine)
    for op, target, sources in lifted.effects:
        values = [_value(each, known, machine) for each in sources]
        if isinstance(target, Memory):
            said.update(range(start := _address(target, known), start + target.size))
        elif target:
            known[target.name] = None if None in values else _result(op, sources, values, known)
    assert stored <= said, "stores elsewhere"
    wrong = {name for name in after if known[name] not in (None, after[name])}
    assert not wrong, f"gives other values in {wrong}"
    places = {lifted.end} if lifted.goes_on and not lifted.is_call else set()
    if lifted.flow is Flow.NEXT or to is not None:
        assert pc & ~1 in places | {to and to & ~1}, f"goes on at {pc:#x}"


def _result(op, sources, values, known):
    if op is Op.ADDRESS:
        return _address(sources[0], known)
    if op is Op.SIGN_EXTEND:
        sign = 1 << 8 * sources[0].size - 1
        return (values[0] ^ sign) - sign & _MASK
    if op in ARITHMETIC and (op is not Op.SHL or values[1] < 32):
        return ARITHMETIC[op](*values) & _MASK
    return values[0] if op is Op.COPY else None


def _value(operand, known, machine):
    match operand:
        case Constant(value):
            return value & _MASK
        case Register(name, size):
            return known.get(name) and known[name] % 256**size
    return machine.read(_address(operand, known), operand.size)


def _address(memory, known):
    base, index = (known.get(name) or 0 for name in (memory.base, memory.index))
    return base + index * memory.scale + memory.offset & _MASK
