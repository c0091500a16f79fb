"""The one pass over a function's instructions: what its registers and saved words hold at each.

A stack address is known by its *steady* offset from the CFA. That leaves out the two things that
differ from call to call: the gap that realigning the stack leaves, and what `alloca` and
variable-length arrays take.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import cache
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Literal, NamedTuple

from tracer.code.instructions import Instructions
from tracer.targets.effects import (
    ARITHMETIC,
    Constant,
    Effect,
    Flow,
    Instruction,
    Memory,
    Op,
    Operand,
    Register,
    register_name,
)

if TYPE_CHECKING:
    from tracer.binary.dwarf.unwind import UnwindRow


class Drift(IntEnum):
    """What may lie between an address and its steady offset."""

    NONE = 0
    GAP = 1
    """The stack was realigned above it."""
    DYNAMIC = 2
    """Memory was allocated above it at run time."""
    VARIES = 3
    """It differs by the path taken, as in a loop that pushes."""


class Value(NamedTuple):
    """What a register or a saved word holds.

    entry           what the caller left in `register`
    address         one in the stack, at the steady `offset`
    argument        the word that the caller left at `offset`
    number          the constant `offset`
    """

    kind: Literal["entry", "address", "argument", "number", "return_address", "canary"]
    register: str = ""
    offset: int = 0
    drift: Drift = Drift.NONE
    assumed: bool = False
    """It holds only if code that cannot be seen, such as a library's, behaves as most does."""

    @property
    def is_exact(self) -> bool:
        return not self.drift and not self.assumed

    @property
    def is_steady(self) -> bool:
        """Whether `offset` surely holds on every path."""
        return self.drift < Drift.VARIES and not self.assumed


RETURN_ADDRESS, CANARY = Value("return_address"), Value("canary")


class State(NamedTuple):
    """What is known before an instruction. States share their tables, so none is changed."""

    registers: dict[str, Value]
    saved: dict[int, Value]
    """By steady offset, the stack words that the function keeps in order to return."""
    compared: tuple[str, str] | None = None
    """The two registers from which the flags were set."""

    def offset_of(self, memory: Memory | None) -> int | None:
        """The steady offset that an operand starts from, if it is in the stack."""
        base = self.registers.get(memory.base) if memory else None
        return base.offset + memory.offset if memory and base and base.kind == "address" else None


