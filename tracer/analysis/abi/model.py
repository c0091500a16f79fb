"""Where a function's arguments and result are."""

from dataclasses import dataclass

from tracer.arch import Arch
from tracer.binary.dwarf.types import Type

_ALSO_SAVED_BY_MS64 = ("rdi", "rsi", *(f"xmm{number}" for number in range(6, 16)))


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
class Signature:
    """A function's side of the calling convention."""

    convention: str
    candidates: tuple[str, ...] = ()
    """The conventions that fit equally well, if `convention` is `unknown`."""
    pops: int = 0
    """The N of its `ret N`."""
    arguments: tuple[Argument, ...] = ()
    result: Argument | None = None
    """None for `void`. Without debug information it has neither type nor place."""
    hidden: Place | None = None
    """Where the address for a result in memory arrives."""
    stack_bytes: int = 0
    """How much of the stack, from the CFA up, belongs to the named arguments."""
    variadic: bool = False

    @property
    def registers(self) -> set[str]:
        """Those that carry something in."""
        places = [place for argument in self.arguments for place in argument.places]
        return {place.register for place in (*places, self.hidden) if place and place.register}

    def callee_saved(self, arch: Arch) -> tuple[str, ...]:
        return arch.callee_saved + (_ALSO_SAVED_BY_MS64 if self.convention == "ms64" else ())

    @property
    def description(self) -> str:
        return " or ".join(self.candidates) or self.convention.replace("unknown", "no convention")


def tie(names: list[str]) -> tuple[str, tuple[str, ...]]:
    """The convention and candidates, given the names that fit."""
    distinct = tuple(dict.fromkeys(names))
    return (distinct[0], ()) if len(distinct) == 1 else ("unknown", distinct)
