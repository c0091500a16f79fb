"""A function's signature from its code alone."""

from collections.abc import Iterator
from itertools import islice

from tracer.code import liveness
from tracer.code.body import Body
from tracer.code.dataflow import Value
from tracer.targets.conventions import Argument, Habits, Place, Signature
from tracer.targets.effects import Memory, Operand

_MOST_INSTRUCTIONS = 2000
_MOST_STACK_BYTES = 256
_MOST_SITES = 4
_MOST_TAIL_CALLS = 4
_FIRST_WORD = Value("argument")


def register_habits(body: Body, all_vectors: bool) -> Habits:
    """Those that need no dataflow. One vector register is enough to tell conventions apart."""
    code, target = body.code, body.target
    carriers = {target.result_registers[0]}
    for each in target.conventions():
        carriers.update(each.integers, each.vectors if all_vectors else each.vectors[:1])
    habits = Habits(
        code.popped_bytes(body.start),
        lambda: [
            liveness.preparation(code, site)
            for site in islice(code.call_sites(body.start), _MOST_SITES)
        ],
    )
    reached = liveness.untouched(code, body.start, frozenset(carriers))
    for instruction, registers in islice(reached, _MOST_INSTRUCTIONS):
        for register in registers.intersection(instruction.reads):
            if instruction.pushes and not instruction.load:
                habits.pushes.add(register)
            else:
                size = max(habits.reads.get(register, 0), instruction.reads[register])
                habits.reads[register] = size
    return habits


def observed_signature(body: Body) -> Signature:
    """The arguments are the registers and stack words that the code reads."""
    word, conventions = body.arch.word, body.target.conventions()
    habits = register_habits(body, all_vectors=True)
    _note_stack(habits, body)
    fitting = body.target.fitting_conventions(habits)
    rules = next((each for each in conventions if each.name in fitting), conventions[0])
    variadic = habits.reads.get(conventions[0].vector_count) == 1
    order = (*rules.integers, *(() if variadic else rules.vectors))
    places = [Place(name, size=habits.reads[name]) for name in order if name in habits.reads]
    # Under the system's own convention, a callee removes only the address for its result.
    hidden = Place(size=word) if habits.pops and fitting == [conventions[0].name] else None
    hidden = hidden if body.target.callees_pop else None
    offset = word if hidden else rules.home_bytes if len(fitting) == 1 else 0
    end = max([habits.pops or 0, *(start + size for start, size in habits.stack.items())])
    while offset < min(end, _MOST_STACK_BYTES):
        places.append(Place(offset=offset, size=habits.stack.get(offset, word)))
        offset += max(places[-1].size + -places[-1].size % word, word)
    return Signature(
        rules,
        tuple(fitting),
        pops=habits.pops or 0,
        arguments=tuple(Argument("", None, (place,)) for place in places),
        result=Argument("", None),
        hidden=hidden,
        stack_bytes=offset,
        variadic=variadic,
    )


def _note_stack(habits: Habits, body: Body) -> None:
    for each in _with_tail_callees(body):
        for access in each.accesses:
            if access.offset < 0 or access.offset in habits.homes:
                continue
            if access.kind == "store" and access.value == Value("entry", access.register):
                habits.homes.update([access.offset] * (access.register in habits.reads))
            elif access.kind == "read" and access.offset < _MOST_STACK_BYTES:
                habits.stack[access.offset] = max(habits.stack.get(access.offset, 0), access.size)
    habits.returns_memory = _fills_and_returns_first_word(body)


def _with_tail_callees(body: Body) -> Iterator[Body]:
    """They all find their stack arguments in the same place."""
    found = [body]
    for each in found:
        yield each
        for jump in each.instructions:
            is_tail_call = jump.is_jump and jump.target and each.leaves(jump)
            if is_tail_call and jump.target and len(found) <= _MOST_TAIL_CALLS:
                span = range(jump.target, body.code.extent(jump.target).stop)
                if span and all(span != known.span for known in found):
                    found.append(Body(body.code, span))


def _fills_and_returns_first_word(body: Body) -> bool:
    fills = returns = False
    for instruction in body.instructions:
        registers = body.flow.states[instruction.address].registers
        if instruction.is_call:
            # The callee may be what fills it.
            fills |= _FIRST_WORD in registers.values()
        elif instruction.is_return:
            returns |= registers.get(body.target.result_registers[0]) == _FIRST_WORD
        else:
            load, store = instruction.load, instruction.store
            if load and not fills and any(_is_through(each, registers) for each in load.sources):
                return False
            fills |= store is not None and _is_through(store.target, registers)
    return fills and returns


def _is_through(operand: Operand | None, registers: dict[str, Value]) -> bool:
    return isinstance(operand, Memory) and registers.get(operand.base) == _FIRST_WORD
