"""Says in plain words why an instruction writes the stack or moves the stack pointer."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from typing import Literal

from tracer.analysis.abi import callers, flow
from tracer.analysis.abi.model import Signature
from tracer.analysis.abi.passing import MS_HOME_BYTES
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Slot
from tracer.analysis.story import phases
from tracer.binary.disassembly import Instruction, register_part
from tracer.record.recording import Function
from tracer.text import counted

Phase = Literal["", "prologue", "epilogue"]

_MOST_NAMED = 3
_CALL_ALIGNMENT = 16
_CANARY_DISTANCE = 8
_RESERVED_AS = {"outgoing": "arguments", "va_save": "saved registers", "local": "locals"}


@dataclass(frozen=True, slots=True)
class Reason:
    phase: Phase = ""
    text: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.phase, self.text)))


class Reasons:
    """Offsets count from the CFA. Library code has no layout, and gets what its code alone says."""

    def __init__(self, layouts: Layouts) -> None:
        self._layouts, self._program = layouts, layouts.program
        self._arch = self._program.arch
        self._prologue = cache(self._find_prologue)
        self.instruction = cache(self._instruction)
        self.write = lru_cache(1 << 14)(self._write)
        self.move = lru_cache(1 << 14)(self._move)

    def _instruction(self, function: Function, pc: int) -> Reason:
        """For any instruction, whatever it did. The text is empty for plain arithmetic."""
        instruction, prologue = self._program.instruction_at(pc), self._prologue(function)
        if pc in prologue:
            return Reason("prologue", prologue[pc] or "reserves the frame")
        if instruction is None:
            return Reason()
        # With nothing reserved, a last `add` can only be removing arguments.
        removes = instruction.mnemonic == "add" and "" not in prologue.values()
        if not removes and phases.is_epilogue(self._program, instruction, self._saved(function)):
            return Reason("epilogue", self._epilogue(function, instruction))
        if instruction.mnemonic != "call":
            return Reason("", self._access(function, instruction))
        if register := flow.thunk_register(self._program, instruction.target):
            return Reason("", f"puts its own address in {register}, to find globals")
        if instruction.target == instruction.end:
            return Reason("", "pushes its own address")
        return Reason("", "pushes the return address and jumps")

    def _write(self, function: Function, pc: int, offset: int, size: int, cfa: int) -> Reason:
        """For a store into the function's own frame or arguments."""
        static, instruction = self.instruction(function, pc), self._program.instruction_at(pc)
        if static.phase or not function.user or not instruction or instruction.mnemonic == "call":
            return static
        label = self._layouts.label(function, offset, size, pc, cfa)
        if label.role == "canary" and self._stores_canary(pc):
            return Reason("prologue", label.description)
        if label.role == "va_save":
            return Reason("prologue", f"{label.description}, for va_arg")
        if label.role == "padding" and instruction.mnemonic == "push":
            return Reason("", "pads, to align the stack")
        if label.is_linkage:
            return Reason("", f"overwrites the {label.description}")
        copies = label.role in ("parameter", "argument")
        if copies and self._in_first_statement(function, pc):
            return Reason("prologue", label.description + self._source(function, instruction))
        stored = phases.stored_register(self._arch, instruction)
        kept = label.role == "temporary" and phases.is_caller_save(self._program, instruction)
        if stored and (kept or label.role == "saved_register"):
            return Reason("", f"saves {stored}, which the call may change")
        return Reason("", label.description if label.slot else "outside its frame")

    def _move(self, function: Function, pc: int, before: int, after: int, cfa: int) -> Reason:
        """For a move of the stack pointer that is no push, call or return."""
        static, instruction = self.instruction(function, pc), self._program.instruction_at(pc)
        if instruction is None:
            return static
        if self._prologue(function).get(pc) == "":
            return Reason("prologue", self._reserves(function, after, before, cfa))
        if instruction.mnemonic == "ret":
            return Reason(static.phase, "pops what is not its return address")
        if static.phase:
            return static
        if instruction.mnemonic == "pop":
            return Reason("", self._pops(function, instruction, before, cfa))
        if instruction.mnemonic == "and":
            return Reason(
                "", f"aligns the stack to {-phases.signed_immediate(instruction):,} bytes"
            )
        if phases.adjustment(self._arch, instruction) is None:
            verb = "allocates" if after < before else "gives back"
            return Reason("", f"{verb} {counted(abs(after - before), 'byte')} at run time")
        if after < before:
            return Reason("", self._lowers(function, instruction, after, before, cfa))
        return Reason("", self._removes(pc, after - before))

    def _find_prologue(self, function: Function) -> dict[int, str]:
        return phases.prologue(self._program, function, self._saved(function))

    def _saved(self, function: Function) -> tuple[str, ...]:
        if not function.user:
            return self._arch.callee_saved
        return self._layouts.signature_of(function).callee_saved(self._arch)

    def _epilogue(self, function: Function, instruction: Instruction) -> str:
        fp, register = self._arch.fp, next((o.register for o in instruction.operands), "")
        if instruction.mnemonic == "ret" and instruction.operands:
            signature = self._layouts.signature_of(function) if function.user else None
            return _callee_removes(signature, instruction.operands[0].value)
        if instruction.mnemonic == "ret":
            return "pops the return address and jumps there"
        if instruction.mnemonic == "leave":
            return f"frees the frame, restores {fp}"
        if instruction.mnemonic == "pop":
            kept = register in self._saved(function)
            return (
                f"restores the caller's {register}" if kept else f"fetches the old {self._arch.sp}"
            )
        source = instruction.operands[-1]
        realigned = source.kind == "memory" and source.register not in (self._arch.sp, fp)
        return "undoes the alignment" if realigned else "frees the frame"

    def _access(self, function: Function, instruction: Instruction) -> str:
        """What an instruction reads through the frame pointer."""
        operand = instruction.memory
        if not function.user or not operand or operand.register != self._arch.fp or operand.index:
            return ""
        base = self._layouts.layout(function).fp_offset
        if base is None or not (operand.read or instruction.mnemonic == "lea"):
            return ""
        offset, pc = base + operand.value, instruction.address
        label = self._layouts.label(function, offset, operand.size, pc)
        if label.role == "padding":
            return ""
        if instruction.mnemonic == "lea":
            return f"takes the address of {label.slot.description}" if label.slot else ""
        return f"reads {label.description}"

    def _reserves(self, function: Function, low: int, high: int, cfa: int) -> str:
        sizes: Counter[str] = Counter()
        for slot in self._slots(function, low, high, cfa):
            sizes[_short_name(slot)] += min(slot.end, high) - max(slot.offset, low)
        padding = sizes.pop("padding", 0)
        parts = sizes.most_common(_MOST_NAMED if len(sizes) <= _MOST_NAMED else _MOST_NAMED - 1)
        parts += [("others", sizes.total() - sum(size for _, size in parts)), ("padding", padding)]
        listed = [f"{name} {size:,}" for name, size in parts if size]
        if not sizes:
            return f"reserves {high - low:,}" + (": padding" if padding else " bytes")
        return f"reserves {high - low:,}: {', '.join(listed)}"

    def _slots(self, function: Function, low: int, high: int, cfa: int) -> list[Slot]:
        slots = self._layouts.layout(function, cfa).slots if function.user else ()
        return [slot for slot in slots if slot.offset < high and low < slot.end]

    def _lowers(
        self, function: Function, instruction: Instruction, low: int, high: int, cfa: int
    ) -> str:
        if any(slot.variable for slot in self._slots(function, low, high, cfa)):
            return self._reserves(function, low, high, cfa)
        for later in flow.straight_line(self._program, instruction):
            callee = self._callee(later) if later.mnemonic == "call" else None
            if callee and callee.convention == "ms64" and high - low >= MS_HOME_BYTES:
                return "a home for the register arguments"
            if later.mnemonic in ("push", "call"):
                return "pads, to align the next call"
            if self._arch.sp in later.writes:
                if (phases.adjustment(self._arch, later) or 0) < 0:
                    return "pads, to align the next call"
                break
            if self._arch.sp in later.reads and not (later.memory and later.memory.read):
                return "makes room for arguments"
        return f"reserves {counted(high - low, 'byte')}"

    def _pops(self, function: Function, instruction: Instruction, offset: int, cfa: int) -> str:
        if flow.follows_call_to_itself(self._program, instruction.address):
            return f"puts that address in {instruction.operands[0].register}"
        if function.user:
            label = self._layouts.label(function, offset, 1, instruction.address, cfa)
            if label.role == "saved_register" and label.name == instruction.operands[0].register:
                return f"restores {label.name}"
            if label.role == "outgoing":
                return "the caller removes an argument"
            if label.role == "padding":
                return "removes the padding"
        return "the popped bytes stay behind"

    def _removes(self, pc: int, size: int) -> str:
        call = callers.previous_call(self._program, pc)
        if call is None:
            return f"frees {counted(size, 'byte')}"
        signature = self._callee(call)
        if signature and not signature.variadic:
            left = signature.stack_bytes - signature.pops
            if left <= size < left + _CALL_ALIGNMENT:
                return _removal(signature, left, size)
        return "the caller removes arguments and padding"

    def _source(self, function: Function, store: Instruction) -> str:
        """The register that a parameter is copied from, if it arrived in that."""
        source = store.operands[-1]
        arrived = source.register in self._layouts.signature_of(function).registers
        direct = source.kind == "register" and arrived
        return f", from {register_part(source.register, source.size)}" if direct else ""

    def _stores_canary(self, pc: int) -> bool:
        """The canary comes from thread-local storage, a moment before it is stored."""
        earlier = islice(callers.lead_up(self._program, pc), _CANARY_DISTANCE)
        return any(each.memory and each.memory.segment in ("fs", "gs") for each in earlier)

    def _callee(self, call: Instruction) -> Signature | None:
        callee = self._program.function_at(call.target) if call.target else None
        return self._layouts.signature_of(callee) if callee and callee.user else None

    def _in_first_statement(self, function: Function, pc: int) -> bool:
        """As for a debugger, the prologue lasts until the line table's second row."""
        info = self._program.debug_info(self._program.module_at(pc))
        bias = self._program.bias(function)
        rows = info.line_rows(function.start - bias, function.end - bias) if info else []
        return len(rows) > 1 and pc - bias < rows[1].address


def _short_name(slot: Slot) -> str:
    if slot.variable:
        return slot.variable.name
    return _RESERVED_AS.get(slot.role, slot.role.replace("_", " "))


def _removal(signature: Signature, left: int, size: int) -> str:
    if not left:
        return "removes the padding"
    what = _stack_arguments(signature) or "the home"
    home = " and the home" if signature.convention == "ms64" and left > MS_HOME_BYTES else ""
    return f"the caller removes {what}" + (home or " and padding" * (size > left))


def _callee_removes(signature: Signature | None, size: int) -> str:
    if signature and signature.hidden and signature.convention == "cdecl":
        return "the callee removes the result's address"
    arguments = _stack_arguments(signature) if signature else ""
    return f"the callee removes {arguments or counted(size, 'byte')}"


def _stack_arguments(signature: Signature) -> str:
    count = sum(any(not place.register for place in each.places) for each in signature.arguments)
    return counted(count, "argument") if count else ""
