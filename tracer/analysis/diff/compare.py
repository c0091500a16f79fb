"""Matches the functions and variables of two runs, and says what became of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tracer.analysis.diff.fates import Copy, Placed
from tracer.analysis.diff.model import Absence, FunctionMatch, Status, VariableDiff
from tracer.analysis.diff.pairing import pair_up
from tracer.analysis.diff.side import Routine, Side, source_name
from tracer.analysis.layout.model import Layout
from tracer.record.recording import Function
from tracer.trace.metadata import Header


def match_functions(left: Side, right: Side) -> Iterator[FunctionMatch]:
    """In the order of their first calls."""
    return _Matcher(left, right).functions()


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
    def __init__(self, left: Side, right: Side) -> None:
        self._left, self._right = left, right
        self._same_source = _has_same_source(left, right)

    def functions(self) -> Iterator[FunctionMatch]:
        pairs = pair_up(
            self._left.routines,
            self._right.routines,
            lambda routine: (routine.identity, routine.file, _line(routine)),
            lambda routine: (routine.identity, routine.file),
            lambda routine: routine.identity,
            lambda routine: routine.bare_identity,
        )
        for left, right in pairs:
            if left and right:
                yield self._called_by_both(left, right)
            elif routine := left or right:
                yield self._called_by_one(routine, on_left=routine is left)

    def _called_by_both(self, left: Routine, right: Routine) -> FunctionMatch:
        old, new = self._left.frame(left), self._right.frame(right)
        variables = self._variables(self._left.own_copies(left), self._right.own_copies(right))
        moved = any(len(set(variable.fates)) > 1 for variable in variables)
        described = left.subprogram and right.subprogram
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

    def _absence(self, routine: Routine, side: Side) -> _Absence:
        inlined = side.inlined_copies(routine)
        if live := [copy for copy in inlined if copy.call and copy.call.ranges]:
            hosts = tuple(dict.fromkeys(source_name(copy.function.name) for copy in live))
            return _Absence("inlined", "inlined", live, hosts, True)
        # A run of other sources, or one that was cut short, may just have taken another path.
        folded = side.optimised and self._same_source and side.outcome.reason == "exited"
        if function := side.compiled(routine):
            return _idle(function, side, folded)
        if side.stripped or isinstance(routine.identity, bytes):
            return _Absence(None, "nameless")
        if folded and not side.producers:
            return _Absence("inlined", "untold", None, (), True)
        if was_inlined := side.was_inlined(routine):
            why: Absence = "inlined_and_folded" if folded else "inlined_and_idle"
            return _Absence("inlined", why, inlined, (), folded)
        if was_inlined is not None or (folded and routine.subprogram):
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

    def _vanished(self, variable: Placed, side: Side, copies: list[Copy]) -> Placed | None:
        """An optimiser may leave a variable out of the DWARF altogether."""
        if side.optimised and side.lists_variables and (self._same_source or not copies):
            gone = replace(variable.home, fate="gone", places=(), offset=None, registers=())
            return variable._replace(home=gone)
        return None


def _idle(function: Function, side: Side, folded: bool) -> _Absence:
    """What to say of a function that was compiled, and that nothing entered by its name."""
    twin = side.program.function_at(function.start)
    if twin and twin.start == function.start:
        return _Absence("not_called", "merged", None, (), folded, twin.name)
    why: Absence = "idle"
    if folded:
        why = "folded" if side.producers else "untold"
    return _Absence("not_called", why, side.idle_copies(function), (), folded)


def _has_same_source(left: Side, right: Side) -> bool:
    """Whether what one side lacks can only be the compiler's doing."""
    headers = left.program.header, right.program.header
    if not (same_sources(*headers) and headers[0].digests):
        return False
    if all(header.flags for header in headers):
        first, second = ([f for f in h.flags if f.startswith(("-D", "-U"))] for h in headers)
        return first == second
    # A program that was already built comes with today's sources, which may be newer than it.
    return left.producers != right.producers


def _line(routine: Routine) -> int:
    return routine.subprogram.line if routine.subprogram else 0


def _shape(layout: Layout) -> object:
    slots = [(slot.offset, slot.size, slot.role, slot.name, slot.type) for slot in layout.slots]
    return layout.size, layout.red_zone, layout.frame_pointer, layout.convention, slots
