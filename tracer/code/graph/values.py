"""Follows pointers through one function: to its calls, its stores and its result.

The dataflow of the model follows only what a frame needs. This pass builds on it, and runs for the
few functions that jump through a table or handle a pointer to a function.
"""

from collections.abc import Callable, Mapping, Sequence
from heapq import heappop, heappush

from tracer.code.dataflow import Dataflow
from tracer.code.graph.terms import (
    NOTHING,
    UNKNOWN,
    Place,
    Term,
    Terms,
    added,
    either,
    loaded,
    number,
    scaled,
)
from tracer.code.instructions import Instructions
from tracer.targets.effects import (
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

_STACK_ARGUMENTS = 12
_FOLLOWED = (Op.ADD, Op.SUB, Op.SHL, Op.OR, Op.OTHER)
_Known = dict[Place, Terms]


class Values:
    """The tables are by the address of the instruction."""

    def __init__(
        self,
        code: Instructions,
        flow: Dataflow,
        cases: Mapping[int, Sequence[int]],
        region: Callable[[int], int | None],
    ) -> None:
        self.destinations: dict[int, Terms] = {}
        """Of each call, jump and return that is not direct."""
        self.arguments: dict[int, _Known] = {}
        """What each call or jump passes, by the callee's places."""
        self.stores: dict[int, tuple[Terms, Terms, int]] = {}
        """The address, the value and the size."""
        self.results: dict[int, Terms] = {}
        self.stack_pointers: dict[int, Terms] = {}
        """What the stack pointer is set to."""
        self.escaped: set[int] = set()
        """The constants that went where they cannot be followed."""
        self._code, self._flow, self._cases, self._region = code, flow, cases, region
        self._word, self._sp, self._mask = code.arch.word, code.arch.sp, code.arch.mask
        self._passed = [n for n in code.arch.registers if n not in code.arch.callee_saved]
        self._exposed = self._find_exposed()
        self._run()
        del self._flow

    def _run(self) -> None:
        instructions, word = self._flow.instructions, self._word
        labels = {each.target for each in instructions.values() if each.is_jump}
        labels.update(label for cases in self._cases.values() for label in cases)
        places: list[Place] = [*self._passed, *range(0, _STACK_ARGUMENTS * word, word)]
        entry: _Known = {place: frozenset({Term("argument", place=place)}) for place in places}
        self._before: dict[int, _Known] = {}
        self._pending: list[int] = []
        done: set[int] = set()
        # The dataflow met the entry first. What no jump leads to, such as a landing pad, is last.
        for start in instructions:
            if start not in done:
                self._reach(start, entry if not done else {})
            while self._pending:
                self._block(heappop(self._pending), labels, done)
        del self._before

    def _block(self, pc: int, labels: set[int | None], done: set[int]) -> None:
        known, flow = dict(self._before[pc]), self._flow
        while True:
            done.add(pc)
            instruction = flow.instructions[pc]
            self._step(instruction, known)
            following = [*self._cases.get(pc, ()), *flow.successors(instruction)]
            if following != [instruction.end] or instruction.end in labels:
                break
            pc = instruction.end
        # Assembly may go on from the address that it jumped to.
        via = register_name(instruction.destination) if pc in self._cases else ""
        for pc in following:
            if pc in flow.states:
                self._reach(pc, known | {via: number(pc)} if via else known)

    def _reach(self, pc: int, known: _Known) -> None:
        old = self._before.get(pc)
        if old is not None:
            joined = {}
            for place in old.keys() | known.keys():
                first, second = old.get(place, NOTHING), known.get(place, NOTHING)
                if terms := first if first == second else either(first, second, self._region):
                    joined[place] = terms
                else:
                    self._lose(first | second)
            if joined == old:
                return
            known = joined
        self._before[pc] = known
        if pc not in self._pending:
            heappush(self._pending, pc)

    def _step(self, instruction: Instruction, known: _Known) -> None:
        pc, destination = instruction.address, instruction.destination
        if destination is not None and not isinstance(destination, Constant):
            self.destinations[pc] = self._read(destination, pc, known)
        elif destination is None and instruction.flow is not Flow.NEXT:
            self.destinations[pc] = frozenset({UNKNOWN})
        if self._flow.is_call(instruction):
            self._call(instruction, known)
            return
        written = set(instruction.writes)
        for effect in instruction.effects:
            self._apply(effect, instruction, known)
            if isinstance(effect.target, Register):
                written.discard(effect.target.name)
        for name in written:
            self._lose(known.pop(name, NOTHING))
        if instruction.is_return:
            self.results[pc] = known.get(self._code.target.result_registers[0], NOTHING)
            self._lose(self.results[pc])
        elif instruction.is_jump and instruction.target not in self._flow.states:
            self._pass(pc, known, 0)
        elif instruction.flow is Flow.SYSTEM_CALL:
            self._pass(pc, known, None)

    def _call(self, instruction: Instruction, known: _Known) -> None:
        pc = instruction.address
        if register := self._code.thunk_register(instruction.target):
            known[register] = number(instruction.end)
            return
        self._pass(pc, known, self._flow.states[pc].registers[self._sp].offset)
        for name in self._code.changed_by(instruction._replace(flow=Flow.CALL)):
            known.pop(name, None)
        known[self._code.target.result_registers[0]] = frozenset({Term("result", pc=pc)})

    def _pass(self, pc: int, known: _Known, cfa: int | None) -> None:
        passed: _Known = {name: known[name] for name in self._passed if name in known}
        if cfa is not None:
            offsets = range(0, _STACK_ARGUMENTS * self._word, self._word)
            passed |= {at: known[cfa + at] for at in offsets if cfa + at in known}
        self.arguments[pc] = passed
        for terms in passed.values():
            self._lose(terms)
        self._forget_exposed(known)

    def _apply(self, effect: Effect, instruction: Instruction, known: _Known) -> None:
        target, pc = effect.target, instruction.address
        if target is None:
            return
        terms = self._result(effect, instruction, known)
        if isinstance(target, Memory):
            self._store(target, terms, pc, known)
        elif target.name == self._sp:
            self.stack_pointers[pc] = terms if target.size == self._word else NOTHING
        elif terms and not target.shift and target.size >= 4:
            known[target.name] = terms
        else:
            known.pop(target.name, None)

    def _result(self, effect: Effect, instruction: Instruction, known: _Known) -> Terms:
        op, sources, pc = effect.op, effect.sources, instruction.address
        if op is Op.COPY or op is Op.SIGN_EXTEND:
            return self._read(sources[0], pc, known)
        if op is Op.ADDRESS and isinstance(sources[0], Memory):
            return self._address(sources[0], pc, known)
        operands = [self._read(source, pc, known) for source in sources]
        if op not in _FOLLOWED:
            for operand in operands:
                self._lose(operand)
            return NOTHING
        terms, last = NOTHING, sources[-1] if len(sources) == 2 else None
        if isinstance(last, Constant) and op in (Op.ADD, Op.SUB):
            terms = self._displaced(operands[0], last.value if op is Op.ADD else -last.value)
        elif isinstance(last, Constant) and op is Op.SHL and 0 < last.value < 16:
            terms = scaled(operands[0], 1 << last.value)
        elif last and op is Op.ADD:
            terms = scaled(operands[0], 2) if last == sources[0] else self._sum(*operands)
        elif effect.target and self._code.target.selects(instruction):
            operands.append(self._read(effect.target, pc, known))
            terms = either(operands[-2], operands[-1], self._region)
        elif isinstance(last, Constant) and op is Op.OR and _are_constants(operands[0]):
            terms = frozenset(Term("number", each.offset | last.value) for each in operands[0])
        for operand in () if terms else operands:
            self._lose(operand)
        return terms

    def _read(self, operand: Operand, pc: int, known: _Known) -> Terms:
        if isinstance(operand, Constant):
            return number(operand.value & self._mask)
        if isinstance(operand, Register):
            held = self._flow.states[pc].registers.get(operand.name)
            if held and held.kind == "address":
                return frozenset({Term("stack", held.offset)})
            is_whole = operand.size >= 4 and not operand.shift
            return known.get(operand.name, NOTHING) if is_whole else NOTHING
        offset = None if operand.index else self._flow.states[pc].offset_of(operand)
        if offset in known and operand.size >= self._word:
            return known[offset]
        if operand.thread_local:
            return NOTHING
        addresses = self._address(operand, pc, known)
        is_table = all(each.base == "number" and each.stride for each in addresses or [UNKNOWN])
        if operand.size != self._word and not is_table:
            return NOTHING
        return loaded(addresses, operand.size, pc, operand.base)

    def _address(self, memory: Memory, pc: int, known: _Known) -> Terms:
        def held(name: str) -> Terms:
            return self._read(Register(name, self._word), pc, known)

        if not memory.index:
            terms = held(memory.base) if memory.base else number(0)
        elif memory.base in ("", memory.index):
            terms = scaled(held(memory.index), memory.scale + bool(memory.base))
        elif memory.scale > 1:
            index = scaled(held(memory.index), memory.scale)
            terms = added(held(memory.base) or frozenset({UNKNOWN}), index)
        else:
            terms = self._sum(held(memory.base), held(memory.index))
        return self._displaced(terms, memory.offset)

    def _displaced(self, terms: Terms, offset: int) -> Terms:
        """Code at a fixed address adds that of an array to an index, which may be anything."""
        if offset > 0xFFFF and not any(each.base == "number" for each in terms):
            return self._sum(terms, number(offset))
        if not offset and terms and all(0 <= each.offset <= self._mask for each in terms):
            return terms
        return frozenset(
            Term("number", each.offset + offset & self._mask, each.stride)
            if each.base == "number"
            else each.moved(offset)
            for each in terms or [UNKNOWN]
        )

    def _sum(self, first: Terms, second: Terms) -> Terms:
        """What is added to an address is an index, unless it is an entry of a table of offsets."""
        for address, other in (first, second), (second, first):
            is_plain = _are_constants(address) and not any(map(_is_index_or_entry, other))
            if is_plain and all(self._region(each.offset) is not None for each in address):
                return added(address, number(0, 1))
        terms = added(first, second)
        if not terms:
            self._lose(first | second)
        return self._displaced(terms, 0) if terms else terms

    def _store(self, target: Memory, terms: Terms, pc: int, known: _Known) -> None:
        terms = terms if target.size == self._word else self._lose(terms)
        offset = None if target.index else self._flow.states[pc].offset_of(target)
        if not target.thread_local:
            self.stores[pc] = self._address(target, pc, known), terms, target.size
        if offset is None:
            self._lose(terms)
            # An array of pointers may be reached from above its start.
            is_pointer = any(
                t.is_constant and self._region(t.offset) == t.offset > 0 for t in terms
            )
            self._forget_exposed(known, is_pointer and self._exposed[False] < 0)
            return
        low, high = offset - self._word, offset + target.size
        for at in [at for at in known if isinstance(at, int) and low < at < high]:
            del known[at]
        if terms:
            known[offset] = terms
        if offset >= self._exposed[offset >= 0]:
            self._lose(terms)

    def _lose(self, terms: Terms) -> Terms:
        for each in terms:
            if each.base == "number":
                self.escaped.add(each.offset)
        return NOTHING

    def _forget_exposed(self, known: _Known, every: bool = False) -> None:
        for at in [at for at in known if isinstance(at, int)]:
            if every or at >= self._exposed[at >= 0]:
                del known[at]

    def _find_exposed(self) -> dict[bool, int]:
        """The lowest local, and the lowest argument, that a pointer may lead to."""
        own, offsets = (self._sp, self._code.arch.fp), set[int | None]()
        for registers in {
            id(s.registers): s.registers for s in self._flow.states.values()
        }.values():
            held = (value for name, value in registers.items() if name not in own)
            offsets.update(value.offset for value in held if value.kind == "address")
        for pc, state in self._flow.states.items():
            for op, target, sources in self._flow.instructions[pc].effects:
                indexed = (o for o in (target, *sources) if isinstance(o, Memory) and o.index)
                offsets.update(map(state.offset_of, indexed))
                is_sum = op is Op.ADD and not isinstance(sources[-1], Constant)
                if isinstance(target, Memory) or is_sum:
                    names = filter(own.__contains__, map(register_name, sources))
                    offsets.update(state.offset_of(Memory(name, 0, 0)) for name in names)
        found = [offset for offset in offsets if offset is not None]
        return {
            is_argument: min((at for at in found if (at >= 0) == is_argument), default=self._mask)
            for is_argument in (False, True)
        }


def _are_constants(terms: Terms) -> bool:
    return bool(terms) and all(each.is_constant for each in terms)


def _is_index_or_entry(term: Term) -> bool:
    table = term.address
    return term.base == "number" or bool(table and table.base == "number" and table.stride)
