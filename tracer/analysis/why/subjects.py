"""Finds the bytes that a variable's name or an address stands for."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.moment import Moment, Where, find_moment
from tracer.analysis.vla import locate_array
from tracer.binary.dwarf.types import Type
from tracer.binary.names import spellings
from tracer.errors import TracerError, UsageError
from tracer.record.recording import Function
from tracer.trace.state import OpenFrame, State
from tracer.trace.trace import Trace

OF_HELP = (
    "a variable (total, p.x, cells[3]), a slot (return-address, saved-ebp), either after its "
    "function (greet:buffer), or an address with a size (0xbffffe3c, 0xbffffe3c:8)"
)
_ADDRESS = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|[1-9]\d{0,18})(?::([1-9]\d{0,8}))?")
_VARIABLE = re.compile(r"(?:(.+?)::?)?([^\W\d][\w -]*)((?:\.\w+|\[\d{1,9}\])*)")
_LINKAGE = ("return_address", "saved_register", "canary")


class Subject(NamedTuple):
    description: str
    address: int
    size: int
    type: Type | None = None
    name: str = ""
    since: int = 0
    """The step that opened its frame."""


def find_subject(
    trace: Trace, layouts: Layouts, text: str, where: Where | None
) -> tuple[Moment, Subject]:
    crash = Where("crash") if trace.outcome.reason == "signal" else None
    if match := _ADDRESS.fullmatch(text):
        moment = find_moment(trace, where or crash or Where("end"))
        address, size = int(match[1], 0), int(match[2] or trace.arch.word)
        if not any(start <= address < end for start, end in trace.state_at(moment.step).stacks):
            raise TracerError(
                f"{address:#x} is on no stack", "`tracer stack --json` has addresses."
            )
        return moment, Subject(f"{address:#x}", address, size)
    if not (match := _VARIABLE.fullmatch(text)):
        raise UsageError(f"cannot read {text!r} as a variable or an address", f"Give {OF_HELP}.")
    function, name, path = match.groups()
    called = [f for f in layouts.called() if function in (None, *spellings(f.name))]
    holders = [f for f in called if name in _names_in(layouts, f)]
    if not holders:
        raise _unknown(layouts, called, function, name)
    last_call = Where("function", holders[-1].name, nth=layouts.layout(holders[-1]).calls)
    for choice in [where] if where else filter(None, [crash, last_call]):
        if choice is last_call and len(holders) > 1:
            choices = ", ".join(f"{holder.name}:{name}" for holder in holders[:8])
            raise UsageError(f"several functions have {name!r}", f"Give --at, or one of {choices}.")
        moment = find_moment(trace, choice)
        state = trace.state_at(moment.step)
        frames = state.frames(moment.thread)
        pcs = [*(frame.caller_pc for frame in frames[1:]), (state.upcoming or (0, state.pc))[1]]
        for frame, pc in zip(reversed(frames), reversed(pcs), strict=False):
            if frame.function in holders and (whole := _in_frame(layouts, state, frame, pc, name)):
                return moment, _member(whole, path, frame.function.name)
    raise TracerError(
        f"no frame with {name!r} is open {moment.description or 'at that step'}",
        f"Try --at {holders[-1].name}.",
    )


def _names_in(layouts: Layouts, function: Function) -> set[str]:
    claims = layouts.fitted(function).claims
    slots = [s for s in layouts.layout(function).slots if s.role in _LINKAGE]
    names = {claim.name for claim in claims if claim.name and claim.variable}
    return names | {spelt for s in slots for spelt in _spellings(s.description)}


def _spellings(description: str) -> tuple[str, ...]:
    return description, description.replace(" ", "-"), description.replace(" ", "_")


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
    similar = get_close_matches(name, {n for f in called for n in _names_in(layouts, f)}, 1)
    fix = (
        f"Did you mean {similar[0]}?"
        if similar
        else "`tracer frames` lists them; globals are not traced."
    )
    return TracerError(f"there is no local variable {name!r}", fix)


def _in_frame(
    layouts: Layouts, state: State, frame: OpenFrame, pc: int, name: str
) -> Subject | None:
    fitted, linked = (
        layouts.fitted(frame.function, frame.cfa),
        pc - layouts.program.bias(frame.function),
    )
    claims = [claim for claim in fitted.claims if claim.name == name and claim.variable]
    # Of variables with one name, the innermost that is in scope.
    claims.sort(key=lambda claim: claim.holds(linked))
    for claim in reversed(claims):
        if claim.role != "dynamic":
            whole = claim.type if claim.type and claim.type.size == claim.size else None
            # The caller writes a stack argument, before the frame opens.
            since = frame.step if claim.offset < 0 else 0
            return Subject(name, frame.cfa + claim.offset, claim.size, whole, name, since)
        if claim.variable and (array := locate_array(layouts, state, frame, claim.variable, pc)):
            return Subject(name, array[0], array[1].size, array[1], name, frame.step)
    for slot in fitted.layout.slots:
        if slot.role in _LINKAGE and name in _spellings(slot.description):
            return Subject(
                f"the {slot.description}", frame.cfa + slot.offset, slot.size, since=frame.step
            )
    return None


def _member(whole: Subject, path: str, function: str) -> Subject:
    subject = whole
    for member, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        plain = subject.type.plain if subject.type else None
        found = next((m for m in plain.members if m.name == member), None) if plain else None
        if found and member:
            offset, type, size, step = found.offset, found.type, found.size, f".{member}"
        elif plain and plain.kind == "array" and index:
            type, size, step = plain.inner, plain.inner.size, f"[{index}]"
            offset = int(index) * size
        else:
            raise TracerError(
                f"{subject.name or subject.description} has no {member or 'elements'}"
            )
        subject = subject._replace(
            address=subject.address + offset, size=size, type=type, name=subject.name + step
        )
    what = subject.type.declare(subject.name) if subject.type else subject.description
    return subject._replace(description=f"{what} of {function}")
