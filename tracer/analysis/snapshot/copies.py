"""Finds the stores that may carry stale bytes along, so that a snapshot can leave those out.

Correct C moves uninitialised bytes in two ways: it copies a whole struct, union or array, and it
sets a bit-field by rewriting the bytes around it. A trace has no loads, so the code is read.
"""

from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tracer.analysis.layout.claims import Claim
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.snapshot.targets import sized_type
from tracer.binary.dwarf.types import Type, part_at
from tracer.targets.effects import Constant, Effect, Instruction, Memory, Op, Operand, Register

ALL_BITS = -1


class Source(IntEnum):
    """Where a register's value is from. Bitwise work on two takes the greater."""

    OWN = 0
    """Computed, constant, static, or from a scalar variable."""
    STATIC_ADDRESS = 1
    UNKNOWN = 2
    """Loaded through a pointer, passed in, or returned."""
    STRUCT = 3
    """Loaded from a struct or union in this frame."""


class _Value(NamedTuple):
    source: Source
    loaded_from: Memory | None = None
    patches: tuple[tuple[int, int], ...] = ()
    """For each load that went into it: the displacement, and the bits since set or cleared."""
    is_distance: bool = False
    """From the GOT to some data. The linker chooses it, and i386 code may spill it."""


class _Store(NamedTuple):
    instruction: Instruction
    value: _Value
    target: Memory
    calls_before: int


