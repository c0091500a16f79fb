"""Calling conventions, and where they put a function's arguments and result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tracer.binary.dwarf.types import Type

FLOAT = Type("base", "float", 4, encoding="float")
DOUBLE = Type("base", "double", 8, encoding="float")


@dataclass(frozen=True)
class Place:
    """Some bytes of a value, in a register or, if none is named, at `offset` from the CFA."""

    register: str = ""
    offset: int = 0
    start: int = 0
    """The first byte of the value that is here."""
    size: int = 0


@dataclass(frozen=True)
class Argument:
    """An argument as its function is entered, or a result as it returns."""

    name: str
    type: Type | None
    """None without debug information."""
    places: tuple[Place, ...] = ()
    """Empty if the value is not passed, or if nothing tells where."""
    indirect: bool = False
    """The place holds the value's address."""
    promoted: bool = False
    """A `float` that travels as a `double`, for want of a prototype."""
    constant: bytes | None = None
    """The value, where the optimiser built it into the function."""


@dataclass(frozen=True)
class Prototype:
    """A function's types. The parameters have no places yet."""

    returns: Type
    parameters: tuple[Argument, ...]
    variadic: bool = False


@dataclass(frozen=True, eq=False)
class Convention:
    """A convention, in one of the forms that compilers and their flags give it."""

    name: str
    callee_saved: tuple[str, ...]
    integers: tuple[str, ...] = ()
    vectors: tuple[str, ...] = ()
    home_bytes: int = 0
    """What a caller leaves above the return address, for the register arguments."""
    by_position: bool = False
    """An argument uses up both an integer and a vector register."""
    vector_count: str = ""
    """The register that tells a variadic function how many vector registers it is given."""
    save_area: Mapping[str, int] = field(default_factory=dict)
    """Where a variadic function stores each register, from the start of the area for that."""
    static_chain: str = ""
    """The register that brings a nested function the frame of the one around it."""
    standard: bool = False
    """Whether gcc and clang agree on how it passes large values."""

    def apply(self, prototype: Prototype) -> "Signature":
        raise NotImplementedError


@dataclass(frozen=True)
class Signature:
    """A function's side of the calling convention."""

    rules: Convention
    candidates: tuple[str, ...]
    """The names of the conventions that fit. `rules` is one of them, if there is any."""
    pops: int = 0
    """The bytes of arguments that it removes as it returns."""
    arguments: tuple[Argument, ...] = ()
    result: Argument | None = None
    """None for `void`. Without debug information it has neither type nor place."""
    hidden: Place | None = None
    """Where the address for a result in memory arrives."""
    stack_bytes: int = 0
    """How much of the stack, from the CFA up, belongs to the named arguments."""
    variadic: bool = False

    @property
    def convention(self) -> str:
        return self.candidates[0] if len(self.candidates) == 1 else "unknown"

    @property
    def registers(self) -> set[str]:
        """Those that carry something in."""
        places = [place for argument in self.arguments for place in argument.places]
        return {place.register for place in (*places, self.hidden) if place and place.register}

    @property
    def home_bytes(self) -> int:
        return self.rules.home_bytes if len(self.candidates) == 1 else 0


class Preparation(NamedTuple):
    """What a caller does just before a call."""

    written: set[str]
    unread: set[str]
    """The registers among those that only the callee can read."""


@dataclass
class Habits:
    """What a function does with all that its caller might have given it."""

    pops: int | None
    preparations: Callable[[], list[Preparation]]
    """Those of a few of its callers. They take time to find."""
    reads: dict[str, int] = field(default_factory=dict)
    """The registers that it reads before it writes them, and how many bytes of each."""
    pushes: set[str] = field(default_factory=set)
    """Those that it only pushes, which is also a way to move the stack pointer."""
    stack: dict[int, int] = field(default_factory=dict)
    """The offset and size of each read above the return address."""
    homes: set[int] = field(default_factory=set)
    """The offsets above the return address to which it copies those registers."""
    returns_memory: bool = False
    """It fills what its first stack word points to, and returns that pointer."""
