"""Finds the stores that may carry stale bytes along, so that a snapshot can leave those out.

Correct C moves uninitialised bytes in two ways: it copies a whole struct, union or array, and it
sets a bit-field by rewriting the bytes around it. A trace has no loads, so the code is read.
"""

from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tracer.analysis.layout.claims import Claim
from tracer.analysis.layout.labels import FittedFrame
from tracer.analysis.snapshot.targets import sized_type
from tracer.binary.disassembly import Instruction, Operand
from tracer.binary.dwarf.types import Type, part_at

ALL_BITS = -1

_BITWISE = ("and", "or", "shl", "sal", "shr", "bswap")
_CALL_CLOBBERS = ("eax", "edx", "rax", "rdx", "xmm0", "xmm1")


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
    loaded_from: Operand | None = None
    patches: tuple[tuple[int, int], ...] = ()
    """For each load that went into it: the displacement, and the bits since set or cleared."""
    is_distance: bool = False
    """From the GOT to some data. The linker chooses it, and i386 code may spill it."""


class _Store(NamedTuple):
    instruction: Instruction
    value: _Value
    size: int
    calls_before: int


class Copies:
    """Reads one function in address order. That ignores branches, which a copy has none of."""

    def __init__(self, frame: FittedFrame) -> None:
        self._frame, self._program = frame, frame.facts.program
        self._sp = self._program.arch.sp
        self._registers: dict[str, _Value] = {}

    def own_bits(self, pc: int, claim: Claim, position: int) -> int:
        """Which bits of a store at `position` in a claim are surely the program's own doing."""
        if self._sp == "esp" and (store := self._stores.get(pc)) and store.value.is_distance:
            return 0
        type = sized_type(claim)
        if (type and not type.aggregate) or claim.role in ("saved_register", "return_address"):
            return ALL_BITS
        store = self._stores.get(pc)
        if store is None or store.value.source <= Source.STATIC_ADDRESS:
            return ALL_BITS
        part = part_at(type, position, store.size) if type else None
        patched = dict(store.value.patches).get(store.instruction.operands[0].value)
        if patched and (part is None or part.fields):
            return patched
        is_block = store.instruction.repeated or pc in self._paired
        if type and part and not _in_union(type, position):
            is_block |= part.type.aggregate or part.type.size != store.size
        else:
            is_block |= store.value.source == Source.STRUCT or store.size > 8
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
        stores = {}
        after_call, calls = False, 0
        for instruction in self._program.instructions(self._frame.facts.function):
            value = self._result(instruction, after_call)
            after_call = instruction.mnemonic == "call"
            target = instruction.operands[0] if instruction.operands else None
            if target and (instruction.mnemonic == "push" or _is_store(instruction)):
                stores[instruction.address] = _Store(instruction, value, target.size, calls)
            elif after_call:
                calls += 1
                self._registers |= dict.fromkeys(_CALL_CLOBBERS, _Value(Source.UNKNOWN))
            else:
                self._registers |= dict.fromkeys(instruction.writes, value)
        return stores

    def _result(self, instruction: Instruction, after_call: bool) -> _Value:
        mnemonic, operands = instruction.mnemonic, instruction.operands
        if not operands:
            return _Value(Source.OWN)
        last = operands[-1]
        if mnemonic == "lea" and not (last.register or last.index):
            return _Value(Source.STATIC_ADDRESS, is_distance=True)
        if mnemonic in ("lea", "add", "sub"):
            # i386 finds its static data by adding to the address that a thunk returns.
            finds_data = (
                after_call and last.kind == "immediate" and self._sp not in instruction.writes
            )
            base = last if mnemonic == "lea" else operands[0]
            return _Value(
                Source.STATIC_ADDRESS if finds_data or self._is_static(base) else Source.OWN
            )
        if mnemonic.startswith(("mov", "vmov", "push", "pop")):
            return self._read(last, instruction.address)
        if not mnemonic.startswith(_BITWISE):
            return _Value(Source.OWN)
        first, second = (self._read(each, instruction.address) for each in (operands[0], last))
        patches = first.patches + second.patches if mnemonic in ("and", "or") else ()
        if last.kind == "immediate":
            bits = (last.value if mnemonic == "or" else ~last.value) % (1 << 8 * operands[0].size)
            is_high_byte = "h," in self._program.instruction_text(instruction.address, "intel")
            patches = tuple((at, old | bits << 8 * is_high_byte) for at, old in patches)
        return _Value(min(max(first.source, second.source), Source.UNKNOWN), None, patches)

    def _read(self, operand: Operand, pc: int) -> _Value:
        if operand.kind == "register":
            return self._registers.get(operand.register, _Value(Source.UNKNOWN))
        if operand.kind == "immediate":
            is_address = self._program.module_at(operand.value)
            return _Value(Source.STATIC_ADDRESS if is_address else Source.OWN)
        if self._is_static(operand):
            return _Value(Source.OWN)
        return _Value(self._source_in_memory(operand, pc), operand, ((operand.value, 0),))

    def _is_static(self, memory: Operand) -> bool:
        base = self._registers.get(memory.register, _Value(Source.UNKNOWN))
        return memory.register in ("", "rip") or base.source == Source.STATIC_ADDRESS

    def _source_in_memory(self, memory: Operand, pc: int) -> Source:
        layout = self._frame.layout
        if memory.register == layout.arch.fp and layout.fp_offset is not None:
            base = layout.fp_offset
        elif memory.register == layout.arch.sp:
            base = self._frame.facts.sp_at(pc)
        else:
            return Source.UNKNOWN
        claim = self._frame.claim_at(base + memory.value, pc)
        if not (claim and claim.variable and claim.type):
            # Without debug information, any slot may be part of a struct.
            return Source.UNKNOWN if self._frame.facts.subprogram else Source.STRUCT
        kinds = {"array": Source.UNKNOWN, "struct": Source.STRUCT, "union": Source.STRUCT}
        return kinds.get(claim.type.plain.kind, Source.OWN)


def _is_store(instruction: Instruction) -> bool:
    return instruction.operands[0].kind == "memory" and instruction.operands[0].written


def _adjoin(first: _Store, second: _Store) -> bool:
    """Whether two stores keep side by side what lay so in memory, or came in registers."""
    pushes = [store.instruction.mnemonic == "push" for store in (first, second)]
    targets = (store.instruction.operands[0] for store in (first, second))
    distance = -first.size if all(pushes) else None if any(pushes) else _distance(*targets)
    if not distance or abs(distance) > max(first.size, second.size):
        return False
    if first.value.loaded_from and second.value.loaded_from:
        return distance == _distance(first.value.loaded_from, second.value.loaded_from) or (
            # A push moves the stack pointer, so the next word has the same displacement.
            all(pushes) and first.value.loaded_from == second.value.loaded_from
        )
    return first.calls_before == second.calls_before and not any(pushes)


def _distance(one: Operand, other: Operand) -> int | None:
    return other.value - one.value if one.register == other.register else None


def _in_union(type: Type, position: int) -> bool:
    plain = type.plain
    if plain.kind == "array" and plain.inner.size:
        return _in_union(plain.inner, position % plain.inner.size)
    holders = (m for m in plain.members if 0 <= position - m.offset < m.size)
    return plain.kind == "union" or any(_in_union(m.type, position - m.offset) for m in holders)
