"""What a snapshot holds. All of it is names, counts and offsets from the CFA."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from tracer.errors import UsageError

LevelName = Literal["layout", "calls", "writes"]

ROOT = ""
"""The caller of `main`, of constructors and of each thread's first function."""


class Level(IntEnum):
    """How strict a snapshot is. Each level adds to the one before."""

    LAYOUT = 0
    CALLS = 1
    WRITES = 2

    def __str__(self) -> str:
        return self.name.lower()

    @classmethod
    def named(cls, name: str) -> "Level":
        if name not in map(str, cls):
            raise UsageError(f"there is no level {name!r}", "Use layout, calls or writes.")
        return cls[name.upper()]


class Slot(NamedTuple):
    offset: int
    size: int
    role: str
    name: str | None = None
    type: str | None = None


class Frame(NamedTuple):
    size: int
    red_zone: int
    frame_pointer: bool
    slots: tuple[Slot, ...]

    def nameless(self) -> "Frame":
        slots = (s if s.role == "saved_register" else s._replace(name=None) for s in self.slots)
        return self._replace(slots=tuple(slots))


class Callee(NamedTuple):
    """A function as its callers see it. A library's may share its name with one of the user's."""

    name: str
    library: bool = False


class Edge(NamedTuple):
    """All the calls of one kind from one function to another."""

    callee: Callee
    via: str
    """`call`, `tail call` or `signal`."""
    times: int


class Series(NamedTuple):
    """All that one function wrote to one variable, member or slot."""

    offset: int
    target: str
    times: int
    values: tuple[str, ...]
    """The first few; none where values are not the program's own, as a saved register's."""
    digest: str = ""
    """Of all the values, if there are more."""


@dataclass(frozen=True)
class Function:
    frame: Frame
    writes: tuple[Series, ...] = ()
    order: tuple[str, ...] = ()
    """Digests of the sequence of its calls and returns, and of that with its writes."""
