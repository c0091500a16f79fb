"""Reads a function's code for what a run's writes do not show: what is stored, read or pointed to.

It follows each path from the entry once, and knows of a register only where its value came from.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tracer.analysis.abi.flow import thunk_register
from tracer.analysis.layout.sites import Act, Site, carried_bytes
from tracer.binary.disassembly import Instruction, Operand
from tracer.record.recording import Function
from tracer.trace.program import Program

_LONGEST_PROLOGUE = 100
_CANARIES = {("fs", 0x28), ("gs", 0x14)}
_POINTER_ARGUMENTS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")


class Origin(NamedTuple):
    """A value: a register's at entry, a stack address, the canary, or the return address."""

    kind: Literal["entry", "address", "canary", "return_address"]
    register: str = ""
    offset: int = 0


class Access(NamedTuple):
    """An instruction's use of the stack at a steady offset."""

    kind: Literal["read", "store", "push", "pop", "address"]
    pc: int
    offset: int
    size: int
    register: str = ""
    """The one that is stored, pushed or popped."""
    origin: Origin | None = None
    """What that register held."""


_Registers = dict[str, Origin]


class Walk:
    """Covers the prologue, or with `whole` the entire function."""

    def __init__(
        self, program: Program, function: Function, sites: Sequence[Site], whole: bool
    ) -> None:
        self.accesses: list[Access] = []
        self.fp_offset: int | None = None
        self.bases: dict[str, int] = {}
        """Other registers that the prologue points at the frame, as clang's base pointer is."""
        self.alignment = 0
        self.aligned_from = 0
        """The stack pointer that is rounded down."""
        self.realigned_at = 0
        """The top of the gap that this leaves."""
        self.after_realigning = 0
        """The address of the next instruction."""
        self._program, self._arch, self._function = program, program.arch, function
        self._rows = program.unwind_rows(function)
        self._sp_after = {s.pc: s.sp for s in sites if s.act in (Act.PUSH, Act.MOVE)}
        self._seen: dict[int, dict[str, int]] = {}
        self._whole = whole
        names = (*self._arch.registers, *(f"xmm{n}" for n in range(16)))
        entry = {name: Origin("entry", name) for name in names}
        self._follow(function.start, entry | {self._arch.sp: _address(-self._arch.word)})
        # Jump tables and cold parts are found by having run.
        for site in sites if whole else ():
            if site.act in (Act.STORE, Act.CALL):
                known = {self._arch.sp: site.sp, self._arch.fp: self.fp_offset}
                self._follow(site.pc, {name: _address(at) for name, at in known.items() if at})

    def address_in(self, register: str, pc: int) -> int | None:
        """The steady offset that a register points to before an instruction, if it is known."""
        return self._seen.get(pc, {}).get(register)

    def unwound_sp(self, pc: int) -> int | None:
        """The stack pointer before an instruction, if the call frame information tells."""
        linked = pc - self._program.bias(self._function)
        position = bisect_right(self._rows, linked, key=lambda row: row.start)
        row = self._rows[position - 1] if position else None
        known = row and linked < row.end and row.cfa
        return -known[1] if known and known[0] == self._arch.sp else None

    def _follow(self, start: int, registers: _Registers) -> None:
        pending = [(start, registers)]
        while pending and (self._whole or len(self._seen) < _LONGEST_PROLOGUE):
            pc, registers = pending.pop()
            instruction = None if pc in self._seen else self._program.instruction_at(pc)
            if instruction is None:
                continue
            if (sp := self.unwound_sp(pc)) is not None:
                registers[self._arch.sp] = _address(sp)
            self._seen[pc] = {n: v.offset for n, v in registers.items() if v.kind == "address"}
            goes_on = self._run(instruction, registers)
            if pc in self._sp_after:
                registers[self._arch.sp] = _address(self._sp_after[pc])
            if instruction.is_jump and self._inside(target := instruction.target or 0):
                pending.append((target, dict(registers)))
            if goes_on and self._inside(instruction.end):
                pending.append((instruction.end, registers))

    def _inside(self, pc: int) -> bool:
        return self._function.start <= pc < self._function.end

    def _run(self, instruction: Instruction, registers: _Registers) -> bool:
        """Apply an instruction, and say whether the walk goes on to the next."""
        mnemonic, arch = instruction.mnemonic, self._arch
        if mnemonic == "call":
            return self._call(instruction, registers)
        sp, result = registers[arch.sp].offset, self._result(instruction, registers)
        self._note_memory(instruction, registers)
        if mnemonic in ("push", "pop", "enter"):
            sp = self._push_or_pop(instruction, registers)
        for name in instruction.writes:
            registers.pop(name, None)
        registers[arch.sp] = _address(sp)
        if mnemonic == "enter":
            self.fp_offset = sp
            registers[arch.fp] = _address(sp)
        elif result:
            registers[instruction.operands[0].register] = result
            self._note_base(instruction.operands[0].register, result)
        elif mnemonic == "and" and _is(instruction.operands[0], arch.sp) and not self.alignment:
            self.aligned_from, self.alignment = sp, -instruction.operands[1].value & arch.mask
            self.realigned_at = sp + carried_bytes(self._program, instruction.address)
            self.after_realigning = instruction.end
        return mnemonic not in ("ret", "jmp", "hlt", "ud2")

    def _result(self, instruction: Instruction, registers: _Registers) -> Origin | None:
        """What an instruction leaves in its first operand, if that is a register and known."""
        if len(instruction.operands) != 2 or instruction.operands[0].kind != "register":
            return None
        mnemonic, (target, source) = instruction.mnemonic, instruction.operands
        if mnemonic.startswith("mov"):
            return self._value(source, registers)
        if mnemonic == "lea" and not source.index:
            offset = _offset(source, registers)
            return None if offset is None else _address(offset)
        held = registers.get(target.register)
        moves = mnemonic in ("add", "sub") and source.kind == "immediate"
        if moves and held and held.kind == "address":
            half = 1 << self._arch.bits - 1
            amount = (source.value + half & self._arch.mask) - half
            return _address(held.offset + (amount if mnemonic == "add" else -amount))
        return None

    def _value(self, operand: Operand, registers: _Registers) -> Origin | None:
        if operand.kind == "register":
            return registers.get(operand.register)
        if (operand.segment, operand.value) in _CANARIES:
            return Origin("canary")
        is_return_address = _offset(operand, registers) == -self._arch.word
        return Origin("return_address") if is_return_address else None

    def _note_memory(self, instruction: Instruction, registers: _Registers) -> None:
        memory, pc = instruction.memory, instruction.address
        if instruction.mnemonic == "push" or (instruction.mnemonic == "mov" and memory):
            self._note_escape(pc, self._value(instruction.operands[-1], registers))
        offset = _offset(memory, registers) if memory else None
        if memory is None or offset is None or _is(instruction.operands[0], self._arch.sp):
            return
        if instruction.mnemonic == "lea" or memory.index:
            self.accesses.append(Access("address", pc, offset, 0))
        elif memory.read or not memory.written:
            self.accesses.append(Access("read", pc, offset, memory.size))
        else:
            source = instruction.operands[-1]
            name = source.register if source.kind == "register" else ""
            self.accesses.append(
                Access("store", pc, offset, memory.size, name, registers.get(name))
            )

    def _note_escape(self, pc: int, value: Origin | None) -> None:
        """An address may come from a plain `mov`, as that of the lowest local does."""
        if value and value.kind == "address":
            self.accesses.append(Access("address", pc, value.offset, 0))

    def _push_or_pop(self, instruction: Instruction, registers: _Registers) -> int:
        word, pc, sp = self._arch.word, instruction.address, registers[self._arch.sp].offset
        operand = instruction.operands[0]
        if instruction.mnemonic == "enter":
            operand = Operand("register", word, self._arch.fp)
        name = operand.register if operand.kind == "register" else ""
        if instruction.mnemonic == "pop":
            self.accesses.append(Access("pop", pc, sp, word, name))
            return sp + word
        origin = self._value(operand, registers)
        self.accesses.append(Access("push", pc, sp - word, word, name, origin))
        return sp - word

    def _note_base(self, register: str, value: Origin) -> None:
        if value.kind != "address" or register == self._arch.sp:
            return
        self.bases.setdefault(register, value.offset)
        if register == self._arch.fp and self.fp_offset is None:
            # A frame pointer points at its own saved copy; otherwise it is any register.
            saved = (a.offset for a in self.accesses if a.origin == Origin("entry", register))
            self.fp_offset = value.offset if value.offset in saved else None

    def _call(self, instruction: Instruction, registers: _Registers) -> bool:
        arch, target = self._arch, instruction.target
        if target == instruction.end:
            registers[arch.sp] = _address(registers[arch.sp].offset - arch.word)
            return True
        if loaded := thunk_register(self._program, target):
            registers.pop(loaded, None)
            return True
        for name in set(registers) - {*arch.callee_saved, arch.sp}:
            held = registers.pop(name)
            if name in _POINTER_ARGUMENTS:
                self._note_escape(instruction.address, held)
        return self._whole


def _address(offset: int) -> Origin:
    return Origin("address", offset=offset)


def _offset(operand: Operand, registers: _Registers) -> int | None:
    """The steady offset that a memory operand starts from, if it is in the frame."""
    base = registers.get(operand.register) if operand.kind == "memory" else None
    return base.offset + operand.value if base and base.kind == "address" else None


def _is(operand: Operand, register: str) -> bool:
    return operand.kind == "register" and operand.register == register
