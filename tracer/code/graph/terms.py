"""Where a word came from, in terms that a function's own code can tell."""

from collections.abc import Callable
from functools import lru_cache
from math import gcd
from typing import Literal, NamedTuple

Place = str | int
"""A register, or a stack word by its steady offset from the CFA."""

_MOST_TERMS = 16
_MOST_LOADS = 3


class Term(NamedTuple):
    """Some base, plus `offset`, plus an unknown multiple of `stride`.

    number     zero, so that the term is a constant or an address in the file
    stack      the CFA
    argument   what the caller left in `place`
    load       the `size` bytes at `address`, which the instruction at `pc` read through `place`
    result     what the call at `pc` returned
    unknown    whatever a register held
    """

    base: Literal["number", "stack", "argument", "load", "result", "unknown"]
    offset: int = 0
    stride: int = 0
    place: Place = ""
    pc: int = 0
    address: "Term | None" = None
    size: int = 0

    @property
    def is_constant(self) -> bool:
        return self.base == "number" and not self.stride

    @property
    def loads(self) -> int:
        return 1 + self.address.loads if self.address else 0

    def moved(self, offset: int, stride: int = 0) -> "Term":
        if not offset and not stride:
            return self
        return Term(self.base, self.offset + offset, gcd(self.stride, stride), *self[3:])


Terms = frozenset[Term]
"""A word is one of these. With none, nothing is known of it."""
NOTHING: Terms = frozenset()
UNKNOWN = Term("unknown")


@lru_cache(1024)
def number(value: int, stride: int = 0) -> Terms:
    return frozenset({Term("number", value, stride)})


def added(first: Terms, second: Terms) -> Terms:
    if len(first) * len(second) > _MOST_TERMS:
        return NOTHING
    sums = [_sum(one, other) for one in first or [UNKNOWN] for other in second or [UNKNOWN]]
    return NOTHING if UNKNOWN in sums else frozenset(sums)


def _sum(first: Term, second: Term) -> Term:
    if second.base != "number":
        first, second = second, first
    return first.moved(second.offset, second.stride) if second.base == "number" else UNKNOWN


def scaled(terms: Terms, factor: int) -> Terms:
    """What is multiplied is an index, never a pointer."""
    if terms and all(term.base == "number" for term in terms):
        return frozenset(Term("number", t.offset * factor, t.stride * factor) for t in terms)
    return number(0, factor)


def loaded(addresses: Terms, size: int, pc: int, base: str) -> Terms:
    """A long chain of loads keeps only its last, whose type the register may still tell."""
    return frozenset(
        Term("load", 0, 0, base, pc, each if each.loads < _MOST_LOADS else UNKNOWN, size)
        for each in addresses or [UNKNOWN]
    )


def either(first: Terms, second: Terms, region: Callable[[int], int | None]) -> Terms:
    """What holds on both paths. Terms that step through one object become one with a stride.

    `region` gives the start of the object at an address, and None for what is no address.
    """
    if not first or not second:
        return NOTHING
    merged: dict[tuple[object, ...], Term] = {}
    for term in first | second:
        start = region(term.offset) if term.base == "number" else 0
        # A null pointer stands beside the others, and an integer makes them all unknown.
        if start is None and term != Term("number"):
            return NOTHING
        key = term.base, start, *term[3:]
        known = merged.setdefault(key, term)
        if stride := gcd(known.stride, term.stride, known.offset - term.offset):
            offset = (start or 0) + (term.offset - (start or 0)) % stride
            merged[key] = term._replace(offset=offset, stride=stride)
    return frozenset(merged.values()) if len(merged) <= _MOST_TERMS else NOTHING
