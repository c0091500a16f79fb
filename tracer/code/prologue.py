"""Which instructions build a function's frame, and which take it down."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from tracer.code.dataflow import RETURN_ADDRESS, Drift, Value
from tracer.targets.effects import Constant, Effect, Instruction, Memory, Op, Register

if TYPE_CHECKING:
    from tracer.code.function import FunctionModel

PROBED_PAGE = 4096
_LONGEST = 200


class Duty(Enum):
    SAVE = auto()
    SET_FRAME_POINTER = auto()
    POINT_AT_ARGUMENTS = auto()
    """gcc keeps the CFA in a register while it realigns the stack, and then saves that."""
    ALIGN = auto()
    COPY_RETURN_ADDRESS = auto()
    SAVE_CFA = auto()
    RESERVE = auto()
    PROBE = auto()
    GIVE_BACK = auto()
    """-fstack-check goes a page too deep, to probe it."""

    FREE = auto()
    RESTORE = auto()
    FREE_AND_RESTORE = auto()
    FETCH_CFA = auto()
    UNDO_ALIGNMENT = auto()
    RETURN = auto()
    FETCH_RETURN_ADDRESS = auto()
    JUMP_BACK = auto()


class Step(NamedTuple):
    duty: Duty
    register: str = ""
    """The one that is saved, restored or set."""
    value: Value | None = None
    """What a RESTORE loads, which in faulty code is not that register's own."""


class Prologue:
    """The optimiser mixes it with other work, and moves it past early returns but no call."""

    def __init__(self, model: "FunctionModel") -> None:
        self._model, self._flow, self._sp = model, model.flow, model.arch.sp
        self.steps: dict[int, Step] = {}
        self.depths = {model.target.entry_sp}
        """Each steady stack pointer at which the frame could be said to be complete."""
        seen, pending = set[int](), [(model.start, _Progress())]
        while pending and len(seen) < _LONGEST:
            pc, progress = pending.pop()
            instruction = self._flow.instructions.get(pc)
            if pc in seen or instruction is None or model.is_call_site(instruction):
                continue
            seen.add(pc)
            progress = self._follow(instruction, progress)
            pending += [(next, progress) for next in self._flow.successors(instruction)]

    def _follow(self, instruction: Instruction, progress: "_Progress") -> "_Progress":
        pc, sp = instruction.address, self._flow.after(instruction).registers[self._sp]
        before = self._flow.states[pc].registers[self._sp]
        step = self._step(instruction, progress)
        if step:
            self.steps[pc] = step
        duty = step and step.duty
        if duty is Duty.PROBE:
            return progress._replace(reserved=False, probed=True)
        if duty is Duty.ALIGN:
            return progress._replace(reserved=False, aligned_at=instruction.end)
        if duty is Duty.GIVE_BACK:
            self.depths = {depth for depth in self.depths if depth > sp.offset}
        if sp.drift < Drift.DYNAMIC and (duty or progress.probed) and not progress.closed:
            self.depths.add(sp.offset if duty else before.offset)
        if duty in (Duty.RESERVE, Duty.GIVE_BACK):
            return progress._replace(reserved=True, probed=False)
        # Any other move is for a call's arguments, or allocates.
        is_passing = self._model.reads_own_address(instruction)
        closes = not duty and sp != before and not is_passing
        return progress._replace(closed=True) if closes else progress

    def _step(self, instruction: Instruction, progress: "_Progress") -> Step | None:
        model, state = self._model, self._flow.states[instruction.address]
        if not instruction.effects or instruction.is_call:
            return None
        effect, change = instruction.effects[0], instruction.adds_to(self._sp)
        value = self._flow.value_of(effect.sources[0], state) if effect.op is Op.COPY else None
        realigned = state.registers[self._sp].drift == Drift.GAP
        if isinstance(effect.target, Memory) and state.offset_of(effect.target) is not None:
            if value and value.kind == "entry" and value.register in model.callee_saved:
                return (
                    Step(Duty.SAVE, value.register) if value not in state.saved.values() else None
                )
            if value == RETURN_ADDRESS and (realigned or model.target.link_register):
                return Step(Duty.COPY_RETURN_ADDRESS if realigned else Duty.SAVE)
        if progress.closed:
            return None
        if instruction.address in model.probes:
            return Step(Duty.PROBE)
        if instruction.pushes:
            if realigned and value == Value("address") and isinstance(effect.sources[0], Register):
                return Step(Duty.SAVE_CFA, effect.sources[0].name)
            # One byte of code reserves a word.
            spare = Value("entry", model.target.result_registers[0])
            idle = value == spare and spare.register not in model.argument_registers
            return Step(Duty.RESERVE) if idle else None
        if change and change > 0 and not instruction.pops:
            gives_back = progress.probed or progress.aligned_at == instruction.address
            return Step(Duty.GIVE_BACK) if gives_back else None
        if model.realignment and instruction.address == model.realignment.pc:
            return Step(Duty.ALIGN)
        if progress.reserved:
            return None
        if change and change < 0:
            extras = model.allocation_sites.values() if change <= -PROBED_PAGE else ()
            allocates = any(extra and extra.pc == instruction.address for extra in extras)
            return None if allocates else Step(Duty.RESERVE)
        if instruction.address == model.sets_frame_pointer:
            return Step(Duty.SET_FRAME_POINTER, model.arch.fp)
        aligns_next = model.realignment and instruction.end == model.realignment.pc
        if aligns_next and effect.op is Op.ADDRESS and isinstance(effect.target, Register):
            return Step(Duty.POINT_AT_ARGUMENTS, effect.target.name)
        return None


