"""The things that a listing tells of. `depth` counts the listed calls around each."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracer.binary.dwarf.lines import Line
    from tracer.render.listing.reasons import Reason
    from tracer.trace.program import Program


@dataclass(frozen=True, slots=True)
class Called:
    depth: int
    name: str
    arguments: str | None
    """`x=3, y=5`; None if nothing tells what they are."""
    remark: str
    """Its source line and convention, or why it is folded."""
    folded: bool
    line: "Line | None"
    """Of the call, if the caller is listed."""
    result: str = ""
    """That of a folded call, which then has no `Returned`."""


@dataclass(frozen=True, slots=True)
class Returned:
    depth: int
    instruction: str
    text: str
    """`returns 8 in eax`, or how else the frame ended."""
    remark: str
    value: str | None = None
    """The bare result, empty if there is none; None unless it ended by `ret`."""


@dataclass(frozen=True, slots=True)
class Acted:
    """A write, a move of the stack pointer, or some other instruction."""

    depth: int
    instruction: str
    effect: str
    """`[ebp-4] ← 8`, `esp -= 16`."""
    reason: "Reason"
    line: "Line | None" = None


@dataclass(frozen=True, slots=True)
class Printed:
    depth: int
    descriptor: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Remarked:
    """Something to know about the lines that follow."""

    depth: int
    text: str


@dataclass(frozen=True, slots=True)
class Switched:
    """What follows happens on another stack."""

    text: str
    program: "Program | None" = None
    """The one that runs from here on, after a change of process."""


@dataclass(frozen=True, slots=True)
class Gap:
    """The part of a long run that was left out."""

    events: int
    first_step: int
    last_step: int
    calls: tuple[tuple[str, int], ...]
    """How often each function was called, the busiest first."""
    output_bytes: int
    """Program output that was left out too."""


Entry = Called | Returned | Acted | Printed | Remarked | Switched | Gap
