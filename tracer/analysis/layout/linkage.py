"""Claims for what the calling convention puts in a frame, as opposed to the program's own data."""

from collections.abc import Iterator

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.model import Use
from tracer.analysis.layout.resting import stated_resting_sp
from tracer.analysis.layout.sites import Act, Motion
from tracer.analysis.layout.walk import Access, Origin
from tracer.binary.dwarf.locations import CFA

HOME_BYTES = 32
"""What an ms64 caller leaves above the return address, for the four register arguments."""

# Where each register lies in a variadic function's save area (AMD64 ABI 3.5.7).
_VA_OFFSETS = {name: 8 * n for n, name in enumerate(("rdi", "rsi", "rdx", "rcx", "r8", "r9"))}
_VA_OFFSETS |= {f"xmm{n}": 48 + 16 * n for n in range(8)}


def linkage_claims(facts: Facts) -> list[Claim]:
    word = facts.arch.word
    use = Use("argc") if facts.function.name == "_start" else None
    claims = [Claim(Rank.LINKAGE, -word, word, "return_address", use=use)]
    claims += _saved_registers(facts)
    taken = {claim.offset for claim in claims}
    written = {site.pc for site in facts.acts(Act.PUSH, Act.STORE)}
    for access in facts.walk.accesses:
        if access.pc in written and access.offset not in taken:
            claims += _prologue_claim(facts, access)
    return [*claims, *_arguments(facts), *_save_area(facts)]


def resting_sp(facts: Facts, linkage: list[Claim]) -> int:
    """The stack pointer after the prologue: under the saves and the room that it reserves."""
    stated = stated_resting_sp(facts.program, facts.function)
    if stated is not None and stated >= -facts.tally.largest.size:
        return stated
    saves = {c.offset for c in linkage if c.is_prologues}
    resting, reserved = -facts.arch.word, False
    sites = [*facts.acts(Act.PUSH, Act.MOVE, Act.STORE), *facts.calls]
    for site in sorted(sites, key=lambda site: site.order):
        if site.act == Act.STORE:
            if site.pc in facts.probes:
                resting, reserved = min(resting, site.low), False
        elif site.act == Act.PUSH and site.sp in saves:
            resting = min(resting, site.sp)
        elif site.motion == Motion.REALIGNS:
            reserved = False
        elif site.act == Act.MOVE and site.pc == facts.walk.after_realigning:
            # It may give back some of what was reserved before realigning.
            resting, reserved = site.sp, True
        elif site.act == Act.MOVE and site.low < site.high and not reserved:
            resting, reserved = min(resting, site.sp), True
        elif reserved or site.act == Act.PUSH:
            break
    return resting


def _saved_registers(facts: Facts) -> Iterator[Claim]:
    places = _stated_saves(facts) if facts.subprogram else {}
    for name, offset in (places or _coded_saves(facts)).items():
        size = 16 if name.startswith("xmm") else facts.arch.word
        # A prologue that was moved past an early return may not have run.
        if any(site.low <= offset < site.high for site in facts.acts(Act.PUSH, Act.STORE)):
            yield Claim(Rank.LINKAGE, offset, size, "saved_register", name)


def _stated_saves(facts: Facts) -> dict[str, int]:
    bases = {CFA: 0, facts.arch.fp: facts.fp_offset}
    places: dict[str, int] = {}
    for row in facts.program.unwind_rows(facts.function):
        for name, (register, offset) in row.saved.items():
            if (base := bases.get(register)) is not None:
                places.setdefault(name, base + offset)
    return places


def _coded_saves(facts: Facts) -> dict[str, int]:
    kept = facts.signature.callee_saved(facts.arch)
    places: dict[str, int] = {}
    for access in facts.walk.accesses:
        if access.register in kept and access.origin == Origin("entry", access.register):
            places.setdefault(access.register, access.offset)
    return places


def _prologue_claim(facts: Facts, access: Access) -> Iterator[Claim]:
    origin, where = access.origin, (Rank.LINKAGE, access.offset, access.size)
    if origin == Origin("canary"):
        yield Claim(*where, "canary")
    if access.kind != "push" or origin is None:
        return
    realigned = facts.walk.alignment > 0
    if realigned and origin.kind == "return_address":
        yield Claim(*where, "temporary", use=Use("return_address"))
    elif realigned and origin == Origin("address") and _precedes_body(facts, access):
        # gcc keeps the CFA in a register while it realigns the stack, and then saves that.
        use = Use("cfa", access.register)
        yield Claim(*where, "saved_register", access.register, use=use)
    elif origin == Origin("entry", "rax") or (origin == Origin("entry", "eax") and _idle(facts)):
        # One byte of code reserves a word, which a local may then use.
        yield Claim(Rank.RESERVED, access.offset, access.size, "padding")


def _precedes_body(facts: Facts, access: Access) -> bool:
    """Whether only pushes lie between the realignment and this one."""
    pushed = {site.sp for site in facts.acts(Act.PUSH) if site.pc <= access.pc}
    return pushed >= set(range(access.offset, facts.walk.realigned_at, facts.arch.word))


def _idle(facts: Facts) -> bool:
    """Whether eax brings no argument."""
    return facts.signature.convention in ("cdecl", "stdcall")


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
    if signature.convention == "ms64":
        yield Claim(Rank.RESERVED, 0, HOME_BYTES, "argument", use=Use("home"))


def _save_area(facts: Facts) -> Iterator[Claim]:
    stores = {
        access.origin.register: access
        for access in reversed(facts.walk.accesses)
        if access.kind == "store" and access.origin and access.origin.register in _VA_OFFSETS
        if access.size == (16 if access.origin.register.startswith("xmm") else 8)
    }
    starts = {name: access.offset - _VA_OFFSETS[name] for name, access in stores.items()}
    if facts.subprogram and facts.subprogram.variadic:
        passed = facts.signature.registers
        start = next((starts[n] for n in _VA_OFFSETS if n in starts and n not in passed), None)
    else:
        # `va_start` takes the addresses of the save area and of the stack arguments.
        taken = {access.offset for access in facts.walk.accesses if access.kind == "address"}
        has_va_list = not facts.subprogram and max(taken, default=-1) >= 0
        unnamed = (at for name, at in starts.items() if name != "rdi" and at in taken)
        start = next(unnamed, None) if has_va_list else None
    if start is None or facts.signature.convention == "ms64":
        return
    saved = [(name, access) for name, access in stores.items() if starts[name] == start]
    for name, access in saved:
        yield Claim(Rank.HOUSEKEEPING, access.offset, access.size, "va_save", name)
    unused = min(access.offset for _, access in saved) - start
    yield Claim(Rank.HOUSEKEEPING, start, unused, "va_save", use=Use("unused"))
