"""Finds the bytes that a variable's name or an address stands for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from tracer.analysis.addresses import Activation, Addresses, CallStack, Owner
from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.labels import label_in
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.moment import Moment, Where, find_moment
from tracer.analysis.objects.history import objects_of
from tracer.analysis.objects.model import Object
from tracer.analysis.objects.table import Objects
from tracer.binary.dwarf.types import VOID, Type
from tracer.binary.names import spellings
from tracer.code.inlining import inlined_name
from tracer.errors import TracerError, UsageError
from tracer.record.recording import Function
from tracer.trace.state import State
from tracer.trace.trace import Trace

OF_HELP = (
    "a variable (total, p.x, cells[3], n->next), a slot (return-address, saved-REGISTER), "
    "either after its function (greet:buffer), a heap block (node#2, node#2.next), "
    "or an address with a size (0xbffffe3c, 0xbffffe3c:8)"
)
_ADDRESS = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|[1-9]\d{0,18})(?::([1-9]\d{0,8}))?")
PATH = r"((?:(?:\.|->)\w+|\[\d{1,9}\])*)"
_VARIABLE = re.compile(rf"(?:(.+?)::?)?([^\W\d][\w -]*){PATH}")
_BLOCK = re.compile(rf"\w*#(\d{{1,18}}){PATH}")
_OBJECTS_FIX = "`tracer stack` lists the globals and the blocks, which need --detail steps."
_LINKAGE = {"return_address": "return-address", "canary": "stack-canary"}


class Subject(NamedTuple):
    address: int
    size: int
    owner: Owner | None
    """What the bytes are at the moment in question."""
    claim: Claim | None = None
    """The variable, member or slot that was named; None for an address."""
    held: Object | None = None
    """The heap block or global that they are in. A claim then has their offset and path in it."""


def find_subject(
    trace: Trace, layouts: Layouts, text: str, where: Where | None
) -> tuple[Moment, Subject]:
    crash = Where("crash") if trace.outcome.reason == "signal" else None
    objects = objects_of(trace, layouts)

    def reader_at(choice: Where | None) -> tuple[Moment, _Reader]:
        moment = find_moment(trace, choice or where or crash or Where("end"))
        return moment, _Reader(layouts, objects, trace.state_at(moment.step))

    if match := _ADDRESS.fullmatch(text):
        moment, reader = reader_at(None)
        return moment, reader.at_address(int(match[1], 0), int(match[2] or trace.arch.word))
    if match := _BLOCK.fullmatch(text):
        moment, reader = reader_at(None)
        number, born = (
            int(match[1]),
            (each for each in objects.recorded if each.born <= moment.step),
        )
        if blocks := [each for each in born if each.number == number > 0]:
            return moment, reader.in_object(blocks[-1], match[2])
        when = moment.description or "at that step"
        raise TracerError(f"there is no block #{number} {when}", _OBJECTS_FIX)
    if not (match := _VARIABLE.fullmatch(text)):
        raise UsageError(f"cannot read {text!r} as a variable or an address", f"Give {OF_HELP}.")
    function, name, path = match.groups()
    called = [f for f in layouts.called() if function in (None, *_function_names(layouts, f))]
    holders = [f for f in called if _claims(layouts.fitted(f).claims, f, function, name)]
    variables = [each for each in objects.recorded if each.name == name]
    if len(variables) > 1 and not holders:
        choices = ", ".join(f"{each.address:#x}:{each.size}" for each in variables[:8])
        raise UsageError(f"several globals are called {name!r}", f"Give one of {choices}.")
    if variables and not holders:
        moment, reader = reader_at(None)
        return moment, reader.in_object(variables[0], path)
    if not holders:
        raise _unknown(layouts, called, function, name, [each.name for each in objects.recorded])
    last_call = Where("function", holders[-1].name, nth=layouts.layout(holders[-1]).calls)
    for choice in [where] if where else filter(None, [crash, last_call]):
        if choice is last_call and len(holders) > 1:
            choices = ", ".join(f"{holder.name}:{name}" for holder in holders[:8])
            raise UsageError(f"several functions have {name!r}", f"Give --at, or one of {choices}.")
        moment, reader = reader_at(choice)
        stack, addresses = CallStack.of(reader.state, moment.thread), reader.addresses
        for number, frame in reversed(list(enumerate(stack.frames))):
            if frame.function in holders:
                at = addresses.activation(frame, *stack.position(number))
                if claims := _claims(at.fitted.claims, frame.function, function, name):
                    linked = at.pc - layouts.program.bias(frame.function)
                    # Of variables with one name, the innermost that is in scope.
                    claim = max(reversed(claims), key=lambda claim: claim.holds(linked))
                    return moment, reader.in_frame(at, claim, path)
    if where and len(variables) == 1:
        return moment, reader.in_object(variables[0], path)
    raise TracerError(
        f"no frame with {name!r} is open {moment.description or 'at that step'}",
        f"Try --at {holders[-1].name}.",
    )


def _function_names(layouts: Layouts, function: Function) -> list[str]:
    """Its own, and those of the functions that are inlined into it."""
    subprogram = layouts.program.subprogram(function)
    names = function.name, *map(inlined_name, subprogram.inlined if subprogram else ())
    return [spelling for name in names for spelling in spellings(name)]


def _claims(
    claims: Sequence[Claim], host: Function, function: str | None, name: str
) -> list[Claim]:
    """Those that go by a name, in the host or in the inlined function that was asked for."""

    def is_in_function(claim: Claim) -> bool:
        inlined = claim.variable and claim.variable.inlined
        own = spellings(inlined_name(inlined)) if inlined else ()
        return function in (None, *spellings(host.name), *own)

    slot = re.sub("[ _]", "-", name)
    named = (c for c in claims if _name_of(c) == (name if c.variable else slot))
    return list(filter(is_in_function, named))


def _name_of(claim: Claim) -> str | None:
    """What `--of` calls a claim."""
    if claim.variable:
        return claim.name
    return f"saved-{claim.name}" if claim.role == "saved_register" else _LINKAGE.get(claim.role)


def _unknown(
    layouts: Layouts, called: Sequence[Function], function: str | None, name: str, others: list[str]
) -> TracerError:
    if not called:
        return TracerError(
            f"no function {function} was called", "`tracer frames` lists those that were."
        )
    subprograms = filter(None, map(layouts.program.subprogram, called))
    if any(variable.name == name for each in subprograms for variable in each.variables):
        return TracerError(f"{name!r} is never on the stack in this build", "Build with -O0.")
    names = (_name_of(claim) for f in called for claim in layouts.fitted(f).claims)
    similar = get_close_matches(name, set(filter(None, [*names, *others])), 1)
    fix = (
        f"Did you mean {similar[0]}?"
        if similar
        else f"`tracer frames` lists the locals. {_OBJECTS_FIX}"
    )
    return TracerError(f"there is no variable {name!r}", fix)


class _Reader:
    """Follows a path such as `.cells[3]->next` through the memory of one moment."""

    def __init__(self, layouts: Layouts, objects: Objects, state: State) -> None:
        self.state, self.addresses = state, Addresses(layouts, state)
        self._objects = objects

    def at_address(self, address: int, size: int) -> Subject:
        state = self.state
        if self.addresses.is_on_a_stack(address):
            owner = self.addresses.describe(CallStack.of(state), address, size).owner
            return Subject(address, size, owner)
        if held := self._objects.recorded_at(address, state.step):
            return Subject(address, size, None, held=held)
        raise TracerError(
            f"{address:#x} is on no stack, and in no global or heap block that was recorded",
            "`tracer stack --json` has addresses.",
        )

    def in_frame(self, at: Activation, claim: Claim, path: str) -> Subject:
        if claim.type and claim.type.size != claim.size:
            claim = replace(claim, type=None)
        claim, rest = descend(claim, path)
        if rest:
            return self._beyond(at.frame.cfa, claim, rest)
        label = label_in(claim, claim.offset, claim.size)
        if len(label.fields) != 1:
            label = replace(label, name=claim.name, type=claim.type, fields=())
        return Subject(at.frame.cfa + claim.offset, claim.size, Owner(at, label), claim)

    def in_object(self, held: Object, path: str) -> Subject:
        size, name = held.size_at(self.state.step), held.name or f"#{held.number}"
        claim, rest = descend(
            Claim(Rank.VARIABLE, 0, size, "local", name, held.type_for(size)), path
        )
        if rest:
            return self._beyond(held.address, claim, rest)
        return Subject(held.address + claim.offset, claim.size, None, claim, held)

    def _beyond(self, base: int, pointer: Claim, path: str) -> Subject:
        """The path goes on through a pointer."""
        address = int.from_bytes(self.state.read(base + pointer.offset, pointer.size), "little")
        target = (pointer.type or VOID).plain.inner
        array = Type("array", target=target)
        path = f"[0].{path[2:]}" if path.startswith("->") else path
        claim, rest = descend(Claim(Rank.VARIABLE, 0, 0, "local", pointer.name, array), path)
        if not address or not target.size:
            raise TracerError(f"{pointer.name} is {'a pointer to no type' if address else 'NULL'}")
        if rest:
            return self._beyond(address, claim, rest)
        return self.at_address(address + claim.offset, claim.size)


def descend(claim: Claim, path: str) -> tuple[Claim, str]:
    """The member or element that a path leads to, or the first pointer and the path from there."""
    for step in re.finditer(r"(\.|->)(\w+)|\[(\d+)\]", path):
        joint, member, index = step.groups()
        plain, name = (claim.type or VOID).plain, claim.name
        if plain.kind == "pointer" and joint != ".":
            return claim, path[step.start() :]
        found = next((m for m in plain.members if joint == "." and m.name == member), None)
        if found and found.bit_size:
            # As a struct of that one field, it is read by its bits.
            alone = partial(tuple, [replace(found, offset=0)])
            offset, type = found.offset, Type("struct", size=found.size, read_members=alone)
        elif found:
            offset, type, name = found.offset, found.type, f"{name}.{member}"
        elif plain.kind == "array" and index:
            offset, type, name = int(index) * plain.inner.size, plain.inner, f"{name}[{index}]"
        else:
            lack = "is no pointer" if joint == "->" else f"has no {member or 'elements'}"
            raise TracerError(f"{_name_of(claim) or name} {lack}")
        claim = replace(claim, offset=claim.offset + offset, size=type.size, name=name, type=type)
    return claim, ""
