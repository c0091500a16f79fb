"""The sentences about bounds that every format shares. Names stand in backticks."""

import shlex
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tracer.analysis.bound.bounds import SIGNAL_FRAME_BYTES, Bounds, Root
from tracer.analysis.bound.firmware import Total
from tracer.analysis.bound.places import OpenPlace
from tracer.code.graph.graph import LAZY_RESOLVER_BYTES, Premise
from tracer.render.report.words import code
from tracer.text import counted

if TYPE_CHECKING:
    from tracer.analysis.bound.measured import Contradiction

_KINDS = {
    "recursion": "{} is recursive",
    "dynamic": "{} takes an amount of stack that is known only at run time",
    "indirect": "{} calls through a pointer that cannot be followed",
    "external": "the code of {} is missing",
}
_INSIDE = {
    "recursion": "{} is library code that recurses",
    "dynamic": "{} is library code that takes stack at run time",
    "indirect": "{} is library code that calls through pointers",
    "external": "{} leads to code that cannot be read",
}
_PREMISES = {
    Premise.TYPES: "at {calls}, a pointer leads only to functions of its own type; a cast can "
    "defeat that",
    Premise.ADDRESS_TAKEN: "at {calls}, a pointer leads only to functions whose addresses the "
    "program takes",
    Premise.LAZY_RESOLVER: f"the loader binds a function on its first call in at most "
    f"{LAZY_RESOLVER_BYTES:,} bytes; -Wl,-z,now leaves that out",
    Premise.NO_CORRUPTION: "the C library's checks for corrupt memory never fail",
    Premise.SIGNAL_FRAME: f"a signal's frame takes at most {SIGNAL_FRAME_BYTES:,} bytes, and no "
    "handler interrupts itself",
}


def amount_words(at_least: int, is_open: bool) -> str:
    return f"no bound, at least {at_least:,} bytes" if is_open else f"at most {at_least:,} bytes"


def place_words(place: OpenPlace) -> str:
    return (_INSIDE[place.inside] if place.inside else _KINDS[place.kind]).format(
        code(place.function)
    )


def where(place: OpenPlace) -> str:
    return f"{place.file}:{place.line}" if place.file else place.host.label


def option(place: OpenPlace) -> str:
    return f"--assume {shlex.quote(place.assume)}"


def by_assumption(roots: Iterable[Root]) -> list[list[OpenPlace]]:
    """The places that one assumption closes, those that hold up the most roots first."""
    counts: dict[OpenPlace, int] = {}
    for root in roots:
        for place in root.open:
            counts[place] = counts.get(place, 0) + 1
    groups: dict[str, list[OpenPlace]] = {}
    for place in sorted(counts, key=lambda place: -counts[place]):
        groups.setdefault(place.assume, []).append(place)
    return list(groups.values())


def premises(bounds: Bounds) -> Iterator[str]:
    """What tracer took for granted."""
    for premise, text in _PREMISES.items():
        if count := bounds.graph.premises[premise]:
            yield text.format(calls=counted(count, "call"))


def total_words(total: Total) -> Iterator[str]:
    if len(total.shares) > 2 and not total.is_stated:
        yield "every handler is taken to interrupt every other; --assume nesting=COUNT limits that"
    if stack := total.stack:
        size = f"the stack has {stack.size:,} bytes ({', '.join(stack.symbols)})"
        left = stack.size - total.at_least
        if left < 0:
            yield f"{size}: {'at least ' * total.is_open}{-left:,} too few"
        else:
            yield f"{size}: {'at most ' * total.is_open}{left:,} to spare"


def contradiction_words(found: "Contradiction") -> str:
    name, assumed = code(found.function), found.assumption
    against = f"against the assumption {code(assumed.text)}" if assumed else "past its bound"
    if isinstance(found.measured, str):
        against = against if assumed else "which the bound left out"
        text = f"{name} called {code(found.measured)} in a run, {against}"
    elif found.kind == "recursion":
        text = f"{found.measured:,} calls of {name} were open at once in a run, {against}"
    elif found.kind == "dynamic":
        text = f"{name} had a frame of {found.measured:,} bytes in a run, {against}"
    else:
        against += "" if assumed else f" of {found.stated:,}"
        text = f"{name} used {found.measured:,} bytes in a run, {against}"
    return text + (f"; test: {code(found.test)}" if found.test else "")
