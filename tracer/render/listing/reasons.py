"""Says in plain words why an instruction writes the stack or moves the stack pointer."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label, Slot
from tracer.code import liveness
from tracer.code.function import FunctionModel
from tracer.code.prologue import Duty, Step
from tracer.record.recording import Function
from tracer.render.names import label_text, slot_text
from tracer.targets.conventions import Signature
from tracer.targets.effects import Constant, Effect, Instruction, Op, Register, register_name
from tracer.text import counted

Phase = Literal["", "prologue", "epilogue"]

_MOST_NAMED = 3
_RESERVED_AS = {"outgoing": "arguments", "va_save": "saved registers", "local": "locals"}
_DUTIES = {
    Duty.SAVE: "saves the caller's {register}",
    Duty.SET_FRAME_POINTER: "{register} now marks this frame",
    Duty.POINT_AT_ARGUMENTS: "{register} points at the arguments",
    Duty.ALIGN: "aligns the stack to {alignment:,} bytes",
    Duty.COPY_RETURN_ADDRESS: "copy of the return address",
    Duty.SAVE_CFA: "saves the old {sp}",
    Duty.RESERVE: "reserves the frame",
    Duty.PROBE: "probes the stack, so that no guard page is skipped",
    Duty.GIVE_BACK: "gives back what it does not need",
    Duty.FREE: "frees the frame",
    Duty.RESTORE: "restores the caller's {register}",
    Duty.FREE_AND_RESTORE: "frees the frame, restores {register}",
    Duty.FETCH_CFA: "fetches the old {sp}",
    Duty.UNDO_ALIGNMENT: "undoes the alignment",
    Duty.RETURN: "pops the return address and jumps there",
    Duty.FETCH_RETURN_ADDRESS: "pops the return address into {register}",
    Duty.JUMP_BACK: "jumps to the return address",
}


@dataclass(frozen=True, slots=True)
class Reason:
    phase: Phase = ""
    text: str = ""
    names_slot: bool = field(default=False, compare=False)
    """The text begins with what the written bytes are."""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.phase, self.text)))


class Reasons:
    """Offsets count from the CFA. Library code has no layout, and gets what its code alone says."""

    def __init__(self, layouts: Layouts) -> None:
        self._layouts, self._program = layouts, layouts.program
        self._arch = self._program.arch
        self.instruction = cache(self._instruction)
        self.write = lru_cache(1 << 14)(self._write)
        self.move = lru_cache(1 << 14)(self._move)

    def _instruction(self, function: Function, pc: int) -> Reason:
        """For any instruction, whatever it did. The text is empty for plain arithmetic."""
        instruction, model = self._program.instruction_at(pc), self._program.model(function)
        if instruction is None:
            return Reason()
        if step := model.prologue.get(pc):
            return Reason("prologue", _duty(model, step))
        if instruction.is_return and (removed := model.code.removed_by(instruction)):
            signature = model.signature if function.user else None
            return Reason("epilogue", _callee_removes(model, signature, removed))
        if step := model.epilogue.get(pc, Step(Duty.RETURN) if instruction.is_return else None):
            return Reason("epilogue", _duty(model, step))
        if pc in model.probes:
            return Reason("", _DUTIES[Duty.PROBE])
        if instruction.pushes and model.reads_own_address(instruction):
            return Reason("", "pushes its own address")
        if not instruction.is_call:
            return Reason("", self._access(function, instruction))
        if register := model.code.thunk_register(instruction.target):
            return Reason("", f"puts its own address in {register}, to find globals")
        return Reason("", "pushes the return address and jumps")

    def _write(self, function: Function, pc: int, label: Label | None) -> Reason:
        """For a store into the function's own frame or arguments; with no label, into none."""
        static, instruction = self.instruction(function, pc), self._program.instruction_at(pc)
        model = self._program.model(function)
        if model.prologue.get(pc) == Step(Duty.RESERVE):
            is_spare = label is None or label.role == "padding"
            return Reason("prologue", "pads, to align the stack") if is_spare else static
        if static.phase or not function.user or not instruction or pc in model.probes:
            return static
        if instruction.is_call or model.reads_own_address(instruction):
            return static
        if model.pushes_return_address(instruction):
            return Reason("", "pushes the return address, for the jump that follows")
        if label is None:
            return Reason(
                "", "pads, to align the stack" if instruction.pushes else "outside its frame"
            )
        if label.role == "canary" and model.canary and model.canary.pc == pc:
            return Reason("prologue", label_text(label), True)
        if label.role == "va_save":
            return Reason("prologue", f"{label_text(label)}, for va_arg", True)
        if label.role == "padding" and instruction.pushes:
            return Reason("", "pads, to align the stack")
        if label.is_linkage:
            return Reason("", f"overwrites the {label_text(label)}")
        stored = _stored_register(instruction)
        if label.role in ("parameter", "argument") and pc < model.body:
            arrived = stored and stored.name in model.signature.registers
            source = stored and f", from {model.target.register_part(stored.name, stored.size)}"
            return Reason(
                "prologue", label_text(label) + (source if source and arrived else ""), True
            )
        kept = (
            label.role == "temporary"
            and not label.use
            and liveness.is_caller_save(model, instruction)
        )
        if stored and (kept or label.role == "saved_register"):
            return Reason("", f"saves {stored.name}, which the call may change")
        return (
            Reason("", label_text(label), True) if label.slot else Reason("", "outside its frame")
        )

    def _move(self, function: Function, pc: int, before: int, after: int, cfa: int) -> Reason:
        """For a move of the stack pointer that is no push, call or return."""
        static, instruction = self.instruction(function, pc), self._program.instruction_at(pc)
        model = self._program.model(function)
        if instruction is None:
            return static
        if model.prologue.get(pc) == Step(Duty.RESERVE):
            return Reason("prologue", self._reserves(function, after, before, cfa))
        if instruction.is_return:
            return Reason(static.phase, "pops what is not its return address")
        if static.phase == "epilogue" and (left := self._left_behind(function, before, after, cfa)):
            return Reason("epilogue", f"{static.text}; {left} bytes of arguments stayed until now")
        if static.phase:
            return static
        if instruction.pops:
            return Reason("", self._pops(function, instruction, before, cfa))
        match instruction.effects:
            case (Effect(Op.AND, _, (_, Constant(mask))),):
                return Reason("", f"aligns the stack to {-mask:,} bytes")
        if instruction.adds_to(self._arch.sp) is None or pc in model.allocations:
            verb = "allocates" if after < before else "gives back"
            return Reason("", f"{verb} {counted(abs(after - before), 'byte')} at run time")
        if after < before:
            return Reason("", self._lowers(function, instruction, after, before, cfa))
        if any(each.address in model.probes for each in model.code.before(pc, 1)):
            return Reason("", _DUTIES[Duty.GIVE_BACK])
        return Reason("", self._removes(model, pc, after - before))

    def _left_behind(self, function: Function, low: int, high: int, cfa: int) -> int:
        """The bytes of arguments in a range that were pushed for calls, and not removed."""
        model = self._program.model(function)
        if not function.user or model.allocations or model.realignment:
            return 0
        high = min(high, model.resting_sp)
        slots = self._slots(function, low, high, cfa) if low < high else ()
        return sum(min(s.end, high) - max(s.offset, low) for s in slots if s.role == "outgoing")

    def _access(self, function: Function, instruction: Instruction) -> str:
        """What an instruction reads through the frame pointer."""
        memory = instruction.memory
        if not function.user or not memory or memory.base != self._arch.fp or memory.index:
            return ""
        base = self._layouts.layout(function).fp_offset
        takes_address = any(effect.op is Op.ADDRESS for effect in instruction.effects)
        if base is None or not (instruction.load or takes_address):
            return ""
        label = self._layouts.label(
            function, base + memory.offset, memory.size, instruction.address
        )
        if label.role == "padding":
            return ""
        if takes_address:
            return f"takes the address of {slot_text(label.slot)}" if label.slot else ""
        return f"reads {label_text(label)}"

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
        if any(
            slot.variable and slot.role != "dynamic"
            for slot in self._slots(function, low, high, cfa)
        ):
            return self._reserves(function, low, high, cfa)
        sp = self._arch.sp
        for later in self._program.model(function).code.after(instruction):
            callee = self._callee(later) if later.is_call else None
            if callee and 0 < callee.home_bytes <= high - low:
                return "a home for the register arguments"
            if later.pushes or later.is_call or (later.adds_to(sp) or 0) < 0:
                return "pads, to align the next call"
            if sp in later.writes:
                break
            if sp in later.reads and not later.load:
                return "makes room for arguments"
        return f"reserves {counted(high - low, 'byte')}"

    def _pops(self, function: Function, instruction: Instruction, offset: int, cfa: int) -> str:
        model, load = self._program.model(function), instruction.load
        register = register_name(load and load.target)
        if model.reads_own_address(instruction):
            return f"puts that address in {register}"
        if function.user:
            label = self._layouts.label(function, offset, 1, instruction.address, cfa)
            if label.role == "saved_register" and label.name == register:
                return f"restores {label.name}"
            if label.role == "outgoing":
                return "the caller removes an argument"
            if label.role == "padding":
                return "removes the padding"
        return "the popped bytes stay behind"

    def _removes(self, model: FunctionModel, pc: int, size: int) -> str:
        call = liveness.previous_call(model, pc)
        if call is None:
            return f"frees {counted(size, 'byte')}"
        signature = self._callee(call)
        if signature and not signature.variadic:
            left = signature.stack_bytes - signature.pops
            if left <= size < left + model.target.call_alignment:
                return _removal(signature, left, size)
        return "the caller removes arguments and padding"

    def _callee(self, call: Instruction) -> Signature | None:
        callee = self._program.function_at(call.target) if call.target else None
        return self._program.model(callee).signature if callee and callee.user else None


