"""All that a bound needs of one function: how deep it goes, and how deep it is at each call."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tracer.code.allocations import find_sites
from tracer.code.dataflow import RETURN_ADDRESS, Drift, Value
from tracer.code.graph.terms import NOTHING, Terms
from tracer.code.graph.walk import Walk
from tracer.targets.effects import Flow, Instruction, Memory, Op

_PROBE_LOOP_BYTES = 32
_COMPILERS = ("GNU C", "GNU GIMPLE")


class Exit(NamedTuple):
    """A call, a tail call, or a fall into the next function."""

    pc: int
    depth: int
    """From this function's CFA down to the callee's."""
    target: int | None
    pointer: Terms = NOTHING
    """What it goes through, if it has no target."""
    is_call: bool = True
    drifts: bool = False
    """What was allocated at run time lies between them too."""


@dataclass(frozen=True)
class Summary:
    size: int
    """As `usage` counts it, with the widest gap that realigning can leave."""
    red_zone: int
    exits: tuple[Exit, ...]
    allocations: tuple[int, ...]
    """The instructions that lower the stack pointer by an amount known only at run time."""
    unreadable: tuple[int, ...]
    """The instructions after which the code cannot be decoded."""
    returns: bool
    is_traceable: bool
    """Whether every jump within it is known, so that its `Values` hold."""


def summarise(walk: Walk) -> Summary:
    return _Reader(walk).summary()


class _Reader:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._flow, self._code = walk, walk.flow, walk.code
        self._sp, self._target = walk.arch.sp, walk.target
        self._pointers = {pc: state.registers[self._sp] for pc, state in self._flow.states.items()}
        self._drifts = {sp.drift for sp in set(self._pointers.values())}
        self._gap = self._widest_gap() if self._drifts != {Drift.NONE} else 0
        self._exits: list[Exit] = []
        self._unreadable: list[int] = []
        self._returns, self._is_traceable = False, True
        self._scratch = 0

    def summary(self) -> Summary:
        states = self._flow.states
        for instruction in self._flow.instructions.values():
            if instruction.scratch:
                self._use_below(self._pointers[instruction.address], instruction.scratch)
            if instruction.flow is not Flow.NEXT or instruction.end not in states:
                self._note(instruction)
        steady = (sp for sp in set(self._pointers.values()) if sp.drift < Drift.VARIES)
        size = max(map(self._depth, steady), default=-self._target.entry_sp)
        below = max(self._scratch, self._reach(size) if self._walk.arch.red_zone else 0)
        return Summary(
            size=size,
            red_zone=max(below - size, 0),
            exits=tuple(sorted(self._exits, key=lambda each: each.pc)),
            allocations=tuple(self._allocations()) if max(self._drifts, default=0) > 1 else (),
            unreadable=tuple(self._unreadable) if states else (self._walk.start,),
            returns=self._returns,
            is_traceable=self._is_traceable,
        )

    def _depth(self, sp: Value) -> int:
        return -sp.offset + (self._gap if sp.drift else 0)

    def _use_below(self, sp: Value, size: int) -> None:
        """A helper that is no function of its own takes some bytes for a moment."""
        self._scratch = max(self._scratch, self._depth(sp) + size)

    def _widest_gap(self) -> int:
        masks = (
            effect.sources[-1]
            for each in self._flow.instructions.values()
            for effect in each.effects
            if effect.op is Op.AND and self._sp in each.writes
        )
        widest = max([self._walk.alignment, *(-m[0] for m in masks if isinstance(m[0], int))])
        return max(widest - self._walk.arch.word, 0)

    def _note(self, instruction: Instruction) -> None:
        pc, walk, states = instruction.address, self._walk, self._flow.states
        if self._flow.is_call(instruction):
            if walk.is_call_site(instruction):
                self._call(instruction)
            else:
                self._use_below(self._pointers[pc], walk.arch.word)
        elif instruction.is_return:
            self._returns = True
            if self._returns_elsewhere(instruction):
                self._exit(instruction, None, self._pointers[pc], is_call=False)
        elif instruction.is_jump and instruction.target is None:
            self._indirect_jump(instruction)
        elif instruction.is_jump and instruction.target not in states:
            self._go_on(instruction, instruction.target or 0)
        if instruction.goes_on and instruction.end not in states:
            self._fall_through(instruction)

    def _call(self, call: Instruction) -> None:
        sp, destination = self._pointers[call.address], call.destination
        if not call.is_call:
            sp = sp._replace(offset=sp.offset + self._walk.arch.word)
        if isinstance(destination, Memory) and (used := self._target.kernel_entry(destination)):
            self._use_below(sp, used)
        else:
            self._exit(call, call.target, sp, is_call=True)

    def _exit(self, by: Instruction, target: int | None, sp: Value, is_call: bool) -> None:
        pointer = self._walk.values.destinations[by.address] if target is None else NOTHING
        depth = self._depth(sp) + (0 if is_call else self._target.entry_sp)
        self._returns |= not is_call
        self._exits.append(Exit(by.address, depth, target, pointer, is_call, sp.drift > Drift.GAP))

    def _go_on(self, by: Instruction, target: int) -> None:
        if self._walk.owns(target):
            self._unreadable.append(by.address)
        else:
            self._exit(by, target, self._flow.after(by).registers[self._sp], is_call=False)

    def _fall_through(self, last: Instruction) -> None:
        """Assembly may run on into the next function. Compiled code ends where it cannot go on."""
        symbols, end = self._code.symbols, last.end
        assert symbols
        if symbols.data_at(end):
            return
        if self._walk.owns(end) and self._code.extent(end) == self._code.extent(last.address):
            if not last.is_call:
                self._unreadable.append(last.address)
            return
        is_open = self._flow.after(last).registers[self._sp].offset != self._target.entry_sp
        while not self._code.extent(end) and (padding := self._code.instruction_at(end)):
            if not padding.is_idle:
                break
            end = padding.end
        if self._code.extent(end).start != end or not self._follows_on(last, is_open):
            return
        self._exit(last, end, self._flow.after(last).registers[self._sp], is_call=False)

    def _follows_on(self, last: Instruction, is_open: bool) -> bool:
        earlier = [last, *self._code.before(last.address, 4)] if last.is_idle else [last]
        last = next((each for each in earlier if not each.is_idle), last)
        if last.is_call and is_open:
            return False
        symbols = self._code.symbols
        if last.is_call and symbols and self._walk.start in symbols.unwind_records:
            return False
        info = self._code.debug_info()
        heading = info.heading_at(self._walk.start) if info else None
        return not heading or not heading.producer.startswith(_COMPILERS)

    def _returns_elsewhere(self, ret: Instruction) -> bool:
        """A return to an address that the function stored is a jump, as in a retpoline."""
        sp = self._pointers[ret.address]
        if self._target.link_register or not sp.is_exact or sp.offset > self._target.entry_sp:
            return False
        return self._flow.states[ret.address].saved.get(sp.offset) != RETURN_ADDRESS

    def _indirect_jump(self, jump: Instruction) -> None:
        pc = jump.address
        if pc in self._flow.cases or self._follows_load_of_sp(jump):
            return
        if self._walk.jumps_back(jump):
            self._returns = True
            return
        sp = self._flow.after(jump).registers[self._sp]
        terms = self._walk.values.destinations[pc]
        holders = {
            self._code.extent(t.offset) if t.base == "number" and t.stride else None for t in terms
        }
        if len(holders) == 1 and (holder := holders.pop()):
            # Assembly adds an index to a label. If that is another function's, all of it counts.
            self._is_traceable = False
            if holder != self._walk.span:
                self._exit(jump, holder.start, sp, is_call=False)
            return
        if self._flow.has_unreached:
            self._is_traceable = False
            # With its frame in place, a compiled function stays within itself.
            if sp.offset < self._target.entry_sp and not sp.assumed:
                return
        self._exit(jump, None, sp, is_call=False)

    def _follows_load_of_sp(self, jump: Instruction) -> bool:
        return jump.address in {end for _, end in self._long_jumps()}

    def _long_jumps(self) -> Iterator[tuple[int, int]]:
        """Each load of the stack pointer and the jump that follows it, as in `longjmp`."""
        for pc, each in self._flow.instructions.items() if Drift.DYNAMIC in self._drifts else ():
            if self._is_load_of_sp(each):
                for later in self._code.after(each):
                    if later.is_call or later.store:
                        break
                    if later.flow is Flow.JUMP and later.target is None:
                        yield pc, later.address

    def _is_load_of_sp(self, instruction: Instruction) -> bool:
        if self._sp not in instruction.writes or instruction.destination:
            return False
        is_copy = any(each.op is Op.COPY for each in instruction.effects) and not instruction.pushes
        if not is_copy or instruction.adds_to(self._sp) is not None:
            return False
        return not any(
            self._walk.address_in(instruction.address, name) is not None
            for name in instruction.reads
            if not instruction.load
        )

    def _allocations(self) -> list[int]:
        long_jumps = {load for load, _ in self._long_jumps()}
        found = set(find_sites(self._walk))
        if not found:
            moves = (e for e in self._flow.instructions.values() if self._sp in e.writes)
            found = {move.address for move in moves if self._is_computed(move)}
        found -= long_jumps
        varying = (
            pc
            for pc, sp in self._pointers.items()
            if sp.drift is Drift.VARIES
            and all(abs(pc - probe) > _PROBE_LOOP_BYTES for probe in self._walk.probes)
        )
        return sorted(found) or sorted(varying)[:1]

    def _is_computed(self, move: Instruction) -> bool:
        """To load the stack pointer is to go back to an earlier one, or on to another stack."""
        if move.destination or move.adds_to(self._sp) is not None:
            return False
        if self._flow.after(move).registers[self._sp].drift < Drift.DYNAMIC:
            return False
        terms = self._walk.values.stack_pointers.get(move.address)
        return not terms or any(each.base == "unknown" or each.stride for each in terms)

    def _reach(self, size: int) -> int:
        """How far down it uses the red zone. An array there counts whole."""
        reach, is_addressed, states = 0, False, self._flow.states
        for pc, instruction in self._flow.instructions.items():
            for op, target, sources in () if instruction.pushes else instruction.effects:
                for operand in (target, *sources):
                    if type(operand) is not Memory:
                        continue
                    offset = states[pc].offset_of(operand)
                    if offset is not None and self._sp not in instruction.writes:
                        base = states[pc].registers[operand.base]
                        reach = max(reach, self._depth(base._replace(offset=offset)))
                        is_addressed |= op is Op.ADDRESS or bool(operand.index)
        if any(each.is_call for each in self._exits):
            return min(reach, size + self._walk.arch.red_zone)
        floor = size + self._walk.arch.red_zone
        held = (value for state in states.values() for value in state.registers.values())
        lowest = min((each.offset for each in held if each.kind == "address"), default=0)
        if -lowest > size:
            reach, is_addressed = max(reach, self._gap - lowest), True
        if reach <= size and not is_addressed:
            return reach
        described = self._walk.described
        if described is None or (self._gap and is_addressed):
            return floor if is_addressed else min(reach, floor)
        return min(max(reach, described.deepest_variable(floor)), floor)
