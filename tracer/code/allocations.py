"""The instructions by which a function allocates at run time, for `alloca` and arrays."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from tracer.code.body import PROBED_PAGE, Body
from tracer.code.dataflow import Drift
from tracer.targets.effects import Instruction, Op, Register

_LOOK_BACK = 24


class Overshoot(NamedTuple):
    """-fstack-check goes deeper than a block needs, probes there, and comes back up."""

    pc: int | None
    """The instruction that takes the extra bytes; None if the prologue has kept them for it."""
    size: int


def find_sites(body: Body) -> dict[int, Overshoot | None]:
    """The instructions that each complete one block."""
    return {
        move.address: _overshoot(body, move)
        for move in _moves(body)
        if move.adds_to(body.arch.sp) is None
        and body.flow.after(move).registers[body.arch.sp].drift >= Drift.DYNAMIC
        and not _restores(body, move)
    }


def find_parts(
    body: Body, sites: Mapping[int, Overshoot | None], prologue: Container[int]
) -> dict[int, int]:
    """Each instruction that takes part in an allocation, with its site."""
    parts = {site: site for site in sites}
    parts |= {extra.pc: site for site, extra in sites.items() if extra and extra.pc}
    for move in _moves(body) if sites and body.probes else ():
        beside = move.end, *(each.address for each in body.code.before(move.address, 1))
        in_loop = body.flow.states[move.address].registers[body.arch.sp].drift == Drift.VARIES
        is_part = in_loop and not body.probes.isdisjoint(beside)
        if is_part and move.address not in prologue and move.address not in parts:
            site = body.flow.first_reached(move, sites.__contains__)
            parts |= {move.address: site} if site else {}
    return parts


def _moves(body: Body) -> list[Instruction]:
    sp = body.arch.sp
    return [each for each in body.instructions if sp in each.writes and not each.destination]


def _restores(body: Body, move: Instruction) -> bool:
    """Whether it brings back an earlier stack pointer, and not one worked out in a copy."""
    effect = move.effects[0] if move.effects else None
    if effect is None or effect.op not in (Op.COPY, Op.ADDRESS):
        return False
    source = effect.sources[0]
    earlier = body.code.before(move.address, _LOOK_BACK) if isinstance(source, Register) else ()
    setters = (e for each in earlier for e in each.effects if e.target == source)
    return next((e.op not in (Op.SUB, Op.ADD) for e in setters if e.op is not Op.AND), True)


def _overshoot(body: Body, site: Instruction) -> Overshoot | None:
    sp, is_probed = body.arch.sp, False
    for later in body.code.after(site, _LOOK_BACK):
        is_probed |= later.address in body.probes
        if sp in later.writes:
            size = later.adds_to(sp) or 0
            earlier = [m for m in _moves(body) if m.address < site.address] if is_probed else []
            takers = [move.address for move in earlier if move.adds_to(sp) == -size]
            return (
                Overshoot(max(takers, default=None), size)
                if is_probed and size > PROBED_PAGE
                else None
            )
    return None