class _Progress(NamedTuple):
    reserved: bool = False
    probed: bool = False
    """The last reservation was probed, so another may follow."""
    closed: bool = False
    """Only saves into the frame may follow."""
    aligned_at: int = 0


def find_probes(model: "FunctionModel") -> Iterator[int]:
    """The stores by which -fstack-check and -fstack-clash-protection touch each new page."""
    sp = model.arch.sp
    for instruction in model.instructions:
        match instruction.effects:
            case (Effect(Op.OR | Op.XOR, Memory(), (_, Constant(0))),):
                if model.offset_of(instruction.address, instruction.memory) is not None:
                    yield instruction.address
        following = model.flow.instructions.get(instruction.end)
        if following and instruction.adds_to(sp) == -PROBED_PAGE:
            match following.effects:
                case (Effect(Op.COPY, Memory(base, 0), (Constant(0),)),) if base == sp:
                    yield following.address


def epilogue_steps(model: "FunctionModel") -> Iterator[tuple[int, Step]]:
    """What raises the stack pointer on the last stretch before each return or tail call."""
    by_end = {instruction.end: instruction for instruction in model.instructions}
    reserves = any(step.duty is Duty.RESERVE for step in model.prologue.values())
    for last in filter(model.leaves, model.instructions):
        if last.is_return:
            yield last.address, Step(Duty.RETURN)
        elif model.jumps_back(last):
            yield last.address, Step(Duty.JUMP_BACK)
        freed, needed, instruction = False, set[str](), by_end.get(last.address)
        while instruction and instruction.goes_on and not instruction.destination:
            step = _epilogue_step(model, instruction, needed, freed, reserves)
            if step:
                yield instruction.address, step
                freed |= step.duty in (Duty.FREE, Duty.FREE_AND_RESTORE)
            if step and step.duty is Duty.UNDO_ALIGNMENT:
                needed.update(instruction.reads)
            instruction = by_end.get(instruction.address)


def _epilogue_step(
    model: "FunctionModel", instruction: Instruction, needed: set[str], freed: bool, reserves: bool
) -> Step | None:
    arch, change = model.arch, instruction.adds_to(model.arch.sp)
    if arch.sp not in instruction.writes or instruction.pushes:
        return None
    if instruction.pops:
        for effect, state in model.flow.effects(instruction):
            if effect is instruction.load and isinstance(effect.target, Register):
                name, value = effect.target.name, model.flow.value_of(effect.sources[0], state)
                if name in model.callee_saved:
                    return Step(Duty.RESTORE if change else Duty.FREE_AND_RESTORE, name, value)
                if value == RETURN_ADDRESS:
                    return Step(Duty.FETCH_RETURN_ADDRESS, name)
                return Step(Duty.FETCH_CFA, name) if name in needed else None
        return None
    op, memory = instruction.effects[0].op, instruction.memory
    if freed or op not in (Op.ADD, Op.SUB, Op.COPY, Op.ADDRESS):
        return None
    if op in (Op.ADD, Op.SUB):
        # With nothing reserved, a last `add` can only be removing arguments.
        return Step(Duty.FREE) if change and change > 0 and reserves else None
    is_realigned = memory is not None and memory.base not in (arch.sp, arch.fp)
    return Step(Duty.UNDO_ALIGNMENT if is_realigned else Duty.FREE)
