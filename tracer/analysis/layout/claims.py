"""Claims on a frame's bytes, which may overlap, and the slots that they settle into."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from itertools import pairwise

from tracer.analysis.layout.model import Role, Slot, Use
from tracer.binary.dwarf.entries import Ranges, covers
from tracer.binary.dwarf.functions import Variable
from tracer.binary.dwarf.types import Type, part_at


class Rank(IntEnum):
    """Of two claims on a byte, the earlier rank names the slot."""

    LINKAGE = auto()
    ARGUMENT = auto()
    VARIABLE = auto()
    DYNAMIC = auto()
    OUTGOING = auto()
    INTERMITTENT = auto()
    """A variable that is on the stack for only part of the function."""
    INFERRED = auto()
    """The code shows a use, whether or not the run wrote there."""
    STORED = auto()
    STORED_RANGE = auto()
    """Written by a loop or a callee, so its edges are less sure."""
    RESERVED = auto()


@dataclass(frozen=True)
class Claim:
    """One use of some bytes."""

    rank: Rank
    offset: int
    size: int
    role: Role
    name: str | None = None
    type: Type | None = None
    """Of the whole variable or argument."""
    start: int = 0
    """Which of its bytes lies at `offset`."""
    use: Use | None = None
    variable: Variable | None = None
    ranges: Ranges = ()
    """The link-time code during which the variable is here."""
    pcs: tuple[int, ...] = ()
    """The instruction that writes it, and for an outgoing argument the call."""
    under_dynamic: bool = False

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def is_prologues(self) -> bool:
        """Whether the call or the prologue fills it, if only to reserve a word."""
        return self.rank == Rank.LINKAGE or self.role == "padding"

    def holds(self, pc: int) -> bool:
        """Whether the variable is in scope, and here, at a link-time address."""
        return covers(self.ranges, pc) and self.variable is not None and self.variable.in_scope(pc)

    def slot(self, offset: int, end: int) -> Slot:
        """The slot for some of the claimed bytes."""
        slot = Slot(offset, end - offset, self.role, self.name, use=self.use)
        if not self.name or not self.type:
            return slot
        name, type = self.name, self.type
        if slot.size < type.size:
            part = part_at(type, offset - self.offset + self.start, slot.size)
            name, type = name + part.path, part.type
        return replace(slot, name=name, declared=type, variable=self.variable)


def settle(claims: Iterable[Claim], edges: Sequence[int]) -> list[tuple[Slot, list[Claim]]]:
    """Slots from the last edge down to the first. Padding is cut at the edges between.

    Each comes with every claim on its bytes, led by the one that names it.
    """
    low, high = edges[0], edges[-1]
    inside = [claim for claim in claims if claim.offset < high and low < claim.end and claim.size]
    inside.sort(key=lambda claim: (claim.rank, -claim.size))
    starts: list[int] = []
    tiles: list[tuple[int, int, list[Claim]]] = []
    for claim in inside:
        position = max(bisect_right(starts, claim.offset) - 1, 0)
        at, end = max(claim.offset, low), min(claim.end, high)
        while at < end:
            start, stop, holders = tiles[position] if position < len(tiles) else (end, end, [])
            if at < start:
                starts.insert(position, at)
                tiles.insert(position, (at, min(start, end), [claim]))
                at = start
            elif at < stop:
                holders.append(claim)
                at = stop
            position += 1
    return list(_with_padding(tiles, edges))[::-1]


def _with_padding(
    tiles: Sequence[tuple[int, int, list[Claim]]], edges: Sequence[int]
) -> Iterator[tuple[Slot, list[Claim]]]:
    low = edges[0]
    for start, end, holders in tiles:
        yield from _padding(low, start, edges)
        slot = holders[0].slot(start, end)
        names = dict.fromkeys(claim.name for claim in holders if claim.variable)
        aliases = tuple(name for name in names if name and name != holders[0].name)
        if len({claim.use for claim in holders if claim.role == "outgoing"}) > 1:
            slot = replace(slot, use=None) if slot.role == "outgoing" else slot
        yield replace(slot, aliases=aliases), holders
        low = end
    yield from _padding(low, edges[-1], edges)


def _padding(low: int, high: int, edges: Sequence[int]) -> Iterator[tuple[Slot, list[Claim]]]:
    cuts = sorted({low, high, *(edge for edge in edges if low < edge < high)})
    return ((Slot(start, end - start, "padding"), []) for start, end in pairwise(cuts))
