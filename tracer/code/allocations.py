"""The instructions by which a function allocates at run time, for `alloca` and arrays."""

from typing import TYPE_CHECKING, NamedTuple

from tracer.code.dataflow import Drift
from tracer.targets.effects import Instruction, Op, Register

if TYPE_CHECKING:
    from tracer.code.function import FunctionModel

_LOOK_BACK = 24


class Overshoot(NamedTuple):
    """-fstack-check goes deeper than a block needs, probes there, and comes back up."""

    pc: int
    """The instruction that takes the extra bytes."""
    size: int


def find_sites(model: "FunctionModel") -> dict[int, Overshoot | None]:
    """The instructions that each complete one block."""
    return {
        move.address: _overshoot(model, move)
        for move in _moves(model)
        if move.adds_to(model.arch.sp) is None
        and model.flow.after(move).registers[model.arch.sp].drift >= Drift.DYNAMIC
        and not _restores(model, move)
    }


def find_parts(model: "FunctionModel") -> dict[int, int]:
    """Each instruction that takes part in an allocation, with its site."""
    sites = model.allocation_sites
    parts = {site: site for site in sites}
    parts |= {extra.pc: site for site, extra in sites.items() if extra}
    for move in _moves(model) if sites and model.probes else ():
        beside = move.end, *(each.address for each in model.code.before(move.address, 1))
        in_loop = model.flow.states[move.address].registers[model.arch.sp].drift == Drift.VARIES
        is_part = in_loop and not model.probes.isdisjoint(beside)
        if is_part and move.address not in model.prologue and move.address not in parts:
            site = model.flow.first_reached(move, sites.__contains__)
            parts |= {move.address: site} if site else {}
    return parts


def _moves(model: "FunctionModel") -> list[Instruction]:
    sp = model.arch.sp
    return [each for each in model.instructions if sp in each.writes and not each.destination]


def _restores(model: "FunctionModel", move: Instruction) -> bool:
    """Whether it brings back an earlier stack pointer, and not one worked out in a copy."""
    effect = move.effects[0] if move.effects else None
    if effect is None or effect.op not in (Op.COPY, Op.ADDRESS):
        return False
    source = effect.sources[0]
    earlier = model.code.before(move.address, _LOOK_BACK) if isinstance(source, Register) else ()
    setters = (e for each in earlier for e in each.effects if e.target == source)
    return next((e.op not in (Op.SUB, Op.ADD) for e in setters if e.op is not Op.AND), True)


def _overshoot(model: "FunctionModel", site: Instruction) -> Overshoot | None:
    sp, is_probed = model.arch.sp, False
    for later in model.code.after(site, _LOOK_BACK):
        is_probed |= later.address in model.probes
        if sp in later.writes:
            size = later.adds_to(sp) or 0
            earlier = [m for m in _moves(model) if m.address < site.address] if is_probed else []
            takers = [move.address for move in earlier if move.adds_to(sp) == -size]
            return Overshoot(takers[-1], size) if size > 0 and takers else None
    return None
