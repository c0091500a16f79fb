"""A table of functions' figures. Runs fill it with what they measured, and `bound` with bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple


class FunctionId(NamedTuple):
    """One function of the sources, whichever programs it is linked into."""

    name: str
    file: str = ""
    """The file that defines it, relative to its project; empty if that is unknown.

    For a function of a system library, it is the library's name.
    """


class Step(NamedTuple):
    """One row of the path that reached a peak."""

    function: FunctionId
    share: int
    """Its bytes of the peak, in one turn of a recursion."""
    times: int = 1
    user: bool = True
    """If not, the share is that of a whole library call."""


class Local(NamedTuple):
    """A variable that takes room in a frame."""

    declaration: str
    size: int
    """0 if it is known only at run time."""
    inlined_from: str = ""


@dataclass(frozen=True)
class Figure:
    function: FunctionId
    size: int
    """Its largest frame."""
    peak: int | None
    """None for a function whose frame alone is known."""
    path: tuple[Step, ...] = ()
    red_zone: int = 0
    is_open: bool = False
    """Whether the peak is only the least that it may be."""
    is_dynamic: bool = False
    """Likewise for the size."""
    line: int | None = None
    public: bool = False
    variables: tuple[Local, ...] = ()
    """The large ones, largest first."""
    calls: int = 0
    nesting: int = 0
    """The most calls of it that were open at once on one stack."""
    test: str = ""
    """The command that reached the peak."""
    thread: str = ""
    """If the figure is that of a thread that started with the function, what to call it."""

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def frame(self) -> int:
        return self.size + self.red_zone


@dataclass(frozen=True)
class Table:
    functions: Sequence[Figure]
    """The user's."""
    roots: Sequence[Figure]
    """What a budget with no name limits: threads, or the roots of a bound."""
    library: Sequence[Figure] = ()
    """What a budget may name if it names none of the user's."""
    never_ran: Sequence[FunctionId] = ()
    inlined: Sequence[FunctionId] = ()
    """Those that ran, but never by a call."""
    kind: Literal["measured", "bound"] = "measured"
    arch: str = ""
    compiler: str = ""