class Dataflow:
    """`states` has every instruction of the function, those of its cold parts too.

    With `doubts_returns`, the stack pointer after each call is only assumed.
    """

    def __init__(
        self,
        code: Instructions,
        span: range,
        rows: "Sequence[UnwindRow]",
        doubts_returns: bool = False,
    ) -> None:
        self._code, self._span, self._rows = code, span, rows
        self._doubts_returns = doubts_returns
        self._arch, self._target, self._sp = code.arch, code.target, code.arch.sp
        self.states: dict[int, State] = {}
        self.instructions: dict[int, Instruction] = {}
        self._row_starts = {row.start + code.bias for row in rows}
        self._pending: list[int] = []
        self._returns: list[tuple[int, State]] = []
        listed = list(code.instructions(span))
        self._labels = {pc for each in listed if each.is_jump for pc in (each.target, *each.cases)}
        self._reach(span.start, self._entry())
        self._settle()
        self._follow_the_unreached(listed)

    def value_of(self, operand: Operand, state: State) -> Value | None:
        word = self._arch.word
        if isinstance(operand, Constant):
            return Value("number", offset=operand.value)
        if isinstance(operand, Register):
            value = state.registers.get(operand.name)
            # A part of an argument is still that argument, and a part of an address is nothing.
            is_whole = operand.size >= word or (value and value.kind in ("entry", "number"))
            return value if is_whole and not operand.shift else None
        if operand.thread_local:
            return CANARY if operand.offset == self._target.canary and not operand.base else None
        offset = state.offset_of(operand)
        if offset is None or operand.index or operand.size < word:
            return None
        return state.saved.get(offset) or (Value("argument", "", offset) if offset >= 0 else None)

    def after(self, instruction: Instruction) -> State:
        """What is known once an instruction has run; after a call, once that has returned."""
        state = self.states[instruction.address]
        if self.is_call(instruction):
            return self._after_call(instruction, state)
        if not instruction.effects and not instruction.writes:
            return state
        if state.compared and (instruction.sets_flags or instruction.writes):
            state = state._replace(compared=None)
        assigned = []
        for effect in instruction.effects:
            state = self._applied(effect, state)
            if type(effect.target) is Register:
                assigned.append(effect.target.name)
        for name in instruction.writes:
            if name not in assigned:
                state = self._assigned(state, Register(name, self._arch.word), None)
        return state

    def effects(self, instruction: Instruction) -> Iterator[tuple[Effect, State]]:
        """Each with what is known just before it."""
        state = self.states[instruction.address]
        for effect in instruction.effects:
            yield effect, state
            state = self._applied(effect, state)

    def successors(self, instruction: Instruction) -> list[int]:
        """Those in the function, but for cases in a table outside it. The next one comes last."""
        is_call = self.is_call(instruction)
        pcs = (
            [instruction.target, *instruction.cases] if instruction.is_jump and not is_call else []
        )
        pcs += [instruction.end] if instruction.goes_on or is_call else []
        return [pc for pc in pcs if pc is not None and pc in self.states]

    def first_reached(self, start: Instruction, wanted: Callable[[int], bool]) -> int | None:
        pending, seen = deque(self.successors(start)), set[int]()
        while pending and not wanted(pending[0]):
            if (pc := pending.popleft()) not in seen:
                seen.add(pc)
                pending += self.successors(self.instructions[pc])
        return pending[0] if pending else None

    def is_call(self, instruction: Instruction) -> bool:
        """Pushing the address of the next instruction and jumping is a call too."""
        if instruction.flow is not Flow.JUMP:
            return instruction.flow is Flow.CALL
        state = self.states.get(instruction.address)
        top = state and state.saved.get(state.registers[self._sp].offset)
        return top == Value("number", offset=instruction.end)

    def _entry(self) -> State:
        registers = dict(_entry_values((*self._arch.registers, *self._target.vector_registers)))
        registers[self._sp] = Value("address", offset=self._target.entry_sp)
        if link := self._target.link_register:
            return State(registers | {link: RETURN_ADDRESS}, {})
        return State(registers, {self._target.entry_sp: RETURN_ADDRESS})

    def _settle(self) -> None:
        while self._pending or self._returns:
            if self._pending:
                self._step(heappop(self._pending))
                continue
            pc, state = self._returns.pop(0)
            # A call that does not return may be followed by a label of another depth.
            known = self.states.get(pc)
            if not known or known.registers[self._sp].offset == state.registers[self._sp].offset:
                self._reach(pc, state)

    def _step(self, pc: int) -> None:
        instruction = self.instructions[pc]
        if instruction.flow is Flow.NEXT:
            self._reach(pc + instruction.size, self.after(instruction))
            return
        state, end, target = self.after(instruction), instruction.end, instruction.target
        if self.is_call(instruction):
            if end in self._labels and end in self._span:
                self._returns.append((end, state))
            else:
                self._reach(end, state)
            return
        if instruction.is_jump and target is not None:
            self._branch(target, state, instruction.condition == "equal")
        for case in instruction.cases:
            self._reach(case, state)
        if instruction.goes_on:
            self._branch(end, state, instruction.condition == "unequal")

    def _branch(self, pc: int, state: State, if_equal: bool) -> None:
        """A loop that probes the stack ends when the stack pointer equals a known address."""
        if if_equal and state.compared and self._sp in state.compared:
            sp = state.registers[self._sp]
            limit = state.registers.get(state.compared[state.compared[0] == self._sp])
            if limit and limit.kind == "address":
                if sp.is_exact and limit.is_exact and sp != limit:
                    return
                state = state._replace(registers=state.registers | {self._sp: limit})
        self._reach(pc, state)

    def _reach(self, pc: int, state: State) -> None:
        known, sp = self.states.get(pc), state.registers[self._sp]
        if (sp.assumed or pc in self._row_starts) and (stated := self._stated_sp(pc) or sp) != sp:
            state = state._replace(registers=state.registers | {self._sp: stated})
        if known is None:
            instruction = (
                self._code.instruction_at(pc) if self._code.belongs(pc, self._span) else None
            )
            if instruction is None:
                return
            self.instructions[pc] = instruction
        elif (state := self._joined(known, state)) == known:
            return
        self.states[pc] = state
        if pc not in self._pending:
            heappush(self._pending, pc)

    def _joined(self, first: State, second: State) -> State:
        if first == second:
            return first
        others = second.registers
        registers = {
            name: joined
            for name, value in first.registers.items()
            if (
                joined := value
                if value is others.get(name)
                else _either(value, others.get(name), name == self._sp)
            )
        }
        saved = {at: value for at, value in first.saved.items() if second.saved.get(at) == value}
        return State(
            registers, saved, first.compared if first.compared == second.compared else None
        )

    def _follow_the_unreached(self, listed: list[Instruction]) -> None:
        """The cases of a jump table, and landing pads, are entered with the frame complete."""
        entered = None
        for instruction in listed:
            if instruction.address in self.states or instruction.is_idle:
                continue
            entered = entered or self._body_state()
            sp = entered.registers[self._sp]._replace(assumed=True)
            self._reach(
                instruction.address, State(entered.registers | {self._sp: sp}, entered.saved)
            )
            self._settle()

    def _body_state(self) -> State:
        """That at a jump through a table, or else the highest at a call."""

        def rank(pc: int) -> tuple[int, int]:
            instruction, sp = self.instructions[pc], self.states[pc].registers[self._sp].offset
            if (
                instruction.flow is Flow.JUMP
                and instruction.target is None
                and not instruction.cases
            ):
                return 2 if sp < self._target.entry_sp else 0, 0
            return (1, sp) if self._code.calls_function(instruction) else (-1, -sp)

        state = self.states[max(self.states, key=rank)]
        kept = (self._sp, *self._arch.callee_saved)
        return State({n: value for n, value in state.registers.items() if n in kept}, state.saved)

    def _stated_sp(self, pc: int) -> Value | None:
        """What the call frame information says. It settles doubts, and is trusted where it changes.

        Assembly often leaves it as it was on entry, in a single row.
        """
        linked = pc - self._code.bias
        position = bisect_right(self._rows, linked, key=lambda row: row.start)
        row = self._rows[position - 1] if position and len(self._rows) > 1 else None
        if not row or linked >= row.end:
            return None
        return Value("address", offset=-row.cfa[1]) if row.cfa and row.cfa[0] == self._sp else None

    def _after_call(self, instruction: Instruction, state: State) -> State:
        changed = self._code.changed_by(instruction._replace(flow=Flow.CALL))
        registers = {name: value for name, value in state.registers.items() if name not in changed}
        sp, pops = registers[self._sp], 0 if instruction.is_call else self._arch.word
        if self._target.callees_pop and not self._code.thunk_register(instruction.target):
            removed = self._code.popped_bytes(instruction.target) if instruction.target else None
            pops += removed or 0
            sp = sp._replace(assumed=True) if removed is None else sp
        is_assumed = sp.assumed or self._doubts_returns
        registers[self._sp] = sp._replace(offset=sp.offset + pops, assumed=is_assumed)
        return State(registers, state.saved)

    def _applied(self, effect: Effect, state: State) -> State:
        if isinstance(effect.target, Register):
            return self._assigned(state, effect.target, self._result(effect, state))
        if effect.target:
            return self._stored(state, effect.target, self._result(effect, state))
        return state._replace(compared=_names(effect.sources)) if effect.op is Op.COMPARE else state

    def _result(self, effect: Effect, state: State) -> Value | None:
        if effect.op in (Op.COPY, Op.SIGN_EXTEND):
            return self.value_of(effect.sources[0], state)
        if effect.op is not Op.ADDRESS and effect.op not in ARITHMETIC:
            return None
        if self._target.builds_constants and (worked_out := self._worked_out(effect, state)):
            return worked_out
        match effect:
            case Effect(Op.ADDRESS, _, (Memory("", address, _, ""),)):
                return Value("number", offset=address)
            case Effect(Op.ADDRESS, _, (Memory(base, amount, _, ""),)):
                value = state.registers.get(base)
            case Effect(Op.ADD | Op.SUB, Register(), (Register() as first, Constant(number))):
                value = self.value_of(first, state)
                amount = number if effect.op is Op.ADD else -number
            case Effect(Op.SUB, Register(), (Register() as first, _)):
                # Where the stack pointer is to end up may be worked out in a copy of it.
                sp = state.registers[self._sp]
                return _allocated(sp) if self.value_of(first, state) == sp else None
            case Effect(Op.AND, Register(self._sp), (_, Constant())):
                sp = state.registers[self._sp]
                # A second realigning leaves a gap that nothing accounts for.
                return _allocated(sp) if sp.drift else sp._replace(drift=Drift.GAP)
            case _:
                return None
        is_address = value and value.kind == "address"
        return value._replace(offset=value.offset + amount) if value and is_address else None

    def _worked_out(self, effect: Effect, state: State) -> Value | None:
        """Arithmetic on numbers that registers hold, and their sums with a stack address."""
        if effect.op not in ARITHMETIC:
            return None
        first, second = (self.value_of(each, state) for each in effect.sources)
        if effect.op is Op.ADD and first and first.kind == "number":
            first, second = second, first
        if not first or not second or second.kind != "number":
            return None
        if first.kind == "number" or (first.kind == "address" and effect.op in (Op.ADD, Op.SUB)):
            result = ARITHMETIC[effect.op](first.offset, second.offset)
            return first._replace(offset=self._arch.signed(result))
        return None

    def _assigned(self, state: State, target: Register, value: Value | None) -> State:
        if value and (target.shift or target.size < 4):
            value = None
        elif value and target.size < self._arch.word and value.kind != "entry":
            value = value if value.kind == "number" and value.offset >= 0 else None
        if target.name == self._sp and (value is None or value.kind != "address"):
            value = _allocated(state.registers[self._sp])
        if value == state.registers.get(target.name):
            return state
        registers = dict(state.registers)
        if value:
            registers[target.name] = value
        else:
            del registers[target.name]
        return State(registers, state.saved, state.compared)

    def _stored(self, state: State, target: Memory, value: Value | None) -> State:
        offset, word = state.offset_of(target), self._arch.word
        if offset is None or target.index:
            return state
        lost = [at for at in state.saved if offset - word < at < offset + target.size]
        keeps = value and target.size >= word and self._is_kept(value, state)
        if not lost and not keeps:
            return state
        saved = {at: each for at, each in state.saved.items() if at not in lost}
        return state._replace(saved=saved | {offset: value} if value and keeps else saved)

    def _is_kept(self, value: Value, state: State) -> bool:
        """A variable may change through a pointer, so only what no pointer leads to is followed."""
        match value.kind:
            case "entry":
                return value.register in self._arch.callee_saved
            case "address":
                return value.offset == 0 or value == state.registers[self._sp]
            case "number":
                return value.offset in self._span
        return value == RETURN_ADDRESS


@cache
def _entry_values(names: tuple[str, ...]) -> dict[str, Value]:
    return {name: Value("entry", name) for name in names}


def _either(first: Value, second: Value | None, is_sp: bool) -> Value | None:
    """What holds whichever of two paths was taken."""
    if first == second:
        return first
    if second is None or not first.kind == second.kind == "address":
        return None
    drift = max(first.drift, second.drift)
    if first.offset == second.offset:
        # Compilers keep one depth at each instruction, so one path confirms the other.
        return first._replace(drift=drift, assumed=first.assumed and second.assumed)
    return first._replace(drift=Drift.VARIES) if is_sp else None


def _allocated(sp: Value) -> Value:
    return sp._replace(drift=max(sp.drift, Drift.DYNAMIC))


def _names(operands: tuple[Operand, ...]) -> tuple[str, str] | None:
    first, second = map(register_name, operands)
    return (first, second) if first and second else None
