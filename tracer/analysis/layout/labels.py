"""Names the bytes that an instruction touches, among all that ever use them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from tracer.analysis.layout.claims import Claim, Rank, settle
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.model import Label, Layout
from tracer.binary.dwarf.entries import covers
from tracer.binary.dwarf.types import Member, Part, UnionChoice, part_at

_WIDEST_VALUE = 16


@dataclass(frozen=True, eq=False)
class FittedLayout:
    """A layout, and the claims behind it."""

    facts: Facts
    layout: Layout
    claims: Sequence[Claim]
    holders: Mapping[int, Sequence[Claim]]
    """By a slot's offset, the claims on it."""

    def with_blocks(self, blocks: Sequence[Claim]) -> "FittedLayout":
        """The same frame, with these in place of what it allocates at run time."""
        layout = self.layout
        claims = [*(claim for claim in self.claims if not _gives_way(claim, blocks)), *blocks]
        edges = layout.slots[-1].offset, -layout.size, layout.sp_offset, layout.slots[0].end
        tiles = settle(claims, edges)
        layout = replace(layout, slots=tuple(slot for slot, _ in tiles))
        return FittedLayout(self.facts, layout, claims, {s.offset: held for s, held in tiles})

    def claim_at(self, offset: int, pc: int | None) -> Claim | None:
        """The use that a byte has while the function is at `pc`."""
        return self.choose(self._holders_at(offset), pc)

    def choose(self, holders: list[Claim], pc: int | None) -> Claim | None:
        """Of the claims on a byte, the one that holds at `pc`."""
        if pc is None or len(holders) < 2 or holders[0].rank == Rank.LINKAGE:
            return holders[0] if holders else None
        return self._choose(holders, pc)

    def label(
        self,
        offset: int,
        size: int,
        pc: int | None,
        unions: UnionChoice = "whole",
        changed: int = 0,
    ) -> Label:
        claim = self.claim_at(offset, pc)
        out_of_scope = claim is not None and self.is_out_of_scope(claim, pc)
        return self.label_of(claim, offset, size, out_of_scope, unions, changed)

    def label_of(
        self,
        claim: Claim | None,
        offset: int,
        size: int,
        out_of_scope: bool,
        unions: UnionChoice = "whole",
        changed: int = 0,
    ) -> Label:
        slot = self.layout.slot_at(offset)
        if claim is None:
            return Label("padding", None, None, None, offset, slot=slot)
        label = label_in(claim, offset, size, unions, changed)
        return replace(label, slot=slot, out_of_scope=out_of_scope)

    @cached_property
    def pieces(self) -> list[tuple[int, int, list[Claim]]]:
        """The frame cut at the edges of all claims, lowest first, with the claims on each piece."""
        top = self.layout.slots[0].end
        edges = {top, *(edge for claim in self.claims for edge in (claim.offset, claim.end))}
        cuts = pairwise(sorted(edge for edge in edges if edge <= top))
        return [(start, end, self._holders_at(start)) for start, end in cuts]

    def is_out_of_scope(self, claim: Claim, pc: int | None) -> bool:
        """The compiler gives a variable one place for the whole function, but means its scope."""
        variable = claim.variable if claim.rank in (Rank.VARIABLE, Rank.DYNAMIC) else None
        if pc is None or variable is None or not variable.scope:
            return False
        return self.facts.model.owns(pc) and not variable.in_scope(pc - self.facts.bias)

    def _holders_at(self, offset: int) -> list[Claim]:
        slot = self.layout.slot_at(offset)
        holders = self.holders[slot.offset] if slot else ()
        return [claim for claim in holders if claim.offset <= offset < claim.end]

    def _choose(self, holders: list[Claim], pc: int) -> Claim:
        own = [claim for claim in holders if pc in claim.pcs]
        if own and own[0].rank == Rank.OUTGOING:
            return own[0]
        linked = pc - self.facts.bias
        if own and own[0].role == "temporary" and own[0].size <= self.layout.arch.word:
            # A spilled pointer is not the narrower variable that has its place at other times.
            holders = [claim for claim in holders if claim.size >= own[0].size]
        if own:
            # A variable's stay begins after the store that puts it there, and before the next.
            later = [c.pcs[0] for c in holders if c.pcs and c.pcs[0] > pc]
            until = min(later, default=self.facts.function.end) - self.facts.bias
            stays = [(s, c) for c in holders for s, _ in c.ranges if linked < s <= until]
            if stays and not any(c.holds(linked + 1) and c.holds(until) for c in holders):
                return min(stays, key=lambda stay: stay[0])[1]
        for fits in (Claim.holds, lambda claim, at: covers(claim.ranges, at)):
            if found := next((claim for claim in holders if fits(claim, linked)), None):
                return found
        if own and holders[0].rank > Rank.ARGUMENT and holders[0].role != "va_save":
            return own[0]
        # Arguments are pushed, and lie there until their call.
        pending = (c for c in holders if len(c.pcs) == 2 and c.pcs[0] <= pc <= c.pcs[1])
        return next(pending, holders[0])


def label_in(
    claim: Claim, offset: int, size: int, unions: UnionChoice = "whole", changed: int = 0
) -> Label:
    """The member, element or bit-fields that some of a claim's bytes are.

    For a write, `changed` has the bits that it flipped, which tells bit-fields apart.
    """
    name, base = claim.name, claim.offset - claim.start
    start = offset if claim.size > _WIDEST_VALUE else claim.offset
    whole = Label(claim.role, name, claim.type, claim.variable, start, base, claim.use)
    if claim.type is None or not claim.type.size:
        return whole
    part = part_at(claim.type, offset - base, min(size, claim.end - offset), unions)
    if _is_hole(part, offset - base, size):
        return replace(whole, name=name and name + part.path, type=None, start=offset, hole=True)
    start = base + part.offset
    flipped = changed << 8 * max(offset - start, 0)
    fields = tuple(field for field in part.fields if flipped & _bits(field)) or part.fields
    name = name and name + _path(part._replace(fields=fields))
    return replace(whole, name=name, type=part.type, start=start, fields=fields)


def _gives_way(claim: Claim, blocks: Sequence[Claim]) -> bool:
    """The first block takes over any room for outgoing arguments, which moves down."""
    if claim.role == "dynamic" or claim.variable:
        return claim.role == "dynamic"
    overlaps = (b for b in blocks if b.offset < claim.end and claim.offset < b.end)
    return claim.rank > Rank.DYNAMIC and any(block.role == "dynamic" for block in overlaps)


def _bits(field: Member) -> int:
    """A mask for a bit-field within its struct; for a big-endian one, that of its bytes."""
    if field.type.plain.big_endian:
        return (1 << 8 * field.size) - 1 << 8 * field.offset
    return (1 << field.bit_size) - 1 << 8 * field.offset + field.bit_offset


def _is_hole(part: Part, offset: int, size: int) -> bool:
    """Whether some bytes of a struct lie between its members."""
    start, members = offset - part.offset, part.type.plain.members
    touches = (m.offset < start + size and start < m.offset + m.size for m in members)
    return part.type.plain.kind == "struct" and bool(members) and not any(touches)


def _path(part: Part) -> str:
    names = [field.name for field in part.fields]
    if not names:
        return part.path
    return f"{part.path}.{names[0] if len(names) == 1 else '{' + ', '.join(names) + '}'}"
