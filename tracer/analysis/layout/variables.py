"""Claims for the variables that the debug information places in a frame."""

from collections import defaultdict
from collections.abc import Iterator

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.model import Role, Use
from tracer.binary.dwarf.functions import Variable
from tracer.binary.dwarf.locations import CFA, EVERYWHERE, Location


def variable_claims(facts: Facts, resting: int) -> Iterator[Claim]:
    """`resting` is the stack pointer after the prologue."""
    for variable in facts.subprogram.variables if facts.subprogram else ():
        places: dict[tuple[int, int, int], list[tuple[int, int]]] = defaultdict(list)
        for location in variable.locations:
            for piece in location.pieces:
                if piece.kind == "indirect":
                    yield from _pointer_to(facts, variable, location, resting)
                if piece.kind != "memory":
                    continue
                if (base := _base(facts, piece.register, location, resting)) is not None:
                    size = variable.type.size if piece.size is None else piece.size
                    place = base + piece.offset, size, piece.start
                    places[place].append((location.start, location.end))
        for (offset, size, start), ranges in places.items():
            yield Claim(
                rank=Rank.VARIABLE if ranges[0][1] == EVERYWHERE else Rank.VISITOR,
                offset=offset,
                size=size,
                role=_role(variable, offset),
                name=variable.name or None,
                type=variable.type,
                start=start,
                variable=variable,
                ranges=tuple(ranges),
            )


def dynamic_variables(facts: Facts) -> list[Variable]:
    """The variable-length arrays."""
    variables = facts.subprogram.variables if facts.subprogram else ()
    return [v for v in variables if v.locations and not v.type.size and _is_variable_length(v)]


def _is_variable_length(variable: Variable) -> bool:
    type = variable.type.plain
    while type.kind == "array" and not type.bound:
        type = type.inner.plain
    return type.bound is not None


def _role(variable: Variable, offset: int) -> Role:
    if offset >= 0:
        return "argument"
    return "parameter" if variable.parameter else "local"


def _base(facts: Facts, register: str, location: Location, resting: int) -> int | None:
    """The steady offset that a register holds during a location; None if it is any pointer."""
    everywhere = location.end == EVERYWHERE
    if register == CFA:
        return 0
    if register == facts.arch.sp:
        return resting if everywhere else facts.sp_at(location.start + facts.bias)
    if register == facts.arch.fp and facts.fp_offset is not None:
        return facts.fp_offset
    if everywhere:
        return facts.walk.bases.get(register) if facts.walk.alignment else None
    # gcc describes a slot by whichever register happens to point at it.
    return facts.whole_walk.address_in(register, location.start + facts.bias)


def _pointer_to(
    facts: Facts, variable: Variable, location: Location, resting: int
) -> Iterator[Claim]:
    """A variable that lies elsewhere may have its address in the frame."""
    match location.pieces[0].expression:
        case (("base", (register, displacement)), ("deref", ())):
            base = _base(facts, register, location, resting)
            if base is not None and base + displacement < 0:
                where = Rank.HOUSEKEEPING, base + displacement, facts.arch.word
                yield Claim(*where, "temporary", use=Use("address", variable.name))
