"""Matches the functions and variables of two runs, and says what became of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from tracer.analysis.diff.fates import Copy, Placed
from tracer.analysis.diff.model import Absence, FunctionMatch, Status, VariableDiff
from tracer.analysis.diff.pairing import pair_up
from tracer.analysis.diff.routines import Key, Routine, Routines, source_name
from tracer.analysis.diff.side import Side
from tracer.analysis.diff.sizes import SizeChange
from tracer.analysis.layout.model import Layout
from tracer.record.recording import Function
from tracer.trace.metadata import Header

_Both = tuple[Routine | None, Routine | None]


@dataclass(frozen=True)
class Pair:
    """A function of either side. A library has thousands, so each is compared only on request."""

    name: str
    file: str
    program: str
    ran: bool
    """Whether either side called it."""
    has_same_code: bool
    """It never ran, and its instructions are the same on both sides."""
    sizes: Callable[[], SizeChange] = field(repr=False)
    match: Callable[[], FunctionMatch] = field(repr=False)


def pair_programs(left: Side, right: Side) -> list[tuple[Routines | None, Routines | None]]:
    """By name, and else in order: two versions of a program are often named differently."""
    return pair_up(
        left.programs, right.programs, lambda each: each.program.header.program, lambda _: None
    )


def pair_functions(left: Side, right: Side) -> Iterator[Pair]:
    """In the order of their first calls, and then those that never ran."""
    for old, new in pair_programs(left, right):
        if old and new:
            yield from _Matcher(old, new).pairs()


def same_sources(left: Header, right: Header) -> bool:
    return sorted(left.digests.values()) == sorted(right.digests.values())


@dataclass(frozen=True)
class _Absence:
    """What a side made of a function that it did not call."""

    status: Status | None
    """None if it has no such function."""
    why: Absence
    copies: list[Copy] | None = None
    """What is left of its code; None if nothing can be said of its variables."""
    hosts: tuple[str, ...] = ()
    optimised_out: bool = False
    twin: str = ""


class _Matcher:
    def __init__(self, left: Routines, right: Routines) -> None:
        self._left, self._right = left, right
        self._same_source = _has_same_source(left, right)
        self._routines = pair_up(
            left.routines,
            right.routines,
            lambda routine: (routine.identity, routine.file, routine.line),
            lambda routine: (routine.identity, routine.file),
            lambda routine: routine.identity,
            lambda routine: routine.bare_identity,
        )

    def pairs(self) -> Iterator[Pair]:
        yield from map(self._pair, self._routines)
        if self._left.layouts.is_predicted:
            return
        sides, models = (self._left, self._right), self._models
        called = [{routine.key for routine in side.routines} for side in sides]
        for both in models._routines:
            ran = any(each and each.key in keys for each, keys in zip(both, called, strict=True))
            # Code that one compiler kept and no run used is no news.
            if not ran and (all(both) or not models._is_unmatched(both)):
                yield models._pair(both)

    @cached_property
    def _models(self) -> "_Matcher":
        return _Matcher(self._left.predicted, self._right.predicted)

    @cached_property
    def _by_key(self) -> dict[tuple[int, Key], _Both]:
        """By the side, 0 or 1, and what a routine is known by there."""
        return {(n, r.key): both for both in self._routines for n, r in enumerate(both) if r}

    def _pair(self, both: _Both) -> Pair:
        routine, program = _either(both), self._right.program.header.program
        (left, right), ran = both, not self._left.layouts.is_predicted
        same = not ran and left and right and self._left.has_same_code(left, self._right, right)
        sizes, match = partial(self._sizes, both), partial(self._match, both)
        return Pair(routine.name, routine.file, program, ran, bool(same), sizes, match)

    def _sizes(self, both: _Both) -> SizeChange:
        (left, right), routine = both, _either(both)
        if not (all(both) or self._left.layouts.is_predicted):
            # A run is not comparable with a model, so both sides go by their code.
            compiled = self._models._by_key.get((both.index(routine), routine.key))
            if compiled and all(compiled):
                return self._models._sizes(compiled)
        old = self._left.sizes(left) if left else None
        new = self._right.sizes(right) if right else None
        return SizeChange(routine.name, routine.file, old, new, self._is_unmatched(both))

    def _is_unmatched(self, both: _Both) -> bool:
        """Whether one side has no frame for it, although its source may have the function."""
        if all(both) or self._same_source:
            return not all(both)
        return self._absence(_either(both), self._right if both[0] else self._left).why != "missing"

    def _match(self, both: _Both) -> FunctionMatch:
        left, right = both
        if left and right:
            return self._called_by_both(left, right)
        return self._called_by_one(_either(both), on_left=bool(left))

    def _called_by_both(self, left: Routine, right: Routine) -> FunctionMatch:
        old, new = self._left.frame(left), self._right.frame(right)
        variables = self._variables(self._left.own_copies(left), self._right.own_copies(right))
        moved = any(len(set(variable.fates)) > 1 for variable in variables)
        described = left.heading and right.heading
        same = _shape(old.layout) == _shape(new.layout) and not (moved and described)
        status: Status = "same" if same else "changed"
        return FunctionMatch(right.name, right.file, status, old, new, variables)

    def _called_by_one(self, routine: Routine, on_left: bool) -> FunctionMatch:
        side, other = (self._left, self._right) if on_left else (self._right, self._left)
        frame, copies = side.frame(routine), side.own_copies(routine)
        absence = self._absence(routine, other)
        both = (copies, absence.copies) if on_left else (absence.copies, copies)
        return FunctionMatch(
            name=routine.name,
            file=routine.file,
            status=absence.status or ("removed" if on_left else "added"),
            left=frame if on_left else None,
            right=None if on_left else frame,
            variables=self._variables(*both),
            hosts=absence.hosts,
            optimised_out=absence.optimised_out,
            absence=absence.why,
            twin=absence.twin,
        )

    def _absence(self, routine: Routine, side: Routines) -> _Absence:
        inlined = side.inlined_copies(routine)
        if live := [copy for copy in inlined if copy.call and copy.call.ranges]:
            hosts = tuple(dict.fromkeys(source_name(copy.function.name) for copy in live))
            return _Absence("inlined", "inlined", live, hosts, True)
        # A run of other sources, or one that was cut short, may just have taken another path.
        folded = side.optimised and self._same_source and side.finished
        if function := side.compiled(routine):
            return _idle(function, side, folded)
        if side.stripped or isinstance(routine.identity, bytes):
            return _Absence(None, "nameless")
        if folded and not side.producers:
            return _Absence("inlined", "untold", None, (), True)
        if was_inlined := side.was_inlined(routine):
            why: Absence = "inlined_and_folded" if folded else "inlined_and_idle"
            return _Absence("inlined", why, inlined, (), folded)
        if was_inlined is not None or (folded and routine.heading):
            return _Absence("not_called", "no_code", [], (), side.optimised)
        return _Absence(None, "missing")

    def _variables(
        self, left: list[Copy] | None, right: list[Copy] | None
    ) -> tuple[VariableDiff, ...]:
        pairs = pair_up(
            self._left.fates.of(left or ()),
            self._right.fates.of(right or ()),
            lambda variable: (variable.name, variable.home.line),
            lambda variable: variable.name,
        )
        variables = []
        for old, new in pairs:
            if old and not new and right is not None:
                new = self._vanished(old, self._right, right)
            elif new and not old and left is not None:
                old = self._vanished(new, self._left, left)
            if either := old or new:
                homes = old.home if old else None, new.home if new else None
                variables.append(VariableDiff(either.name, *homes))
        return tuple(variables)

    def _vanished(self, variable: Placed, side: Routines, copies: list[Copy]) -> Placed | None:
        """An optimiser may leave a variable out of the DWARF altogether."""
        if side.optimised and side.lists_variables and (self._same_source or not copies):
            gone = replace(variable.home, fate="gone", places=(), offset=None, registers=())
            return variable._replace(home=gone)
        return None


def _idle(function: Function, side: Routines, folded: bool) -> _Absence:
    """What to say of a function that was compiled, and that nothing entered by its name."""
    if twin := side.starting_at(function.start):
        return _Absence("not_called", "merged", None, (), folded, twin.name)
    why: Absence = "idle"
    if folded:
        why = "folded" if side.producers else "untold"
    return _Absence("not_called", why, side.idle_copies(function), (), folded)


def _has_same_source(left: Routines, right: Routines) -> bool:
    """Whether what one side lacks can only be the compiler's doing."""
    headers = left.program.header, right.program.header
    if not (same_sources(*headers) and headers[0].digests):
        return False
    if all(header.flags for header in headers):
        first, second = ([f for f in h.flags if f.startswith(("-D", "-U"))] for h in headers)
        return first == second
    # A program that was already built comes with today's sources, which may be newer than it.
    return left.producers != right.producers


def _either(both: _Both) -> Routine:
    routine = both[1] or both[0]
    assert routine
    return routine


def _shape(layout: Layout) -> object:
    slots = [(slot.offset, slot.size, slot.role, slot.name, slot.type) for slot in layout.slots]
    return layout.size, layout.red_zone, layout.frame_pointer, layout.convention, slots
