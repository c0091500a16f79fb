"""The rows that one frame is drawn in at one moment."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby, islice

from tracer.analysis.addresses import Activation
from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.objects.containers import container_of
from tracer.binary.dwarf.types import Type, part_at
from tracer.trace.state import OpenFrame

_MOST_PARTS = 8
"""An aggregate with more members or elements than this takes a single row."""

_Piece = tuple[int, int, list[Claim]]


@dataclass(frozen=True, eq=False)
class Row:
    """Some bytes of a frame, at an offset from its CFA."""

    offset: int
    size: int
    place: str
    """As the instruction at which the frame stands would spell it: `[ebp-4]`."""
    label: Label
    idle: bool = False
    """The variable is here at other times, but not now."""
    from_sp: bool = False
    """Its place counts from the stack pointer, and so changes as that moves."""


def frame_rows(at: Activation) -> tuple[Row, ...]:
    """From its stack arguments down to any red zone."""
    return _rows(at.fitted, at.floor - at.frame.cfa, at.sp - at.frame.cfa, at.pc)


def rows_above(layouts: Layouts, at: Activation, callee: OpenFrame) -> tuple[Row, ...]:
    """Those of a frame that waits for a call, less the arguments, which are the callee's rows."""
    if not callee.function.user or callee.cfa != at.sp:
        return frame_rows(at)
    sp = at.sp - at.frame.cfa
    low = sp + layouts.layout(callee.function, callee.cfa).slots[0].end
    return _rows(at.fitted, min(low, -at.fitted.layout.arch.word), sp, at.pc)


def _rows(fitted: FittedLayout, low: int, sp: int, pc: int) -> tuple[Row, ...]:
    return _drawing(fitted, low, sp, fitted.facts.model.owns(pc)).at(pc)


class _Drawing:
    """From one pc to another, it works out anew only the sections that may differ."""

    def __init__(self, fitted: FittedLayout, low: int, sp: int, is_own_code: bool) -> None:
        """`is_own_code` only keeps the cached drawings of the two cases apart."""
        self._fitted, self._low, self._sp = fitted, low, sp
        self._sections, self._pcs, self._changing = _sections(fitted)
        self._parts: list[list[Row]] = [[] for _ in self._sections]
        self._rows: tuple[Row, ...] = ()
        self._passed: int | None = None

    def at(self, pc: int) -> tuple[Row, ...]:
        passed, before = bisect_right(self._pcs, pc), self._passed
        due: Iterable[int] = range(len(self._sections))
        if before is not None:
            due = set(self._changing[min(passed, before) : max(passed, before)])
        new = {number: self._section_rows(number, pc) for number in due}
        if any(rows != self._parts[number] for number, rows in new.items()):
            for number, rows in new.items():
                self._parts[number] = rows
            self._rows = tuple(chain.from_iterable(self._parts))[::-1]
        self._passed = passed
        return self._rows

    def _section_rows(self, number: int, pc: int) -> list[Row]:
        fitted, pieces, rows = self._fitted, self._sections[number], []
        if number == 0 and self._low < pieces[0][0]:
            pieces = [(self._low, pieces[0][0], []), *pieces]
        for start, end, claim in _uses(fitted, pieces, self._low, pc):
            out_of_scope = claim is not None and fitted.is_out_of_scope(claim, pc)
            comes_and_goes = claim and claim.rank == Rank.INTERMITTENT
            away = claim and comes_and_goes and not claim.holds(pc - fitted.facts.bias)
            from_sp = any(map(fitted.layout.counts_from_sp, (start, end - 1)))
            sp = self._sp if from_sp else None
            rows += _rows_of(fitted, claim, start, end, sp, out_of_scope, bool(away))
        return rows


_drawing = lru_cache(1024)(_Drawing)


