"""Each use that a function's code makes of its own stack."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from tracer.code.dataflow import Dataflow, Drift, State, Value
from tracer.code.instructions import Instructions
from tracer.targets.effects import Effect, Instruction, Memory, Op, register_name
from tracer.targets.target import Target

if TYPE_CHECKING:
    from tracer.targets.conventions import Signature


class Access(NamedTuple):
    """An instruction's use of the stack at a steady offset."""

    kind: Literal["read", "store", "push", "pop", "address"]
    pc: int
    offset: int
    size: int = 0
    register: str = ""
    """The one that is stored, pushed or popped."""
    value: Value | None = None
    """What is stored, pushed or popped."""


def accesses_of(code: Instructions, flow: Dataflow) -> Iterator[Access]:
    """In address order."""
    passed = code.target.conventions()[0].integers
    for pc, instruction in sorted(flow.instructions.items()):
        state = flow.states[pc]
        if isinstance(instruction.destination, Memory) and not instruction.is_return:
            yield from _use(code, "read", pc, instruction.destination, state)
        if instruction.is_call:
            for name in passed:
                yield from _escape(pc, state.registers.get(name))
            continue
        for effect, before in flow.effects(instruction):
            yield from _of_effect(code, flow, instruction, effect, before)


def _of_effect(
    code: Instructions, flow: Dataflow, instruction: Instruction, effect: Effect, state: State
) -> Iterator[Access]:
    pc, target = instruction.address, effect.target
    value = flow.value_of(effect.sources[0], state) if effect.op is Op.COPY else None
    if isinstance(target, Memory):
        yield from _escape(pc, value)
    for source in effect.sources:
        if not isinstance(source, Memory) or register_name(target) == code.arch.sp:
            continue
        if instruction.pops:
            yield from _use(code, "pop", pc, source, state, register_name(target), value)
        else:
            yield from _use(
                code, "address" if effect.op is Op.ADDRESS else "read", pc, source, state
            )
    if isinstance(target, Memory) and target not in effect.sources:
        stored = register_name(effect.sources[-1]) if effect.sources else ""
        yield from _use(
            code, "push" if instruction.pushes else "store", pc, target, state, stored, value
        )


def _use(
    code: Instructions,
    kind: Literal["read", "store", "push", "pop", "address"],
    pc: int,
    memory: Memory,
    state: State,
    register: str = "",
    value: Value | None = None,
) -> Iterator[Access]:
    offset = state.offset_of(memory)
    if offset is None:
        return
    if memory.base != code.arch.sp and state.registers[memory.base].drift >= Drift.DYNAMIC:
        return
    if kind == "address" or memory.index:
        yield Access("address", pc, offset)
    else:
        yield Access(kind, pc, offset, memory.size, register, value)


def _escape(pc: int, value: Value | None) -> Iterator[Access]:
    """An address may be passed on with a plain copy, as that of the lowest local is."""
    if value and value.kind == "address" and value.drift < Drift.DYNAMIC:
        yield Access("address", pc, value.offset)


class SaveArea(NamedTuple):
    """Where a variadic function stores the registers that may hold its unnamed arguments."""

    start: int
    stores: dict[str, Access]
    """By the register in which each value arrived."""


def find_save_area(
    accesses: list[Access], target: Target, signature: "Signature", is_described: bool
) -> SaveArea | None:
    if target.link_register:
        joined = joined_to_arguments(accesses, target, signature) if signature.variadic else {}
        rest = {name: each for name, each in joined.items() if name not in signature.registers}
        return SaveArea(min(each.offset for each in rest.values()), rest) if rest else None
    layout, word = signature.rules.save_area, target.arch.word
    stores = {
        name: access
        for access in reversed(accesses)
        if access.kind == "store" and access.value and (name := access.value.register) in layout
        if access.size == (word if name in target.arch.registers else target.vector_bytes)
    }
    starts = {name: stores[name].offset - layout[name] for name in layout if name in stores}
    if is_described:
        passed = signature.registers if signature.variadic else starts
        unnamed = [start for name, start in starts.items() if name not in passed]
    else:
        # `va_start` takes the addresses of the save area and of the stack arguments.
        taken = {access.offset for access in accesses if access.kind == "address"}
        has_va_list = max(taken, default=-1) >= 0
        unnamed = [
            at for name, at in starts.items() if has_va_list and layout[name] and at in taken
        ]
    if not unnamed:
        return None
    return SaveArea(unnamed[0], {n: stores[n] for n, at in starts.items() if at == unnamed[0]})


def joined_to_arguments(
    accesses: list[Access], target: Target, signature: "Signature"
) -> dict[str, Access]:
    """With no return address in between, argument registers can join those on the stack."""
    names = signature.rules.integers if target.link_register else ()
    places = {name: (n - len(names)) * target.arch.word for n, name in enumerate(names)}
    stores = {
        name: access
        for access in accesses
        if access.kind != "pop" and access.value and (name := access.value.register) in places
        if access.offset == places[name]
    }
    return stores if names and names[-1] in stores else {}
