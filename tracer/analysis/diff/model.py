"""What a comparison of two runs holds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tracer.analysis.layout.model import Layout
from tracer.binary.dwarf.types import Type

Status = Literal["same", "changed", "inlined", "not_called", "added", "removed"]
Fate = Literal["stack", "register", "constant", "computed", "gone"]
Absence = Literal[
    "inlined", "inlined_and_folded", "inlined_and_idle", "untold", "folded", "no_code", "merged",
    "idle", "nameless", "missing",
]  # fmt: skip
"""`untold` is inlined or folded away, which only debug information tells apart."""

FATES: tuple[Fate, ...] = ("stack", "register", "constant", "computed", "gone")
"""A variable's fate is the first of these that holds anywhere in its function."""


class Place(NamedTuple):
    """Where some of a variable is, for some of its function's code."""

    fate: Fate
    whole: bool
    host: str
    name: str = ""
    """A register, or bytes of the stack as the code spells them, where that is known."""
    offset: int | None = None
    type: Type | None = None
    value: bytes | None = None
    """That of a whole constant."""
    throughout: bool = False
    """Whether a constant holds in all of the variable's scope."""


@dataclass(frozen=True)
class Home:
    """Where a variable lives in one build."""

    fate: Fate
    places: tuple[Place, ...] = field(repr=False)
    declaration: str
    line: int
    offset: int | None = None
    """On the stack, its first place in `host`'s layout."""
    registers: tuple[str, ...] = ()
    host: str = ""
    """The function whose frame that is: another, if its own was inlined."""


@dataclass(frozen=True)
class VariableDiff:
    """A side is None if it has no such variable, or no debug information."""

    name: str
    left: Home | None
    right: Home | None

    @property
    def declaration(self) -> str:
        home = self.right or self.left
        return home.declaration if home else self.name

    @property
    def fates(self) -> tuple[Fate | None, Fate | None]:
        return self.left.fate if self.left else None, self.right.fate if self.right else None


@dataclass(frozen=True)
class CalledFunction:
    """A function's calls in one run."""

    layouts: tuple[Layout, ...] = field(repr=False)
    """Those of the function and of its clones that ran, the largest first."""
    inlined: tuple[str, ...]
    """The functions that were inlined into it."""

    @property
    def layout(self) -> Layout:
        return self.layouts[0]

    @property
    def calls(self) -> int:
        return sum(layout.calls for layout in self.layouts)

    @property
    def writes(self) -> int:
        return sum(layout.writes for layout in self.layouts)

    def __repr__(self) -> str:
        return f"<CalledFunction of {self.layout.name!r}: {self.layout.size:,} bytes>"


@dataclass(frozen=True)
class FunctionMatch:
    """A side that did not call it is None. If neither did, any layouts are predicted."""

    name: str
    """As in the source: `f`, even where `f.isra.0` ran."""
    file: str
    status: Status
    left: CalledFunction | None
    right: CalledFunction | None
    variables: tuple[VariableDiff, ...] = field(repr=False)
    hosts: tuple[str, ...] = ()
    """The functions that it was inlined into, on the side that did not call it."""
    optimised_out: bool = False
    """Whether it is the optimiser's doing that a side did not call it."""
    absence: Absence | None = None
    """What became of it on the side that did not call it."""
    twin: str = ""
    """The function that it was merged with there."""

    @property
    def ran(self) -> bool:
        return any(not side.layout.predicted for side in (self.left, self.right) if side)
