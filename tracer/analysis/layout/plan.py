"""Gathers the claims on one function's frame, and fits them to a particular call."""

from dataclasses import replace
from functools import cached_property

from tracer.analysis.layout.claims import Claim, Rank, settle
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.labels import FittedFrame
from tracer.analysis.layout.linkage import linkage_claims, resting_sp
from tracer.analysis.layout.model import Layout, Use
from tracer.analysis.layout.sites import Act, Shape
from tracer.analysis.layout.variables import dynamic_variables, variable_claims
from tracer.analysis.layout.writes import WriteClaims


class Plan:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        linkage = linkage_claims(facts)
        self._resting = resting_sp(facts, linkage)
        known = [*linkage, *variable_claims(facts, self._resting)]
        self._claims = [*known, *WriteClaims(facts, known, self._resting)]

    def shape(self, cfa: int | None) -> Shape:
        """That of the largest call, had it been made with this CFA."""
        largest, walk = self.facts.tally.largest, self.facts.walk
        if not walk.alignment or -walk.realigned_at > largest.size:
            return largest
        gap = largest.gap if cfa is None else (cfa + walk.aligned_from) % walk.alignment
        size = largest.size - largest.gap + gap
        return largest._replace(size=size, realigned_at=walk.realigned_at, gap=gap)

    def shape_at(self, cfa: int, size: int, pc: int) -> Shape:
        """As `shape`, with as much allocated as a frame has that is `size` bytes at `pc`."""
        shape = self.shape(cfa)
        if not shape.dynamic_size:
            return shape
        steady = min(self.facts.sp_at(pc), shape.dynamic_top)
        allocated = max(size + steady - shape.gap, 0)
        return shape._replace(size=max(size, shape.size), dynamic_size=allocated)

    def fit(self, shape: Shape) -> FittedFrame:
        facts, signature = self.facts, self.facts.signature
        claims = [
            replace(claim, offset=shape.actual(claim.offset, claim.under_dynamic))
            for claim in self._claims
        ]
        claims += self._variable_parts(shape)
        red_zone = self._red_zone(claims, shape)
        arguments = [c.end for c in claims if c.role == "argument" and c.rank != Rank.VISITOR]
        top = max([0, *arguments])
        sp_offset = _pointer(shape, self._resting)
        edges = -shape.size - red_zone, -shape.size, sp_offset, top + -top % facts.arch.word
        tiles = settle(claims, edges)
        layout = Layout(
            name=facts.function.name,
            calls=facts.tally.calls,
            size=shape.size,
            red_zone=red_zone,
            convention=signature.convention,
            candidates=signature.candidates,
            slots=tuple(slot for slot, _ in tiles),
            fp_offset=None if facts.fp_offset is None else shape.actual(facts.fp_offset),
            sp_offset=sp_offset,
            sp_based=self._sp_based(shape, claims, sp_offset),
            writes=facts.tally.writes,
            function=facts.function,
            arch=facts.arch,
        )
        holders = {slot.offset: holders for slot, holders in tiles}
        return FittedFrame(facts, layout, claims, holders)

    def _variable_parts(self, shape: Shape) -> list[Claim]:
        """The realignment gap, and what was allocated at run time."""
        gap = Rank.LINKAGE, shape.realigned_at - shape.gap, shape.gap
        bottom = shape.actual(shape.dynamic_top - shape.dynamic_size)
        area = Rank.DYNAMIC, bottom, shape.dynamic_size
        arrays = [
            Claim(*area, "dynamic", array.name, array.type, variable=array, ranges=array.scope)
            for array in dynamic_variables(self.facts)
        ]
        use = Use("alignment", size=self.facts.walk.alignment)
        return [Claim(*gap, "padding", use=use), *(arrays or [Claim(*area, "dynamic")])]

    def _red_zone(self, claims: list[Claim], shape: Shape) -> int:
        """How far below the lowest stack pointer the frame is used."""
        facts = self.facts
        lows = [shape.actual(site.low, site.under_dynamic) for site in facts.acts(Act.STORE)]
        floor, low = -shape.size - facts.arch.red_zone, min([-shape.size, *lows])
        unwritten = [claim.offset for claim in claims if floor <= claim.offset < low]
        if unwritten and self._may_use_red_zone:
            low = min(unwritten)
        return -low - shape.size

    @cached_property
    def _may_use_red_zone(self) -> bool:
        """Only a leaf does, and variables below a prologue that did not run are not in it."""
        ran, sp = {site.pc for site in self.facts.sites}, self.facts.arch.sp
        for instruction in self.facts.program.instructions(self.facts.function):
            mnemonic = instruction.mnemonic
            lowers = mnemonic == "push" or (mnemonic == "sub" and sp in instruction.writes)
            if mnemonic == "call" or (lowers and instruction.address not in ran):
                return False
        return True

    def _sp_based(self, shape: Shape, claims: list[Claim], sp_offset: int) -> range:
        facts = self.facts
        if shape.dynamic_size:
            return range(0)
        if facts.walk.alignment and (facts.fp_offset or 0) >= shape.realigned_at:
            # The gap lies between the frame pointer and the locals.
            return range(-shape.size - facts.arch.red_zone, shape.realigned_at - shape.gap)
        stored = [c.end for c in claims if c.role == "outgoing" and c.offset >= sp_offset]
        return range(sp_offset, max(stored, default=sp_offset))


def _pointer(shape: Shape, sp: int) -> int:
    """Where a steady stack pointer lies: straight after realigning, already under the gap."""
    return sp - shape.gap if sp <= shape.realigned_at else sp
