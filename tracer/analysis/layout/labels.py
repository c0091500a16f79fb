"""Names the bytes that an instruction touches, among all that ever use them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.model import Label, Layout
from tracer.binary.dwarf.entries import covers
from tracer.binary.dwarf.types import Part, part_at


@dataclass(frozen=True, eq=False)
class FittedFrame:
    """A layout, and the claims behind it."""

    facts: Facts
    layout: Layout
    claims: Sequence[Claim]
    holders: Mapping[int, Sequence[Claim]]
    """By a slot's offset, the claims on it."""

    def claim_at(self, offset: int, pc: int | None) -> Claim | None:
        """The use that a byte has while the function is at `pc`."""
        slot = self.layout.slot_at(offset)
        holders = self.holders[slot.offset] if slot else ()
        holders = [claim for claim in holders if claim.offset <= offset < claim.end]
        if pc is None or len(holders) < 2 or holders[0].rank == Rank.LINKAGE:
            return holders[0] if holders else None
        if holders[0].role == "dynamic":
            # The largest call may have allocated what another call pushes arguments into.
            holders += [c for c in self.claims if c.role == "outgoing" and pc == c.pcs[0]]
        return self._choose(holders, pc)

    def label(self, offset: int, size: int, pc: int | None) -> Label:
        return self.label_of(self.claim_at(offset, pc), offset, size)

    def label_of(self, claim: Claim | None, offset: int, size: int) -> Label:
        slot = self.layout.slot_at(offset)
        if claim is None or slot is None:
            return Label("padding", None, None, slot, None, offset)
        role, name, variable, use = claim.role, claim.name, claim.variable, claim.use
        if claim.type is None or not claim.type.size:
            start = offset if claim.size > 16 else claim.offset
            return Label(role, name, claim.type, slot, variable, start, use)
        base = claim.offset - claim.start
        part = part_at(claim.type, offset - base, min(size, claim.end - offset))
        if _is_hole(part, offset - base, size):
            name = name and name + part.path
            return Label(role, name, None, slot, variable, offset, use, hole=True)
        name = name and name + _path(part)
        return Label(role, name, part.type, slot, variable, base + part.offset, use, part.fields)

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
