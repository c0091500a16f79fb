"""Which registers carry something across a call: into the callee, or back out of it."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from tracer.code.body import Body
from tracer.code.instructions import Instructions
from tracer.targets.conventions import Place, Preparation
from tracer.targets.effects import Instruction, register_name

_LOOK_BACK = 48
_LOOK_AHEAD = 60


def untouched(
    code: Instructions, start: int, watched: frozenset[str]
) -> Iterator[tuple[Instruction, frozenset[str]]]:
    """The instructions that `start` leads to, nearest first, into tail calls too.

    Each comes with the `watched` registers that nothing has yet changed; with none, its path ends.
    """
    pending, seen = deque([(start, watched)]), dict[int, frozenset[str]]()
    while pending:
        pc, registers = pending.popleft()
        if registers <= seen.get(pc, frozenset()) or not (instruction := code.instruction_at(pc)):
            continue
        seen[pc] = registers | seen.get(pc, frozenset())
        yield instruction, registers
        registers -= code.changed_by(instruction)
        # What follows a call that never returns may be the next function.
        is_last = instruction.is_call and instruction.end == code.extent(pc).stop
        if instruction.goes_on and not is_last:
            pending.append((instruction.end, registers))
        if instruction.is_jump and instruction.target is not None:
            pending.append((instruction.target, registers))


def used_result(code: Instructions, address: int) -> Place | None:
    """The result register that is read by the code that a call returns to."""
    results = frozenset(code.target.result_registers)
    for instruction, registers in islice(untouched(code, address, results), _LOOK_AHEAD):
        for register in sorted(registers.intersection(instruction.reads)):
            return Place(register, size=instruction.reads[register])
    return None


def preparation(code: Instructions, site: int) -> Preparation:
    written, unread, read = set[str](), set[str](), set[str]()
    for instruction in code.before(site, _LOOK_BACK):
        if instruction.is_call or not instruction.goes_on:
            break
        if not instruction.pops:
            unread |= instruction.writes - read - written
            written |= instruction.writes
        read.update(instruction.reads)
    return Preparation(written, unread)


def previous_call(body: Body, pc: int) -> Instruction | None:
    """The last call shortly before an instruction, in address order."""
    return next(filter(body.is_call_site, body.code.before(pc, _LOOK_BACK)), None)


def is_caller_save(body: Body, store: Instruction) -> bool:
    """Whether a register that callees may change is stored, and read back after a call."""
    effect, called = store.store, False
    register = register_name(effect.sources[0]) if effect and effect.sources else ""
    offset = body.offset_of(store.address, store.memory)
    if offset is None or store.pushes or register in ("", *body.arch.callee_saved):
        return False
    for later in body.code.after(store):
        called |= body.is_call_site(later)
        if called and later.load and body.offset_of(later.address, later.memory) == offset:
            return True
    return False
