"""Claims for what the model alone tells: the convention's linkage, arguments and variables."""

from collections.abc import Iterator

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.model import Role, Use
from tracer.code.accesses import joined_to_arguments
from tracer.code.prologue import Duty


def linkage_claims(facts: Facts) -> list[Claim]:
    word, model = facts.arch.word, facts.model
    use = Use("argc") if facts.function.name == "_start" else None
    claims = []
    if model.return_address is not None:
        claims.append(Claim(Rank.LINKAGE, model.return_address, word, "return_address", use=use))
    for name, offset in model.saves.items():
        if facts.has_written(offset):
            size = word if name in facts.arch.registers else model.target.vector_bytes
            claims.append(Claim(Rank.LINKAGE, offset, size, "saved_register", name))
    taken = {claim.offset for claim in claims}
    claims += (c for c in _prologue(facts) if c.offset not in taken and facts.has_written(c.offset))
    return [*claims, *_arguments(facts), *_save_area(facts), *_joined(facts)]


def variable_claims(facts: Facts) -> Iterator[Claim]:
    for place in facts.model.placements:
        variable = place.variable
        role: Role = "parameter" if variable.parameter else "local"
        yield Claim(
            rank=Rank.VARIABLE if place.is_fixed else Rank.INTERMITTENT,
            offset=place.offset,
            size=place.size,
            role="argument" if place.offset >= 0 else role,
            name=variable.name or None,
            type=variable.type,
            start=place.start,
            variable=variable,
            ranges=place.ranges,
        )
    for variable in facts.model.variables:
        for offset in facts.model.address_slots(variable):
            use = Use("address", variable.name)
            yield Claim(Rank.INFERRED, offset, facts.arch.word, "temporary", use=use)


def _prologue(facts: Facts) -> Iterator[Claim]:
    model = facts.model
    if model.canary:
        yield Claim(Rank.LINKAGE, model.canary.offset, model.canary.size, "canary")
    for access in model.accesses:
        step = model.prologue.get(access.pc) if access.kind == "push" else None
        where = access.offset, access.size
        match step and step.duty:
            case Duty.COPY_RETURN_ADDRESS:
                yield Claim(Rank.LINKAGE, *where, "temporary", use=Use("return_address"))
            case Duty.SAVE_CFA:
                use = Use("cfa", access.register)
                yield Claim(Rank.LINKAGE, *where, "saved_register", access.register, use=use)
            case Duty.RESERVE:
                # A local may use the word that the push reserves.
                yield Claim(Rank.RESERVED, *where, "padding")


def _arguments(facts: Facts) -> Iterator[Claim]:
    signature = facts.signature
    parameters = facts.subprogram.parameters if facts.subprogram else ()
    variables = {variable.name: variable for variable in parameters}
    if signature.hidden and not signature.hidden.register:
        use = Use("result_address")
        yield Claim(Rank.ARGUMENT, signature.hidden.offset, facts.arch.word, "argument", use=use)
    for argument in signature.arguments:
        for place in argument.places:
            if place.register:
                continue
            where = Rank.ARGUMENT, place.offset, place.size
            if argument.indirect:
                yield Claim(*where, "argument", argument.name, use=Use("address", argument.name))
            else:
                name, variable = argument.name or None, variables.get(argument.name)
                yield Claim(*where, "argument", name, argument.type, place.start, variable=variable)
    if signature.home_bytes:
        yield Claim(Rank.RESERVED, 0, signature.home_bytes, "argument", use=Use("home"))


def _save_area(facts: Facts) -> Iterator[Claim]:
    if area := facts.model.save_area:
        for name, access in area.stores.items():
            yield Claim(Rank.INFERRED, access.offset, access.size, "va_save", name)
        unused = min(access.offset for access in area.stores.values()) - area.start
        yield Claim(Rank.INFERRED, area.start, unused, "va_save", use=Use("unused"))


def _joined(facts: Facts) -> Iterator[Claim]:
    """Without debug information, these may be a variadic function's or the start of a struct."""
    model = facts.model
    for name, access in joined_to_arguments(model.accesses, model.target, facts.signature).items():
        use = Use("from_register", name)
        yield Claim(Rank.STORED, access.offset, access.size, "parameter", use=use)
