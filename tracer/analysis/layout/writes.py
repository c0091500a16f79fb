"""Claims for the bytes that the run wrote and nothing else explains."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.model import Role, Use
from tracer.analysis.layout.sites import Act, Site
from tracer.binary.dwarf.types import part_at
from tracer.code.accesses import Access
from tracer.targets.conventions import Signature

_WIDEST_STORE = 16
_MOST_NESTED_CALLS = 16


class WriteClaims:
    """`known` are the claims of the calling convention and of variables."""

    def __init__(self, facts: Facts, known: Sequence[Claim]) -> None:
        self._facts, self._model, self._resting = facts, facts.model, facts.resting_sp
        self._linkage = {claim.offset for claim in known if claim.is_prologues}
        self._extents = merged([(c.offset, c.end) for c in known if c.rank == Rank.VARIABLE])
        self._writes = facts.acts(Act.PUSH, Act.STORE)
        self._cleanups = {site.pc: site for site in facts.acts(Act.MOVE) if site.low > site.high}
        self._accesses = {a.pc: a for a in facts.model.accesses if a.kind in ("push", "store")}
        self._pops = [access for access in facts.model.accesses if access.kind == "pop"]
        self._unnamed: Role = "temporary" if facts.subprogram else "local"
        self._runs: dict[int, int] = {}

    def __iter__(self) -> Iterator[Claim]:
        for site in self._writes:
            if site.act == Act.PUSH and site.low not in self._linkage:
                yield self._pushed(site)
            elif site.act == Act.STORE:
                yield from self._stored(site)
        yield from self._homes()
        yield from self._lent()
        if not self._facts.subprogram:
            yield from self._mentioned()
        elif self._facts.predicted:
            yield from self._unnamed_objects()

    def _pushed(self, site: Site) -> Claim:
        """A push in a loop may sweep many words; its first tells what it is for."""
        if self._model.target.link_register:
            # Such code stores a call's arguments, and pushes only in its prologue.
            return _claim(site, Rank.STORED_RANGE, "temporary")
        call = next((c for c in self._calls_after(site.pc) if self._may_take(c, site.sp)), None)
        pushed, popped = self._accesses.get(site.pc), self._pop_of(site)
        if pushed and popped and not self._is_read_by(call, site.sp):
            between = [c for c in self._calls_after(site.pc) if c.pc < popped.pc]
            if between and popped.register == pushed.register:
                use = Use("caller_saved", pushed.register)
                return _claim(site, Rank.OUTGOING, "saved_register", pushed.register, use)
            if not between:
                return _claim(site, Rank.STORED, "temporary")
        if call:
            return self._outgoing(site, call)
        # Two paths may share one call, which then lies anywhere.
        if any(self._may_take(call, site.sp) for call in self._facts.calls):
            return _claim(site, Rank.OUTGOING, "outgoing")
        return _claim(site, Rank.STORED, "temporary")

    def _pop_of(self, push: Site) -> Access | None:
        """Compilers use `pop` to drop arguments too, so this is only for hand-written code."""
        pops = () if self._facts.subprogram else self._pops
        later = (pop for pop in pops if pop.offset == push.sp and pop.pc > push.pc)
        return min(later, key=lambda access: access.pc, default=None)

    def _stored(self, site: Site) -> Iterator[Claim]:
        scalar = site.high - site.low <= _WIDEST_STORE
        if self._in_variable(site.low) or site.pc in self._model.probes:
            return
        call = next(iter(self._calls_after(site.pc)), None)
        access = self._accesses.get(site.pc)
        origin = access.value.register if access and access.value else ""
        hidden = self._facts.signature.hidden
        if call and self._may_take(call, site.low) and self._is_stored_for(call, site):
            yield self._outgoing(site, call)
        elif origin and hidden and origin == hidden.register:
            yield _claim(site, Rank.STORED, "temporary", use=Use("result_address"))
        elif origin in self._facts.signature.registers and not self._facts.subprogram:
            use = Use(
                "from_register", self._model.target.register_part(origin, site.high - site.low)
            )
            yield _claim(site, Rank.STORED, "parameter", use=use)
        else:
            yield _claim(site, Rank.STORED if scalar else Rank.STORED_RANGE, self._unnamed)

    def _homes(self) -> Iterator[Claim]:
        """An ms64 callee may store its register arguments in room that its caller leaves."""
        for call in self._facts.calls:
            callee, signature = self._facts.callee(call), self._signature(call)
            if signature and signature.home_bytes:
                home = call._replace(low=call.sp, high=call.sp + signature.home_bytes)
                use = Use("home", callee=callee.name)
                yield _claim(home, Rank.OUTGOING, "outgoing", use=use)

    def _lent(self) -> Iterator[Claim]:
        """What callees wrote into objects whose address the function took, and not past them."""
        by_call = defaultdict(list)
        for site in self._facts.acts(Act.LEND):
            if not site.under_dynamic:
                by_call[site.pc].append((site.low, site.high))
        for spans in by_call.values():
            for low, high in merged(spans):
                if not self._in_variable(low) and (start := self._object_at(low)):
                    yield Claim(Rank.STORED_RANGE, start, high - start, self._unnamed)

    def _object_at(self, offset: int) -> int | None:
        """The nearest address below that the code takes, if nothing known lies between."""
        position = bisect_right(self._addresses, offset)
        if not position or self._in_variable(start := self._addresses[position - 1]):
            return None
        known = (*self._linkage, *(low for low, _ in self._extents))
        return None if any(start <= low <= offset for low in known) else start

    @cached_property
    def _addresses(self) -> list[int]:
        return sorted({a.offset for a in self._model.accesses if a.kind == "address"})

    def _mentioned(self) -> Iterator[Claim]:
        """Locals that this run never wrote, and arrays, which reach up to the next known byte."""
        accesses = [a for a in self._model.accesses if a.offset < -self._facts.arch.word]
        stored = {site.low for site in self._writes if site.high - site.low <= _WIDEST_STORE}
        edges = sorted({0, *self._linkage, *stored, *(access.offset for access in accesses)})
        for access in accesses:
            if access.kind in ("read", "store") and access.offset not in stored:
                if access.offset >= self._resting or not self._facts.calls:
                    yield Claim(Rank.RESERVED, access.offset, access.size, "local")
            elif access.kind == "address" and access.offset not in stored:
                size = edges[bisect_right(edges, access.offset)] - access.offset
                yield Claim(Rank.INFERRED, access.offset, size, "local")

    def _unnamed_objects(self) -> Iterator[Claim]:
        """With no run to show what callees write, an object reaches up to the next known byte."""
        model = self._model
        given = {s.pc for s in self._facts.calls} | {
            s.pc for s in self._writes if s.act == Act.PUSH
        }
        starts = {a.offset for a in model.accesses if a.kind == "address" and a.pc in given}
        # Code also takes the address just past an array, and keeps the stack pointer for later.
        starts -= {p.offset + p.size for p in model.placements if p.variable.type.plain.count}
        starts -= {self._resting} if model.allocation_sites else set()
        edges = sorted({0, *self._linkage, *(low for low, _ in self._extents), *starts})
        for start in sorted(starts):
            if start < 0 and not self._in_variable(start):
                size = edges[bisect_right(edges, start)] - start
                yield Claim(Rank.STORED_RANGE, start, size, "temporary")

    def _in_variable(self, offset: int) -> bool:
        position = bisect_right(self._extents, offset, key=lambda extent: extent[0])
        return position > 0 and offset < self._extents[position - 1][1]

    def _calls_after(self, pc: int) -> list[Site]:
        first = bisect_right(self._facts.calls, pc, key=lambda call: call.pc)
        return self._facts.calls[first : first + _MOST_NESTED_CALLS]

    def _stated_bytes(self, call: Site) -> int | None:
        """How many bytes of stack arguments a call passes, if the callee's type says."""
        signature = self._signature(call)
        is_stated = signature and self._facts.program.model(self._facts.callee(call)).described
        return signature.stack_bytes if signature and is_stated and not signature.variadic else None

    def _signature(self, call: Site) -> Signature | None:
        callee = self._facts.callee(call)
        return self._facts.program.model(callee).signature if callee.user else None

    def _may_take(self, call: Site, offset: int) -> bool:
        """Whether a byte can be among a call's arguments."""
        if (stated := self._stated_bytes(call)) is not None:
            return 0 <= offset - call.sp < stated
        instruction = self._facts.program.instruction_at(call.pc)
        cleanup = self._cleanups.get(instruction.end if instruction else 0)
        return call.sp <= offset and (cleanup is None or offset < cleanup.low)

    def _is_read_by(self, call: Site | None, offset: int) -> bool:
        signature = call and self._signature(call)
        return bool(call and signature and offset - call.sp < signature.stack_bytes)

    def _is_stored_for(self, call: Site, store: Site) -> bool:
        if self._is_read_by(call, store.low) or store.sp <= store.low < self._resting:
            return True
        instruction = self._facts.program.instruction_at(store.pc)
        base = instruction.memory.base if instruction and instruction.memory else ""
        if base == self._facts.arch.fp and self._facts.fp_offset is not None:
            return False
        if call.pc not in self._runs:
            self._runs[call.pc] = self._end_of_arguments(call)
        return store.low < self._runs[call.pc]

    def _end_of_arguments(self, call: Site) -> int:
        """Arguments fill the words from the stack pointer up, and are never read back."""
        word, calls = self._facts.arch.word, self._facts.calls
        earlier = bisect_right(calls, call.pc - 1, key=lambda site: site.pc)
        start = calls[earlier - 1].pc if earlier else 0
        first, last = (bisect_right(self._writes, pc, key=_pc) for pc in (start, call.pc))
        end = call.sp
        for site in sorted(self._writes[first:last], key=lambda site: site.low):
            if site.low > end or site.low in self._linkage or self._in_variable(site.low):
                break
            if site.act == Act.STORE and site.low in self._read_back:
                break
            end = max(end, site.high + -site.high % word)
        return end if end == call.sp or self._overflows_registers(start, call.pc) else call.sp

    def _overflows_registers(self, start: int, end: int) -> bool:
        """Whether some code passes more than the registers take. On i386 they take nothing."""
        rules, target = self._model.target.conventions()[0], self._model.target
        last = {*rules.integers[-1:], *rules.vectors[-1:]}
        vectors = set(target.vector_registers)
        return not rules.integers or any(
            # A `long double` never travels in a register.
            each.writes & last or (each.floating and each.store and not vectors & each.reads.keys())
            for each in self._model.code.instructions(range(start or self._model.start, end))
        )

    @cached_property
    def _read_back(self) -> set[int]:
        return {a.offset for a in self._model.accesses if a.kind in ("read", "address")}

    def _outgoing(self, site: Site, call: Site) -> Claim:
        callee, signature = self._facts.callee(call), self._signature(call)
        offset = (site.sp if site.act == Act.PUSH else site.low) - call.sp
        claim = _claim(site, Rank.OUTGOING, "outgoing", use=Use("argument", callee=callee.name))
        claim = replace(claim, pcs=(site.pc, call.pc))
        if signature is None:
            return claim
        if signature.hidden and not signature.hidden.register and signature.hidden.offset == offset:
            return replace(claim, use=Use("result_address", callee=callee.name))
        for argument in signature.arguments:
            for place in argument.places:
                inside = not place.register and 0 <= offset - place.offset < place.size
                if inside and argument.name and argument.type and not argument.indirect:
                    start = offset - place.offset + place.start
                    path = part_at(argument.type, start, claim.size).path
                    use = Use("argument", argument.name, path, callee.name)
                    return replace(claim, use=use, type=argument.type, start=start)
        return claim


def _claim(
    site: Site, rank: Rank, role: Role, name: str | None = None, use: Use | None = None
) -> Claim:
    where = rank, site.low, site.high - site.low
    return Claim(*where, role, name, use=use, pcs=(site.pc,), under_dynamic=site.under_dynamic)


def _pc(site: Site) -> int:
    return site.pc


def merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The spans in order, with those that touch made one."""
    joined: list[tuple[int, int]] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], high)
        else:
            joined.append((low, high))
    return joined
