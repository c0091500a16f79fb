"""Finds the bytes that a variable's name or an address stands for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from tracer.analysis.addresses import Activation, Addresses, CallStack, Owner
from tracer.analysis.layout.claims import Claim
from tracer.analysis.layout.labels import label_in
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.moment import Moment, Where, find_moment
from tracer.binary.dwarf.types import VOID, Type
from tracer.binary.names import spellings
from tracer.code.inlining import inlined_name
from tracer.errors import TracerError, UsageError
from tracer.record.recording import Function
from tracer.trace.trace import Trace

OF_HELP = (
    "a variable (total, p.x, cells[3]), a slot (return-address, saved-REGISTER), either after "
    "its function (greet:buffer), or an address with a size (0xbffffe3c, 0xbffffe3c:8)"
)
_ADDRESS = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|[1-9]\d{0,18})(?::([1-9]\d{0,8}))?")
_VARIABLE = re.compile(r"(?:(.+?)::?)?([^\W\d][\w -]*)((?:\.\w+|\[\d{1,9}\])*)")
_LINKAGE = {"return_address": "return-address", "canary": "stack-canary"}


class Subject(NamedTuple):
    address: int
    size: int
    owner: Owner | None
    """What the bytes are at the moment in question."""
    claim: Claim | None = None
    """The variable, member or slot that was named; None for an address."""


def find_subject(
    trace: Trace, layouts: Layouts, text: str, where: Where | None
) -> tuple[Moment, Subject]:
    crash = Where("crash") if trace.outcome.reason == "signal" else None
    if match := _ADDRESS.fullmatch(text):
        moment = find_moment(trace, where or crash or Where("end"))
        address, size = int(match[1], 0), int(match[2] or trace.arch.word)
        state = trace.state_at(moment.step)
        addresses = Addresses(layouts, state)
        if not addresses.is_on_a_stack(address):
            raise TracerError(
                f"{address:#x} is on no stack", "`tracer stack --json` has addresses."
            )
        owner = addresses.describe(CallStack.of(state), address, size).owner
        return moment, Subject(address, size, owner)
    if not (match := _VARIABLE.fullmatch(text)):
        raise UsageError(f"cannot read {text!r} as a variable or an address", f"Give {OF_HELP}.")
    function, name, path = match.groups()
    called = [f for f in layouts.called() if function in (None, *_function_names(layouts, f))]
    holders = [f for f in called if _claims(layouts.fitted(f).claims, f, function, name)]
    if not holders:
        raise _unknown(layouts, called, function, name)
    last_call = Where("function", holders[-1].name, nth=layouts.layout(holders[-1]).calls)
    for choice in [where] if where else filter(None, [crash, last_call]):
        if choice is last_call and len(holders) > 1:
            choices = ", ".join(f"{holder.name}:{name}" for holder in holders[:8])
            raise UsageError(f"several functions have {name!r}", f"Give --at, or one of {choices}.")
        moment = find_moment(trace, choice)
        state = trace.state_at(moment.step)
        stack, addresses = CallStack.of(state, moment.thread), Addresses(layouts, state)
        for number, frame in reversed(list(enumerate(stack.frames))):
            if frame.function in holders:
                at = addresses.activation(frame, *stack.position(number))
                if claims := _claims(at.fitted.claims, frame.function, function, name):
                    linked = at.pc - layouts.program.bias(frame.function)
                    # Of variables with one name, the innermost that is in scope.
                    claim = max(reversed(claims), key=lambda claim: claim.holds(linked))
                    return moment, _subject(at, claim, path)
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
    layouts: Layouts, called: Sequence[Function], function: str | None, name: str
) -> TracerError:
    if not called:
        return TracerError(
            f"no function {function} was called", "`tracer frames` lists those that were."
        )
    subprograms = filter(None, map(layouts.program.subprogram, called))
    if any(variable.name == name for each in subprograms for variable in each.variables):
        return TracerError(f"{name!r} is never on the stack in this build", "Build with -O0.")
    names = (_name_of(claim) for f in called for claim in layouts.fitted(f).claims)
    similar = get_close_matches(name, set(filter(None, names)), 1)
    fix = (
        f"Did you mean {similar[0]}?"
        if similar
        else "`tracer frames` lists them; globals are not traced."
    )
    return TracerError(f"there is no local variable {name!r}", fix)


def _subject(at: Activation, claim: Claim, path: str) -> Subject:
    """The member or element of a claim that a path such as `.cells[3]` leads to."""
    if claim.type and claim.type.size != claim.size:
        claim = replace(claim, type=None)
    for member, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        plain, name = (claim.type or VOID).plain, claim.name
        found = next((m for m in plain.members if member and m.name == member), None)
        if found and found.bit_size:
            # As a struct of that one field, it is read by its bits.
            alone = partial(tuple, [replace(found, offset=0)])
            offset, type = found.offset, Type("struct", size=found.size, read_members=alone)
        elif found:
            offset, type, name = found.offset, found.type, f"{name}.{member}"
        elif plain.kind == "array" and index:
            offset, type, name = int(index) * plain.inner.size, plain.inner, f"{name}[{index}]"
        else:
            raise TracerError(f"{_name_of(claim)} has no {member or 'elements'}")
        claim = replace(claim, offset=claim.offset + offset, size=type.size, name=name, type=type)
    label = label_in(claim, claim.offset, claim.size)
    if len(label.fields) != 1:
        label = replace(label, name=claim.name, type=claim.type, fields=())
    return Subject(at.frame.cfa + claim.offset, claim.size, Owner(at, label), claim)