@lru_cache(1024)
def _sections(fitted: FittedLayout) -> tuple[list[list[_Piece]], list[int], list[int]]:
    """The runs of pieces that one row may span, lowest first; and when which of them may change."""
    sections: list[list[_Piece]] = []
    changes, before = set[tuple[int, int]](), set[int]()
    for piece in fitted.pieces:
        holders = piece[2]
        # Bytes with no claim belong together too.
        claims = set(map(id, holders)) or {0}
        if not claims & before:
            sections.append([])
        sections[-1].append(piece)
        before = claims
        changes.update((pc, len(sections) - 1) for pc in _turns(holders, fitted.facts.bias))
    in_order = sorted(changes)
    return sections, [pc for pc, _ in in_order], [number for _, number in in_order]


def _turns(holders: list[Claim], bias: int) -> Iterator[int]:
    """The pcs at which some bytes may take another use, or go in or out of scope."""
    for claim in holders:
        scope = claim.variable.scope if claim.variable else ()
        yield from (edge + bias for span in (*claim.ranges, *scope) for edge in span)
        if len(holders) > 1:
            yield from (edge for pc in claim.pcs for edge in (pc, pc + 1))


@lru_cache(1 << 14)
def _rows_of(
    fitted: FittedLayout,
    claim: Claim | None,
    start: int,
    end: int,
    sp: int | None,
    out_of_scope: bool,
    away: bool,
) -> list[Row]:
    layout, idle, rows = fitted.layout, out_of_scope or away, []
    for offset, size in [(start, end - start)] if idle else _parts(claim, start, end):
        place, label = layout.place(offset, sp), fitted.label_of(claim, offset, size, out_of_scope)
        rows.append(Row(offset, size, place, label, idle, layout.counts_from_sp(offset)))
    return rows


def _uses(
    fitted: FittedLayout, pieces: list[_Piece], low: int, pc: int
) -> list[tuple[int, int, Claim | None]]:
    """Some of the frame, cut up by what each byte is for at `pc`, lowest first."""
    uses: list[tuple[int, int, Claim | None]] = []
    for start, end, holders in pieces:
        if low < end:
            claim = fitted.choose(holders, pc)
            start = uses.pop()[0] if uses and uses[-1][2] is claim else max(start, low)
            uses.append((start, end, claim))
    return uses


def _parts(claim: Claim | None, start: int, end: int) -> list[tuple[int, int]]:
    """A small aggregate's members, each with the padding after it; otherwise the whole."""
    edges = [start]
    if claim and claim.name and claim.type:
        leaves = list(islice(_leaves(claim.type, claim.offset - claim.start), _MOST_PARTS + 1))
        if len(leaves) <= _MOST_PARTS:
            edges = sorted({start, *(e for leaf in leaves for e in leaf if start < e < end)})
    return [(low, high - low) for low, high in zip(edges, [*edges[1:], end], strict=True)]


def shows_every_part(type: Type) -> bool:
    """Whether a variable's rows are all scalars."""
    leaves = list(islice(_leaves(type, 0), _MOST_PARTS + 1))
    parts = (part_at(type, start, end - start, "whole") for start, end in leaves)
    return len(leaves) <= _MOST_PARTS and not any(part.type.aggregate for part in parts)


def _leaves(type: Type, offset: int) -> Iterator[tuple[int, int]]:
    plain = type.plain
    if plain.kind == "array" and plain.inner.size and not plain.inner.plain.character:
        for start in range(offset, offset + plain.size, plain.inner.size):
            yield from _leaves(plain.inner, start)
    elif container_of(plain):
        yield offset, offset + plain.size
    elif plain.kind == "struct" and not all(member.bit_size for member in plain.members):
        for packed, run in groupby(plain.members, lambda member: member.bit_size > 0):
            members = list(run)
            if packed:
                yield offset + members[0].offset, offset + members[-1].offset + members[-1].size
            else:
                for member in members:
                    yield from _leaves(member.type, offset + member.offset)
    else:
        yield offset, offset + plain.size
