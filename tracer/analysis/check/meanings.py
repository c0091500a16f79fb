"""What an instruction of unoptimised code is meant to reach, where its pointer says less."""

from enum import IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from tracer.analysis.check.forms import named_memory
from tracer.analysis.check.functions import FunctionFacts, holder_of
from tracer.analysis.check.members import Array, indexed_member, is_bounded
from tracer.analysis.check.mentions import Statement, statement_at
from tracer.targets.effects import Constant, Effect, Instruction, Memory, Op, Register

if TYPE_CHECKING:
    from tracer.code.variables import Placement

_WIDEST_PADDING = 32
_LOOK_BACK = 4


class Kind(IntEnum):
    AS_IT_IS = 0
    IN_LOCAL = auto()
    """Its access belongs in an array of the variable."""
    IN_POINTEE = auto()
    """Its access belongs in an array of the struct that the variable points to."""
    MEMBER = auto()
    """It gives the address of a struct, only to find that of a member array."""
    RETURNED = auto()
    """Its result stands for the variable's address."""


class Meaning(NamedTuple):
    """_model.pxd has the same fields."""

    kind: Kind = Kind.AS_IT_IS
    entry: int = 0
    """The variable's position in `FunctionFacts.entries`."""
    start: int = 0
    end: int = 0
    """The array's bounds, from the start of what holds it."""
    element: int = 0


def meaning_of(facts: FunctionFacts, instruction: Instruction) -> Meaning:
    pc, arch, memory = instruction.address, facts.program.arch, named_memory(instruction)
    statement = statement_at(facts, pc) if facts.locals else None
    if statement is None:
        return Meaning()
    if memory is None:
        return _returned(facts, instruction, statement)
    if memory.base in (arch.sp, arch.fp) and not memory.index:
        return _at_fixed_place(facts, instruction, memory, statement)
    if _takes_address(instruction) or instruction.steps:
        return Meaning()
    found = not facts.folds_constants and indexed_member(facts, instruction, memory, statement.has)
    if found:
        return _within(facts, pc, *found)
    copied = statement.copied_array(pc) if _stores(instruction) else None
    return _within(facts, pc, *copied) if copied else Meaning()


def _returned(facts: FunctionFacts, instruction: Instruction, statement: Statement) -> Meaning:
    """gcc returns NULL in place of a local's address."""
    match instruction.effects:
        case (Effect(Op.COPY, Register(name), (Constant(0),)),):
            is_result = name == facts.program.target.result_registers[0]
            if is_result and (local := statement.returned_local(instruction.address)):
                return Meaning(Kind.RETURNED, facts.entry_of(local, instruction.address))
    return Meaning()


def _at_fixed_place(
    facts: FunctionFacts, instruction: Instruction, memory: Memory, statement: Statement
) -> Meaning:
    pc, writes = instruction.address, _stores(instruction)
    offset = facts.model.offset_of(pc, memory)
    if offset is None:
        return Meaning()
    member = None if writes else _member_taken(facts, instruction, offset, statement)
    if member:
        return Meaning(Kind.MEMBER, 0, member.start, member.end, member.type.inner.size)
    if _takes_address(instruction):
        return Meaning()
    named = (
        statement.missed_array(pc, offset, writes)
        or (writes and statement.copied_in_place(pc, offset))
        or _array_before(facts, pc, range(offset, offset + memory.size), writes)
    )
    return _within(facts, pc, *named) if named else Meaning()


def _member_taken(
    facts: FunctionFacts, instruction: Instruction, offset: int, statement: Statement
) -> Array | None:
    """gcc finds `user.name` from the address of `user`, and `user->name` from its value."""
    local, takes = facts.structs.get(offset), _takes_address(instruction)
    if not local or facts.folds_constants or takes == (holder_of(local) is not local.variable.type):
        return None
    uses = sum(at == offset and _takes_address(i) == takes for i, at in statement.fixed_accesses)
    array = statement.member_taken(instruction.address, local, uses)
    return array if array and is_bounded(array) else None


def _array_before(
    facts: FunctionFacts, pc: int, place: range, writes: bool
) -> "tuple[Placement, Array] | None":
    """The array that a constant subscript has left for the padding above it. It needs no source.

    Temporaries lie in such gaps too. Those are written and read, or take the result of a call.
    """
    found, model = facts.gap_around(place), facts.model
    if not found or pc < model.body:
        return None
    local, gap = found
    type = local.variable.type.plain
    is_array = type.kind == "array" and local.variable.in_scope(pc - model.bias)
    is_element = len(place) == type.inner.size and not (place.start - gap.start) % len(place)
    if not is_array or not is_element or len(gap) >= _WIDEST_PADDING:
        return None
    uses = (
        u for u in model.accesses if u.offset < gap.stop and gap.start < u.offset + (u.size or 1)
    )
    is_alone = {(use.kind, use.size) for use in uses} == {
        ("store" if writes else "read", len(place))
    }
    recent = list(model.code.before(pc, _LOOK_BACK))
    is_temporary = any(model.is_call_site(each) or _takes_one_off(each) for each in recent)
    return (local, Array(0, local.size, "", type)) if is_alone and not is_temporary else None


def _takes_one_off(instruction: Instruction) -> bool:
    """That is how gcc makes the upper bound of a type of run-time size, which it only stores."""
    match instruction.effects:
        case [Effect(Op.SUB, _, (_, Constant(1)))] | [Effect(Op.ADDRESS, _, (Memory(offset=-1),))]:
            return True
    return False


def _within(facts: FunctionFacts, pc: int, local: "Placement", array: Array) -> Meaning:
    kind = Kind.IN_LOCAL if holder_of(local) is local.variable.type else Kind.IN_POINTEE
    return Meaning(kind, facts.entry_of(local, pc), array.start, array.end)


def _takes_address(instruction: Instruction) -> bool:
    return any(effect.op is Op.ADDRESS for effect in instruction.effects)


def _stores(instruction: Instruction) -> bool:
    return bool(instruction.store) and not instruction.pushes and not instruction.is_call