class Copies:
    """Reads one function in address order. That ignores branches, which a copy has none of."""

    def __init__(self, frame: FittedLayout) -> None:
        self._frame, self._program, self._model = frame, frame.facts.program, frame.facts.model
        self._registers: dict[str, _Value] = {}

    def own_bits(self, pc: int, claim: Claim, position: int) -> int:
        """Which bits of a store at `position` in a claim are surely the program's own doing."""
        if (
            self._model.arch.word == 4
            and (store := self._stores.get(pc))
            and store.value.is_distance
        ):
            return 0
        type = sized_type(claim)
        if (type and not type.aggregate) or claim.role in ("saved_register", "return_address"):
            return ALL_BITS
        store = self._stores.get(pc)
        if store is None or store.value.source <= Source.STATIC_ADDRESS:
            return ALL_BITS
        part = part_at(type, position, store.target.size) if type else None
        patched = dict(store.value.patches).get(store.target.offset)
        if patched and (part is None or part.fields):
            return patched
        is_block = store.instruction.repeated or pc in self._paired
        if type and part and not _in_union(type, position):
            is_block |= part.type.aggregate or part.type.size != store.target.size
        else:
            is_block |= store.value.source == Source.STRUCT or store.target.size > 8
        return 0 if is_block else ALL_BITS

    @cached_property
    def _paired(self) -> set[int]:
        """The stores that put unknown bytes side by side within one line of source."""
        paired: set[int] = set()
        for first, second in pairwise(self._stores.values()):
            pcs = first.instruction.address, second.instruction.address
            unknown = min(first.value.source, second.value.source) >= Source.UNKNOWN
            if (
                unknown
                and _adjoin(first, second)
                and len(set(map(self._program.line_at, pcs))) == 1
            ):
                paired.update(pcs)
        return paired

    @cached_property
    def _stores(self) -> dict[int, _Store]:
        stores, calls, after_call = {}, 0, False
        for instruction in self._model.code.instructions(self._model.span):
            effect = instruction.load if instruction.pops else next(iter(instruction.effects), None)
            value = self._result(effect, instruction.address, after_call)
            after_call = instruction.is_call or (
                instruction.pushes and self._model.reads_own_address(instruction)
            )
            if after_call:
                calls += 1
                target = self._model.target
                results = *target.result_registers, *target.second_result_registers
                self._registers |= dict.fromkeys(results, _Value(Source.UNKNOWN))
            elif effect and isinstance(effect.target, Memory):
                stores[instruction.address] = _Store(instruction, value, effect.target, calls)
            else:
                self._registers |= dict.fromkeys(instruction.writes, value)
        return stores

    def _result(self, effect: Effect | None, pc: int, after_call: bool) -> _Value:
        match effect:
            case Effect(Op.ADDRESS, _, (Memory("", _, _, ""),)):
                return _Value(Source.STATIC_ADDRESS, is_distance=True)
            case Effect(Op.ADD | Op.SUB, Register(name), (_, Constant())) if after_call:
                # i386 finds its static data by adding to the address that a thunk returns.
                return _Value(Source.OWN if name == self._model.arch.sp else Source.STATIC_ADDRESS)
            case Effect(Op.ADDRESS | Op.ADD | Op.SUB, _, (Register(base) | Memory(base), *_)):
                return _Value(Source.STATIC_ADDRESS if self._is_static(base) else Source.OWN)
            case Effect(Op.COPY | Op.SIGN_EXTEND | Op.MERGE, _, (source,)):
                return self._read(source, pc)
            case Effect(Op.AND | Op.OR | Op.SHL | Op.SHR | Op.SHUFFLE, Register() | Memory() as to):
                last = effect.sources[-1]
                first, second = self._read(to, pc), self._read(last, pc)
                patches = first.patches + second.patches if effect.op in (Op.AND, Op.OR) else ()
                if isinstance(last, Constant):
                    bits = (last.value if effect.op is Op.OR else ~last.value) % (1 << 8 * to.size)
                    bits <<= to.shift if isinstance(to, Register) else 0
                    patches = tuple((at, old | bits) for at, old in patches)
                return _Value(min(max(first.source, second.source), Source.UNKNOWN), None, patches)
        return _Value(Source.OWN)

    def _read(self, operand: Operand, pc: int) -> _Value:
        if isinstance(operand, Register):
            return self._registers.get(operand.name, _Value(Source.UNKNOWN))
        if isinstance(operand, Constant):
            is_address = self._program.module_at(operand.value & self._model.arch.mask)
            return _Value(Source.STATIC_ADDRESS if is_address else Source.OWN)
        if self._is_static(operand.base):
            return _Value(Source.OWN)
        return _Value(self._source_in_memory(operand, pc), operand, ((operand.offset, 0),))

    def _is_static(self, base: str) -> bool:
        return not base or self._read(Register(base, 0), 0).source == Source.STATIC_ADDRESS

    def _source_in_memory(self, memory: Memory, pc: int) -> Source:
        layout = self._frame.layout
        if memory.base == layout.arch.fp and layout.fp_offset is not None:
            base = layout.fp_offset
        elif memory.base == layout.arch.sp:
            base = self._frame.facts.sp_at(pc)
        else:
            return Source.UNKNOWN
        claim = self._frame.claim_at(base + memory.offset, pc)
        if not (claim and claim.variable and claim.type):
            # Without debug information, any slot may be part of a struct.
            return Source.UNKNOWN if self._frame.facts.subprogram else Source.STRUCT
        kinds = {"array": Source.UNKNOWN, "struct": Source.STRUCT, "union": Source.STRUCT}
        return kinds.get(claim.type.plain.kind, Source.OWN)


def _adjoin(first: _Store, second: _Store) -> bool:
    """Whether two stores keep side by side what lay so in memory, or came in registers."""
    pushes, one, other = (
        (first.instruction.pushes, second.instruction.pushes),
        first.target,
        second.target,
    )
    distance = -one.size if all(pushes) else None if any(pushes) else _distance(one, other)
    if not distance or abs(distance) > max(one.size, other.size):
        return False
    if first.value.loaded_from and second.value.loaded_from:
        return distance == _distance(first.value.loaded_from, second.value.loaded_from) or (
            # A push moves the stack pointer, so the next word has the same displacement.
            all(pushes) and first.value.loaded_from == second.value.loaded_from
        )
    return first.calls_before == second.calls_before and not any(pushes)


def _distance(one: Memory, other: Memory) -> int | None:
    return other.offset - one.offset if one.base == other.base else None


def _in_union(type: Type, position: int) -> bool:
    plain = type.plain
    if plain.kind == "array" and plain.inner.size:
        return _in_union(plain.inner, position % plain.inner.size)
    holders = (m for m in plain.members if 0 <= position - m.offset < m.size)
    return plain.kind == "union" or any(_in_union(m.type, position - m.offset) for m in holders)
