"""Tells which member array of a struct an instruction indexes, from the code alone.

Unoptimised gcc works out the address of `user.name[i]` within one row of the line table, as the
frame plus an index plus constants. Those constants add up to the member's place. For
`user->name[i]`, the value of `user` stands in place of the frame.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from tracer.analysis.check.functions import FunctionFacts, holder_of
from tracer.binary.dwarf.types import Type
from tracer.targets.effects import Constant, Effect, Instruction, Memory, Op, Operand, Register

if TYPE_CHECKING:
    from tracer.code.variables import Placement

_LONGEST_ROW = 256


class Array(NamedTuple):
    """An array in a variable, from whose start the offsets count."""

    start: int
    end: int
    path: str
    type: Type
    is_last: bool = False
    """It ends its struct, so it may be meant to run on into whatever follows."""


class _Sum(NamedTuple):
    """A register's value, as far as the row shows it."""

    constant: int = 0
    others: frozenset[int] = frozenset()
    """What `constant` is if some of it is the subscript's own, as within a macro's single row."""
    framed: bool = False
    """The stack or frame pointer is a term."""
    taken: bool = False
    """It was copied out as an address first, as pointer arithmetic does."""
    indexed: bool = False
    pointer: "Placement | None" = None
    """The variable whose value is a term, in place of the frame."""

    def plus(self, other: "_Sum") -> "_Sum":
        others = {
            a + b for a in (self.constant, *self.others) for b in (other.constant, *other.others)
        }
        if not (self.framed or other.framed or (self.indexed and other.indexed)):
            others.add(0)
        return _Sum(
            self.constant + other.constant,
            frozenset(others),
            self.framed or other.framed,
            self.taken or other.taken,
            self.indexed or other.indexed,
            self.pointer or other.pointer,
        )

    def times(self, factor: int) -> "_Sum":
        others = frozenset(each * factor for each in self.others)
        return self._replace(constant=self.constant * factor, others=others)


def array_at(type: Type, offset: int) -> Array | None:
    """The outermost array at an offset. A union counts as one that may run on."""
    plain = type.plain
    # An array of no length marks a place, from which code runs over the members after it.
    if plain.kind in ("array", "union") or any(not m.size for m in plain.members[:-1]):
        return Array(0, plain.size, "", plain, plain.kind != "array")
    for member in plain.members:
        if 0 <= offset - member.offset < member.size and (
            inner := array_at(member.type, offset - member.offset)
        ):
            path = f".{member.name}" * bool(member.name) + inner.path
            is_last = inner.is_last or (not inner.path and member is plain.members[-1])
            start, end = member.offset + inner.start, member.offset + inner.end
            return Array(start, end, path, inner.type, is_last)
    return None


def is_bounded(array: Array) -> bool:
    """Whether code that has only a pointer may not take it for the start of something longer."""
    return array.type.kind == "array" and not array.is_last and (array.type.count or 0) > 1


def indexed_member(
    facts: FunctionFacts,
    instruction: Instruction,
    memory: Memory,
    is_subscripted: "Callable[[Placement, str], bool]",
) -> "tuple[Placement, Array] | None":
    """The variable through which `memory` is indexed, and the arrays that the index may reach.

    Where the constants leave a choice of arrays, `is_subscripted` may rule some out.
    """
    address = _evaluate(facts, instruction.address, memory) if facts.has_structs else None
    if not address or not address.framed or not address.indexed:
        return None
    structs = (p for p in facts.in_scope(instruction.address) if p.variable.type.plain.members)
    local = address.pointer or next(
        (p for p in structs if 0 <= address.constant - p.offset < p.size), None
    )
    if not local:
        return None
    base = 0 if address.pointer else local.offset
    offsets = {at - base for at in (address.constant, *address.others)}
    arrays = [array for at in offsets if (array := array_at(holder_of(local), at))]
    named = [array for array in arrays if is_subscripted(local, array.path)]
    if address.pointer:
        # The same code reads `((char *)user)[i]`.
        return (local, _spanning(named)) if named and all(map(is_bounded, named)) else None
    if not (arrays := named or arrays):
        return None
    # Likewise `((char *)&user)[i]`, although a store to that begins a row of its own.
    is_text = offsets == {arrays[0].start} and arrays[0].type.inner.size == memory.size == 1
    if address.taken and not (is_text and (arrays[0].start or instruction.store or named)):
        return None
    runs_on = any(array.is_last and (array.type.count or 0) <= 1 for array in arrays)
    return local, _spanning(arrays)._replace(end=local.size) if runs_on else _spanning(arrays)


def _spanning(arrays: list[Array]) -> Array:
    return min(arrays, key=lambda array: array.start)._replace(end=max(a.end for a in arrays))


def _evaluate(facts: FunctionFacts, pc: int, memory: Memory) -> _Sum | None:
    model, row, known = facts.model, facts.row_at(pc), dict[str, _Sum | None]()

    def value(operand: Operand) -> _Sum | None:
        if isinstance(operand, Constant):
            return _Sum(operand.value)
        return register(operand.name) if isinstance(operand, Register) else _Sum(indexed=True)

    def register(name: str) -> _Sum | None:
        offset = model.address_in(at, name) if name in (model.arch.sp, model.arch.fp) else None
        return known.get(name, _Sum(indexed=True)) if offset is None else _Sum(offset, framed=True)

    def address(memory: Memory) -> _Sum | None:
        base, index = (register(name) if name else _Sum() for name in (memory.base, memory.index))
        if not base or not index:
            return None
        total = base.plus(index.times(memory.scale)) if memory.index else base
        return _shifted(total, _Sum(memory.offset))

    def pointer_in(memory: Memory) -> "Placement | None":
        offset = model.offset_of(at, memory)
        local = None if offset is None else facts.structs.get(offset)
        is_pointer = local and holder_of(local) is not local.variable.type
        return local if local and is_pointer and local.variable.in_scope(pc - model.bias) else None

    def result(effect: Effect) -> _Sum | None:
        match effect.op, effect.sources, [value(source) for source in effect.sources]:
            case Op.COPY, (Memory() as place,), _ if local := pointer_in(place):
                return _Sum(framed=True, pointer=local)
            case Op.ADDRESS, (Memory() as place,), _:
                total = address(place)
                return total and total._replace(taken=total.taken or not total.indexed)
            case Op.COPY | Op.SIGN_EXTEND, _, [_Sum() as only]:
                return only._replace(taken=only.taken or (only.framed and not only.indexed))
            case Op.ADD | Op.SUB, _, [_Sum() as first, _Sum() as second]:
                return _shifted(first, second if effect.op is Op.ADD else second.times(-1))
            case Op.SHL, (_, Constant(count)), [_Sum() as first, _]:
                return first.times(1 << count % 64)
            case _, _, values if all(v and v.indexed and not v.constant for v in values[:1]):
                return _Sum(indexed=True) if all(v and not v.framed for v in values) else None
        return None

    start = row.address + model.bias if row else 0
    if pc - start > _LONGEST_ROW:
        return None
    for each in model.code.instructions(range(start, pc)):
        at = each.address
        results = {e.target.name: result(e) for e in each.effects if isinstance(e.target, Register)}
        known |= dict.fromkeys(model.code.changed_by(each), _Sum(indexed=True)) | results
    at = pc
    return address(memory)


def _shifted(total: _Sum, term: _Sum) -> _Sum | None:
    """A constant that is added to a pointer names no member."""
    is_pointer_arithmetic = total.taken and term.constant and not term.framed
    return None if is_pointer_arithmetic or (total.framed and term.framed) else total.plus(term)
