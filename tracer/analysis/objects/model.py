"""An object outside the stack: a heap block or a global."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Literal

from tracer.binary.dwarf.types import Type

NEVER = 1 << 62

Standing = Literal["live", "freed", "lost"]
"""A lost block is one that nothing points to, and that the run never uses again."""


@dataclass(eq=False, slots=True)
class Object:
    """Times are steps. A block that `realloc` moves becomes another object with the same number."""

    address: int
    size: int
    """The most that it ever has."""
    number: int = 0
    """Blocks count from 1 in the order of their allocation. A global has 0."""
    name: str = ""
    """A global's."""
    declared: Type | None = None
    """A global's type, or for a block what the pointers to it point to."""
    is_constant: bool = False
    born: int = NEVER
    """When its recording began; NEVER for a global whose bytes the trace does not have."""
    freed: int = NEVER
    replaced: int = NEVER
    """When another block took some of its bytes."""
    last_use: int = 0
    """When user code last wrote it or stored its address, or it was freed."""
    defined: int = 0
    """How many of its first bytes hold a value from the start."""
    site: int = 0
    """The user's call that allocated it."""
    sizes: list[tuple[int, int]] = field(default_factory=list)
    """If it is ever resized in place, each size with the step from which it holds."""

    @property
    def region(self) -> Literal["heap", "global"]:
        return "heap" if self.number else "global"

    def size_at(self, step: int) -> int:
        if not self.sizes:
            return self.size
        return self.sizes[max(bisect_right(self.sizes, (step, NEVER)) - 1, 0)][1]

    def type_at(self, step: int) -> Type | None:
        return self.type_for(self.size_at(step))

    def type_for(self, size: int) -> Type | None:
        return filling(self.declared, size) if self.declared and self.number else self.declared


@lru_cache(4096)
def filling(element: Type, size: int) -> Type:
    """The type of a block: one element, an array of them, or a struct that ends in an array."""
    plain = element.plain
    last = plain.members[-1] if plain.kind == "struct" and plain.members else None
    if last and last.type.plain.kind == "array" and not last.type.size and size > last.offset:
        inner = last.type.plain.inner
        tail = replace(last, type=array_of(inner, (size - last.offset) // (inner.size or 1)))
        members = partial(tuple, [*plain.members[:-1], tail])
        return replace(plain, name=str(element), size=size, read_members=members)
    count = size // element.size
    return element if count < 2 and not plain.character else array_of(element, count)


def array_of(element: Type, count: int) -> Type:
    return Type("array", "", count * element.size, element, count=count)
