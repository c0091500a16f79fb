"""Which instructions build a function's frame, and which take it down."""

from collections.abc import Collection, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from tracer.code.allocations import Overshoot
from tracer.code.body import Body
from tracer.code.dataflow import RETURN_ADDRESS, Drift, Value
from tracer.targets.effects import Instruction, Memory, Op, Register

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

    def __init__(
        self,
        body: Body,
        callee_saved: Collection[str],
        argument_registers: Collection[str],
        allocation_sites: Mapping[int, Overshoot | None],
    ) -> None:
        self._body, self._flow, self._sp = body, body.flow, body.arch.sp
        self.callee_saved, self._argument_registers = callee_saved, argument_registers
        extras = {extra.pc: extra.size for extra in allocation_sites.values() if extra}
        self._overshoots = extras.keys()
        self.steps: dict[int, Step] = {}
        self.depths = {body.target.entry_sp}
        """Each steady stack pointer at which the frame could be said to be complete."""
        seen, pending = set[int](), [(body.start, _Progress())]
        while pending and len(seen) < _LONGEST:
            pc, progress = pending.pop()
            instruction = self._flow.instructions.get(pc)
            if pc in seen or instruction is None or body.is_call_site(instruction):
                continue
            seen.add(pc)
            progress = self._follow(instruction, progress)
            pending += [(next, progress) for next in self._flow.successors(instruction)]
        if None in extras:
            resting = min(self.depths) + extras[None]
            self.depths = {resting, *(depth for depth in self.depths if depth > resting)}

    def _follow(self, instruction: Instruction, progress: "_Progress") -> "_Progress":
        pc, registers = instruction.address, self._flow.after(instruction).registers
        sp = registers[self._sp]
        if any(value.drift == Drift.DYNAMIC for value in registers.values()):
            # An allocation has begun, and its probes are not the prologue's.
            progress = progress._replace(closed=True)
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
        is_passing = self._body.reads_own_address(instruction)
        closes = not duty and sp != before and not is_passing
        return progress._replace(closed=True) if closes else progress

    def _step(self, instruction: Instruction, progress: "_Progress") -> Step | None:
        body, state = self._body, self._flow.states[instruction.address]
        if not instruction.effects or instruction.is_call:
            return None
        effect, change = instruction.effects[0], instruction.adds_to(self._sp)
        value = self._flow.value_of(effect.sources[0], state) if effect.op is Op.COPY else None
        realigned = state.registers[self._sp].drift == Drift.GAP
        if isinstance(effect.target, Memory) and state.offset_of(effect.target) is not None:
            if value and value.kind == "entry" and value.register in self.callee_saved:
                return (
                    Step(Duty.SAVE, value.register) if value not in state.saved.values() else None
                )
            if value == RETURN_ADDRESS and (realigned or body.target.link_register):
                return Step(Duty.COPY_RETURN_ADDRESS if realigned else Duty.SAVE)
        if progress.closed:
            return None
        if body.target.link_register and self._lowers_sp(instruction):
            # Nothing is pushed for a call, and a frame may be reserved in several parts.
            return Step(Duty.RESERVE)
        if instruction.address in body.probes:
            return Step(Duty.PROBE)
        if instruction.pushes:
            if realigned and value == Value("address") and isinstance(effect.sources[0], Register):
                return Step(Duty.SAVE_CFA, effect.sources[0].name)
            # One byte of code reserves a word.
            spare = Value("entry", body.target.result_registers[0])
            idle = value == spare and spare.register not in self._argument_registers
            return Step(Duty.RESERVE) if idle else None
        if change and change > 0 and not instruction.pops:
            gives_back = progress.probed or progress.aligned_at == instruction.address
            return Step(Duty.GIVE_BACK) if gives_back else None
        if body.realignment and instruction.address == body.realignment.pc:
            return Step(Duty.ALIGN)
        if progress.reserved:
            return None
        if change and change < 0:
            return None if instruction.address in self._overshoots else Step(Duty.RESERVE)
        if instruction.address == body.sets_frame_pointer:
            return Step(Duty.SET_FRAME_POINTER, body.arch.fp)
        aligns_next = body.realignment and instruction.end == body.realignment.pc
        if aligns_next and effect.op is Op.ADDRESS and isinstance(effect.target, Register):
            return Step(Duty.POINT_AT_ARGUMENTS, effect.target.name)
        return None

    def _lowers_sp(self, instruction: Instruction) -> bool:
        before = self._flow.states[instruction.address].registers[self._sp]
        return self._flow.after(instruction).registers[self._sp].offset < before.offset


class _Progress(NamedTuple):
    reserved: bool = False
    probed: bool = False
    """The last reservation was probed, so another may follow."""
    closed: bool = False
    """Only saves into the frame may follow."""
    aligned_at: int = 0


def epilogue_steps(body: Body, prologue: Prologue) -> Iterator[tuple[int, Step]]:
    """What raises the stack pointer on the last stretch before each return or tail call."""
    by_end = {instruction.end: instruction for instruction in body.instructions}
    for last in filter(body.leaves, body.instructions):
        if last.is_return:
            yield last.address, Step(Duty.RETURN)
        elif body.jumps_back(last):
            yield last.address, Step(Duty.JUMP_BACK)
        freed, needed, instruction = False, set[str](), by_end.get(last.address)
        while instruction and instruction.goes_on and not instruction.destination:
            step = _epilogue_step(body, prologue, instruction, needed, freed)
            if step:
                yield instruction.address, step
                freed |= step.duty in (Duty.FREE, Duty.FREE_AND_RESTORE)
            if step and step.duty is Duty.UNDO_ALIGNMENT:
                needed.update(instruction.reads)
            instruction = by_end.get(instruction.address)


def _epilogue_step(
    body: Body, prologue: Prologue, instruction: Instruction, needed: set[str], freed: bool
) -> Step | None:
    arch, change = body.arch, instruction.adds_to(body.arch.sp)
    if arch.sp not in instruction.writes or instruction.pushes:
        return None
    if instruction.pops:
        for effect, state in body.flow.effects(instruction):
            if effect is instruction.load and isinstance(effect.target, Register):
                name, value = effect.target.name, body.flow.value_of(effect.sources[0], state)
                if name in prologue.callee_saved:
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
        reserves = Step(Duty.RESERVE) in prologue.steps.values()
        return Step(Duty.FREE) if change and change > 0 and reserves else None
    is_realigned = memory is not None and memory.base not in (arch.sp, arch.fp)
    return Step(Duty.UNDO_ALIGNMENT if is_realigned else Duty.FREE)
