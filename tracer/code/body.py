"""A function's instructions, and what the dataflow says of them.

Offsets are steady ones from the CFA: see dataflow.py.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tracer.code.accesses import Access, accesses_of
from tracer.code.dataflow import CANARY, RETURN_ADDRESS, Dataflow, Drift, Value
from tracer.code.instructions import Instructions
from tracer.targets.effects import (
    Constant,
    Effect,
    Flow,
    Instruction,
    Memory,
    Op,
    Register,
    register_name,
)

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Subprogram, Variable
    from tracer.binary.dwarf.unwind import UnwindRow

PROBED_PAGE = 4096


class Realignment(NamedTuple):
    """A prologue's rounding down of the stack pointer."""

    pc: int
    alignment: int
    start: int
    """The stack pointer that is rounded."""
    top: int
    """Where the gap begins. Offsets below this move down with the stack pointer."""

    def gap(self, cfa: int) -> int:
        return (cfa + self.start) % self.alignment


class Body:
    """Each answer is worked out on first use."""

    def __init__(self, code: Instructions, span: range) -> None:
        self.code, self.span, self.start = code, span, span.start
        self.arch, self.target, self.bias = code.arch, code.target, code.bias

    # The code.

    @cached_property
    def flow(self) -> Dataflow:
        rows = self.unwind_rows if self.target.has_exact_unwind_tables else ()
        flow = Dataflow(self.code, self.span, rows)
        if rows and self._resumes_at_another_depth(flow):
            return Dataflow(self.code, self.span, rows, doubts_returns=True)
        return flow

    @cached_property
    def instructions(self) -> list[Instruction]:
        """In address order, with those of its cold parts, and without padding."""
        return [instruction for _, instruction in sorted(self.flow.instructions.items())]

    @cached_property
    def calls(self) -> list[Instruction]:
        """Its call sites. Their targets are its edges in the call graph."""
        return list(filter(self.is_call_site, self.instructions))

    @cached_property
    def accesses(self) -> list[Access]:
        return list(accesses_of(self.code, self.flow))

    @property
    def is_thunk(self) -> bool:
        """Whether it only hands position-independent code its own address."""
        return bool(self.code.thunk_register(self.start))

    def owns(self, pc: int) -> bool:
        """Whether an address is in the function or one of its cold parts."""
        return self.code.belongs(pc, self.span)

    def is_call_site(self, instruction: Instruction) -> bool:
        return self.flow.is_call(instruction) and not self.code.thunk_register(instruction.target)

    def leaves(self, instruction: Instruction) -> bool:
        """Whether it is a return or a tail call."""
        if instruction.flow is not Flow.JUMP or instruction.cases or self.flow.is_call(instruction):
            return instruction.is_return
        if instruction.target is not None:
            return instruction.target == self.start or not self.owns(instruction.target)
        return (self.steady_sp(instruction.address) or 0) >= self.target.entry_sp

    def jumps_back(self, instruction: Instruction) -> bool:
        """Whether it is a jump to the return address, which has been taken off the stack."""
        to = register_name(instruction.destination)
        return instruction.is_jump and self.value_in(instruction.address, to) == RETURN_ADDRESS

    def pushes_return_address(self, instruction: Instruction) -> bool:
        """Whether it is the first half of a call that is spelled as a push and a jump."""
        jump = self.flow.instructions.get(instruction.end)
        return instruction.pushes and jump is not None and jump.is_jump and self.flow.is_call(jump)

    def reads_own_address(self, instruction: Instruction) -> bool:
        """Whether it is either half of `call 1f; 1: pop`."""
        state = self.flow.states.get(instruction.address)
        if instruction.pushes:
            return instruction.effects[0].sources == (Constant(instruction.end),)
        top = state and state.saved.get(state.registers[self.arch.sp].offset)
        return instruction.pops and top == Value("number", offset=instruction.address)

    # Registers before an instruction.

    def value_in(self, pc: int, register: str) -> Value | None:
        state = self.flow.states.get(pc)
        return state.registers.get(register) if state else None

    def address_in(self, pc: int, register: str) -> int | None:
        value = self.value_in(pc, register)
        return value.offset if value and value.kind == "address" else None

    def offset_of(self, pc: int, memory: Memory | None) -> int | None:
        state = self.flow.states.get(pc)
        return state.offset_of(memory) if state else None

    def steady_sp(self, pc: int) -> int | None:
        """The best estimate of the stack pointer. `sp_at` gives only what is certain."""
        return self.address_in(pc, self.arch.sp)

    def sp_at(self, pc: int, cfa: int) -> int | None:
        """The stack pointer in a call with this CFA, or None if the code alone does not tell."""
        sp = self.value_in(pc, self.arch.sp)
        if sp is None or sp.assumed or sp.drift > Drift.GAP:
            return None
        gap = self.realignment.gap(cfa) if sp.drift and self.realignment else 0
        return cfa + sp.offset - gap

    def actual(self, offset: int, cfa: int) -> int:
        """The address of a steady offset that lies above anything allocated at run time."""
        moved = self.realignment and offset < self.realignment.top
        return cfa + offset - (self.realignment.gap(cfa) if moved and self.realignment else 0)

    # The frame.

    @cached_property
    def lowest_sp(self) -> int:
        """With the arguments that it pushes, and without what it allocates at run time."""
        pointers = (state.registers[self.arch.sp] for state in self.flow.states.values())
        steady = (sp.offset for sp in pointers if sp.drift < Drift.VARIES)
        return min(steady, default=self.target.entry_sp)

    @cached_property
    def return_address(self) -> int | None:
        """Where it is kept; None while it stays in a register."""
        if not self.target.link_register:
            return self.target.entry_sp
        stores = (each for each in self.accesses if each.value == RETURN_ADDRESS)
        return next((each.offset for each in stores), None)

    @cached_property
    def sets_frame_pointer(self) -> int | None:
        """The instruction that points the register at its own saved copy."""
        fp = self.arch.fp
        for instruction in self.instructions:
            # Thumb's epilogue adds to the register on the way to restoring it.
            if fp in instruction.writes and not instruction.pops and not instruction.adds_to(fp):
                after = self.flow.after(instruction)
                value = after.registers.get(fp)
                saved = after.saved.get(value.offset) if value and value.kind == "address" else None
                if saved == Value("entry", fp):
                    return instruction.address
        return None

    @cached_property
    def fp_offset(self) -> int | None:
        """Where the frame pointer points, if there is one."""
        if self.sets_frame_pointer is not None:
            instruction = self.flow.instructions[self.sets_frame_pointer]
            return self.flow.after(instruction).registers[self.arch.fp].offset
        rules = (row.cfa for row in self.unwind_rows if row.cfa)
        return next((-offset for register, offset in rules if register == self.arch.fp), None)

    @cached_property
    def realignment(self) -> Realignment | None:
        for instruction in self.instructions:
            match instruction.effects:
                case (Effect(Op.AND, Register(self.arch.sp), (_, Constant(mask))),) if mask < 0:
                    pc = instruction.address
                    sp = self.flow.states[pc].registers[self.arch.sp].offset
                    return Realignment(pc, -mask, sp, sp + self._carried_bytes(pc))
        return None

    @property
    def alignment(self) -> int:
        return self.realignment.alignment if self.realignment else 0

    @cached_property
    def canary(self) -> Access | None:
        """The store of the stack protector's value."""
        return next((each for each in self.accesses if each.value == CANARY), None)

    @cached_property
    def probes(self) -> frozenset[int]:
        return frozenset(self._find_probes())

    # The debug information.

    @cached_property
    def subprogram(self) -> "Subprogram | None":
        info = self.code.debug_info()
        return info.function_at(self.start - self.bias) if info else None

    @cached_property
    def described(self) -> "Subprogram | None":
        """`subprogram`, unless it is of a kind that lists no variables."""
        return self.subprogram if self.subprogram and self.subprogram.lists_variables else None

    @cached_property
    def unwind_rows(self) -> "tuple[UnwindRow, ...]":
        info = self.code.debug_info()
        return info.unwind.rows(self.start - self.bias) if info else ()

    @property
    def variables(self) -> "tuple[Variable, ...]":
        return self.described.variables if self.described else ()

    def _resumes_at_another_depth(self, flow: Dataflow) -> bool:
        """Whether what follows a call that never returns may be entered with another sp.

        An exception comes back with that of any call, and a non-local goto with a stored one.
        Where callees pop, a call that is not seen to return is in doubt already.
        """
        if self.target.callees_pop:
            return False
        copy = (Register(self.arch.sp, self.arch.word),)
        every = flow.instructions.values()
        stores = [each for each in every if each.store and each.store.sources == copy]
        sites = (*stores, *(each for each in every if each.is_call))
        if len({flow.states[each.address].registers[self.arch.sp].offset for each in sites}) < 2:
            return False
        info = self.code.debug_info()
        return bool(stores or (info and info.unwind.has_landing_pads(self.start - self.bias)))

    def _carried_bytes(self, pc: int) -> int:
        """How much of what was reserved before realigning at `pc` moves down with sp.

        gcc reserves a register save area first, and reaches it through the realigned pointer.
        Assembly that reserves first keeps its locals by the frame pointer, where they stay.
        """
        reserved = 0
        for each in self.instructions:
            if each.end == pc and not each.pushes:
                reserved = max(-(each.adds_to(self.arch.sp) or 0), 0)
            memory = each.memory
            is_local = memory and memory.base == self.arch.fp and memory.offset < 0
            if is_local and not each.load and self.arch.sp not in each.writes:
                return 0
        return reserved

    def _find_probes(self) -> Iterator[int]:
        """The stores by which -fstack-check and -fstack-clash-protection touch each new page."""
        sp = self.arch.sp
        for instruction in self.instructions:
            match instruction.effects:
                case (Effect(Op.OR | Op.XOR, Memory(), (_, Constant(0))),):
                    if self.offset_of(instruction.address, instruction.memory) is not None:
                        yield instruction.address
            following = self.flow.instructions.get(instruction.end)
            if following and instruction.adds_to(sp) == -PROBED_PAGE:
                match following.effects:
                    case (Effect(Op.COPY, Memory(base, 0), (Constant(0),)),) if base == sp:
                        yield following.address