def _duty(model: FunctionModel, step: Step) -> str:
    loaded = step.value
    if loaded and loaded.kind == "return_address":
        return f"loads the return address into {step.register}"
    if loaded and loaded.kind == "entry" and loaded.register != step.register:
        return f"loads {loaded.register}'s saved value into {step.register}"
    words = {"register": step.register, "sp": model.arch.sp, "alignment": model.alignment}
    return _DUTIES[step.duty].format_map(words)


def _stored_register(instruction: Instruction) -> Register | None:
    match instruction.store:
        case Effect(Op.COPY | Op.MERGE, _, (Register() as source,)):
            return source
    return None


def _short_name(slot: Slot) -> str:
    if slot.variable:
        return slot.variable.name
    if slot.use and slot.use.purpose == "probe":
        return "probe"
    return _RESERVED_AS.get(slot.role, slot.role.replace("_", " "))


def _removal(signature: Signature, left: int, size: int) -> str:
    if not left:
        return "removes the padding"
    what = _stack_arguments(signature) or "the home"
    home = " and the home" if 0 < signature.home_bytes < left else ""
    return f"the caller removes {what}" + (home or " and padding" * (size > left))


def _callee_removes(model: FunctionModel, signature: Signature | None, size: int) -> str:
    usual = model.target.conventions()[0].name
    if signature and signature.hidden and signature.convention == usual:
        return "the callee removes the result's address"
    arguments = _stack_arguments(signature) if signature else ""
    return f"the callee removes {arguments or counted(size, 'byte')}"


def _stack_arguments(signature: Signature) -> str:
    count = sum(any(not place.register for place in each.places) for each in signature.arguments)
    return counted(count, "argument") if count else ""
