"""The instructions by which a function allocates at run time, for `alloca` and arrays."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import cycle
from typing import NamedTuple

from tracer.binary.dwarf.functions import Variable
from tracer.code.body import PROBED_PAGE, Body
from tracer.code.dataflow import Drift
from tracer.targets.effects import Constant, Effect, Instruction, Memory, Op, Register

_LOOK_BACK = 24
_PROBE_LOOP = 6


class Overshoot(NamedTuple):
    """-fstack-check goes deeper than a block needs, probes there, and comes back up."""

    pc: int | None
    """The instruction that takes the extra bytes; None if the prologue has kept them for it."""
    size: int


class Start(NamedTuple):
    """A block begins at `sp + offset`, rounded down to `alignment`.

    gcc adds what it needs to round up, and any room that it keeps at the bottom for arguments.
    """

    offset: int = 0
    alignment: int = 1

    @property
    def kept(self) -> int:
        return max(self.offset - self.alignment + 1, 0)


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


def find_starts(body: Body, sites: Iterable[int], prologue: Container[int]) -> dict[int, Start]:
    """Where each site's block begins.

    An `alloca` of a constant size is among them: only rounding its address up gives it away.
    """
    moves = _moves(body) if body.fp_offset is not None else []
    lowering = (m for m in moves if (m.adds_to(body.arch.sp) or 0) < 0 and not m.pushes)
    constant = {m.address: _start(body, m) for m in lowering if m.address not in prologue}
    starts = {site: _start(body, body.flow.instructions[site]) for site in sites}
    # The room for arguments is the same under every block.
    rooms = [start.kept for start in starts.values() if start]
    usual = Start(min(rooms or _unrounded_starts(body, starts, prologue), default=0))
    rounded = {pc: start for pc, start in constant.items() if start and start.alignment > 1}
    return rounded | {site: start or usual for site, start in starts.items()}


def find_arrays(body: Body, sites: Iterable[int]) -> dict[int, Variable]:
    """The array that each site allocates, going by the line that declares it."""
    info, described = body.code.debug_info(), body.described
    arrays = [variable for variable in body.variables if _has_no_fixed_length(variable)]
    if not (arrays and info and described):
        return {}
    by_line = defaultdict(list)
    for site in sorted(sites):
        line, inlined = info.line_at(site - body.bias), described.inlined_at(site - body.bias)
        by_line[line and line.line, inlined[-1] if inlined else None].append(site)
    found: dict[int, Variable] = {}
    for place, here in by_line.items():
        declared = [array for array in arrays if (array.line, array.inlined) == place]
        # The optimiser may have copied the line's code.
        if declared and len(here) % len(declared) == 0:
            found |= zip(here, cycle(declared))
    return found


def _has_no_fixed_length(variable: Variable) -> bool:
    """An optimised array may have lost its bound, or its location."""
    type = variable.type.plain
    while type.kind == "array" and type.count is not None:
        type = type.inner.plain
    return type.kind == "array" and not variable.parameter


def _start(body: Body, move: Instruction) -> Start | None:
    """How the code makes an address from the stack pointer that a move leaves, if it rounds it."""
    sp, holder, offset = body.arch.sp, "", 0
    for later in body.code.after(move, _LOOK_BACK):
        if not holder and sp in later.writes and (later.adds_to(sp) or 0) <= PROBED_PAGE:
            return None
        match later.effects:
            case (Effect(Op.COPY, Register(name), (Register(base),)),) if base == sp:
                holder = holder or name
            case (Effect(Op.ADDRESS, Register(name), (Memory(base, amount, _, ""),)),) if (
                base == sp and not holder
            ):
                holder, offset = name, amount
            case (Effect(op, Register(name), (_, Constant(number))),) if name == holder:
                if op is Op.ADD and number:
                    offset += number
                    continue
                alignment = {Op.ADD: 1, Op.AND: -number, Op.SHR: 1 << number % 64}.get(op, 0)
                return Start(offset, alignment) if 0 < alignment <= offset + 1 else None
            case _ if holder in later.writes:
                return None
    return None


def _unrounded_starts(body: Body, sites: Iterable[int], prologue: Container[int]) -> Iterator[int]:
    """How far above the stack pointer the first address after each site lies.

    That could be an element's, so it counts only if the debug information puts an array there, or
    if the function's calls have no other place for their arguments.
    """
    pushes = any(each.pushes and each.address not in prologue for each in body.instructions)
    needs_room = body.calls and not pushes and not body.target.conventions()[0].integers
    for site in sites:
        for later in body.code.after(body.flow.instructions[site], _LOOK_BACK):
            match later.effects:
                case (Effect(Op.ADDRESS, Register(name), (Memory(body.arch.sp, offset, _, ""),)),):
                    arrays = filter(_has_no_fixed_length, body.variables)
                    places = (p for each in arrays for p in each.pieces_at(later.end - body.bias))
                    if needs_room or any((p.register, p.offset) == (name, 0) for p in places):
                        yield offset
                    break
            if body.arch.sp in later.writes:
                break


def _moves(body: Body) -> list[Instruction]:
    sp = body.arch.sp
    return [each for each in body.instructions if sp in each.writes and not each.destination]


def _restores(body: Body, move: Instruction) -> bool:
    """Whether it brings back an earlier stack pointer, and not one worked out in a copy."""
    effect = move.effects[0] if move.effects else None
    if effect is None or effect.op not in (Op.COPY, Op.ADDRESS):
        return False
    # clang probes down past the block, and then sets the stack pointer that it worked out before.
    loop = body.code.before(move.address, _PROBE_LOOP)
    if any(each.adds_to(body.arch.sp) == -PROBED_PAGE for each in loop):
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
