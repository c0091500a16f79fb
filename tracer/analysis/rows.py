"""The rows that one frame is drawn in at one moment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice

from tracer.analysis.addresses import Activation
from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.binary.dwarf.types import Type
from tracer.trace.state import OpenFrame

_MOST_PARTS = 8
"""An aggregate with more members or elements than this takes a single row."""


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
    """From its stack arguments down to any red zone. Like calls give the same object."""
    return _rows(at.fitted, at.floor - at.frame.cfa, at.sp - at.frame.cfa, at.pc)


def rows_above(layouts: Layouts, at: Activation, callee: OpenFrame) -> tuple[Row, ...]:
    """Those of a frame that waits for a call, less the arguments, which are the callee's rows."""
    if not callee.function.user or callee.cfa != at.sp:
        return frame_rows(at)
    sp = at.sp - at.frame.cfa
    low = sp + layouts.layout(callee.function, callee.cfa).slots[0].end
    return _rows(at.fitted, min(low, -at.fitted.layout.arch.word), sp, at.pc)


@lru_cache(4096)
def _rows(fitted: FittedLayout, low: int, sp: int, pc: int) -> tuple[Row, ...]:
    rows: list[Row] = []
    for start, end, claim in _uses(fitted, low, pc):
        out_of_scope = claim is not None and fitted.is_out_of_scope(claim, pc)
        away = claim and claim.rank == Rank.INTERMITTENT and not claim.holds(pc - fitted.facts.bias)
        base = sp if any(map(fitted.layout.counts_from_sp, (start, end - 1))) else None
        rows += _rows_of(fitted, claim, start, end, base, out_of_scope, bool(away))
    return tuple(reversed(rows))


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


def _uses(fitted: FittedLayout, low: int, pc: int) -> list[tuple[int, int, Claim | None]]:
    """The frame cut up by what each byte is for at `pc`, lowest first."""
    lowest = fitted.pieces[0][0]
    uses: list[tuple[int, int, Claim | None]] = [(low, lowest, None)] if low < lowest else []
    for start, end, holders in fitted.pieces:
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


def _leaves(type: Type, offset: int) -> Iterator[tuple[int, int]]:
    plain = type.plain
    if plain.kind == "array" and plain.inner.size and not plain.inner.plain.character:
        for start in range(offset, offset + plain.size, plain.inner.size):
            yield from _leaves(plain.inner, start)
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
