"""Gathers the claims on one function's frame, and fits them to a particular call."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from tracer.analysis.layout.claims import Claim, Rank, settle
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.linkage import linkage_claims, variable_claims
from tracer.analysis.layout.model import Layout, Use
from tracer.analysis.layout.predicted import grows_at_run_time
from tracer.analysis.layout.sites import Act, Shape
from tracer.analysis.layout.writes import WriteClaims
from tracer.binary.dwarf.functions import Variable
from tracer.code.prologue import Duty


class Plan:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        known = [*linkage_claims(facts), *variable_claims(facts)]
        self._claims = [*known, *WriteClaims(facts, known), *_probed(facts)]

    def shape(self, cfa: int | None) -> Shape:
        """That of the largest call, had it been made with this CFA."""
        largest, realignment = self.facts.tally.largest, self.facts.model.realignment
        if not realignment or -realignment.top > largest.size:
            return largest
        gap = largest.gap if cfa is None else realignment.gap(cfa)
        size = largest.size - largest.gap + gap
        return largest._replace(size=size, realigned_at=realignment.top, gap=gap)

    def fit(self, shape: Shape) -> FittedLayout:
        facts, signature = self.facts, self.facts.signature
        claims = [
            replace(claim, offset=shape.actual(claim.offset, claim.under_dynamic))
            for claim in self._claims
        ]
        claims += self._variable_parts(shape)
        red_zone = self._red_zone(claims, shape)
        arguments = [c.end for c in claims if c.role == "argument" and c.rank != Rank.INTERMITTENT]
        top = max([0, *arguments])
        sp_offset = _pointer(shape, facts.resting_sp)
        edges = -shape.size - red_zone, -shape.size, sp_offset, top + -top % facts.arch.word
        tiles = settle(claims, edges)
        layout = Layout(
            name=facts.function.name,
            calls=facts.tally.calls,
            size=shape.size,
            red_zone=red_zone,
            convention=signature.convention,
            candidates=signature.candidates if signature.convention == "unknown" else (),
            slots=tuple(slot for slot, _ in tiles),
            fp_offset=None if facts.fp_offset is None else shape.actual(facts.fp_offset),
            sp_offset=sp_offset,
            sp_based=self._sp_based(shape, claims, sp_offset),
            writes=facts.tally.writes,
            function=facts.function,
            arch=facts.arch,
            predicted=facts.predicted,
            grows=facts.predicted and grows_at_run_time(facts.model),
        )
        holders = {slot.offset: holders for slot, holders in tiles}
        return FittedLayout(facts, layout, claims, holders)

    def _variable_parts(self, shape: Shape) -> list[Claim]:
        """The realignment gap, and what was allocated at run time."""
        gap = Rank.LINKAGE, shape.realigned_at - shape.gap, shape.gap
        bottom = shape.actual(shape.dynamic_top - shape.dynamic_size)
        extras = self.facts.model.allocation_sites.values() if shape.dynamic_size else ()
        extra = next(filter(None, extras), None)
        probed = extra.size if extra else 0
        size = shape.dynamic_size - (probed if extra and extra.pc else 0)
        area = Claim(Rank.DYNAMIC, bottom + probed, max(size, 0), "dynamic")
        use = Use("alignment", size=self.facts.model.alignment)
        probe = Claim(Rank.RESERVED, bottom, probed, "padding", use=Use("probe"))
        return [Claim(*gap, "padding", use=use), probe, *self._arrays(area, probed)]

    def _arrays(self, area: Claim, probed: int) -> list[Claim]:
        """What was allocated, shared out by how deep each array's own site has ever gone."""
        model = self.facts.model
        sites = [s for s in self.facts.acts(Act.MOVE) if s.pc in model.allocation_sites]
        arrays = {s: model.block_arrays[s.pc] for s in sites if s.pc in model.block_arrays}
        if len(sites) < 2 or not arrays:
            return [_named(area, array) for array in model.dynamic_arrays] or [area]
        claims = []
        for site, array in arrays.items():
            linked = site.pc - model.bias
            alive = (s for s in sites if s not in arrays or arrays[s].in_scope(linked))
            above = (s.allocated - probed for s in alive if s.order < site.order)
            depth = min(site.allocated - probed, area.size)
            size = max(depth - max(above, default=0), 0)
            claims.append(_named(replace(area, offset=area.end - depth, size=size), array))
        return [*claims, replace(area, rank=Rank.OUTGOING)]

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
        model = self.facts.model
        return not model.calls and model.lowest_sp >= -self.facts.tally.largest.size

    def _sp_based(self, shape: Shape, claims: list[Claim], sp_offset: int) -> range:
        facts = self.facts
        if shape.dynamic_size or (facts.predicted and facts.model.allocation_sites):
            return range(0)
        if facts.model.realignment and (facts.fp_offset or 0) >= shape.realigned_at:
            # The gap lies between the frame pointer and the locals.
            return range(-shape.size - facts.arch.red_zone, shape.realigned_at - shape.gap)
        stored = [c.end for c in claims if c.role == "outgoing" and c.offset >= sp_offset]
        return range(sp_offset, max(stored, default=sp_offset))


def _probed(facts: Facts) -> Iterator[Claim]:
    """-fstack-check lowers the stack pointer past the frame, only to touch the page there."""
    model = facts.model
    for pc, step in model.prologue.items():
        if step.duty is Duty.GIVE_BACK and model.probes and (low := model.steady_sp(pc)):
            yield Claim(Rank.RESERVED, low, model.resting_sp - low, "padding", use=Use("probe"))


def _named(claim: Claim, array: Variable) -> Claim:
    return replace(claim, name=array.name, type=array.type, variable=array, ranges=array.scope)


def _pointer(shape: Shape, sp: int) -> int:
    """Where a steady stack pointer lies: straight after realigning, already under the gap."""
    return sp - shape.gap if sp <= shape.realigned_at else sp
