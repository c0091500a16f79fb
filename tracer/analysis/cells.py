"""One frame at one moment: the rows that it is drawn in, and what each of them holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, islice

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.labels import FittedFrame
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.layout.variables import dynamic_variables
from tracer.analysis.values import Values
from tracer.analysis.vla import locate_array
from tracer.binary.dwarf.types import Type
from tracer.trace.state import OpenFrame, State

_MOST_PARTS = 8
"""An aggregate with more members or elements than this takes a single row."""
_MOST_BYTES = 1 << 16
"""How much of a large object is looked at."""


@dataclass(frozen=True)
class Row:
    """Some bytes of a frame, at an offset from its CFA."""

    offset: int
    size: int
    place: str
    """As the disassembly spells it: `[ebp-4]`."""
    label: Label
    idle: bool = False
    """The optimiser keeps the variable here at other times, but not now."""


@dataclass(frozen=True)
class Cell:
    """A row's contents."""

    row: Row
    address: int
    value: str
    stale: bool
    """None of it has been written since the frame took these bytes."""
    left_by: str | None
    """The function that wrote the stale bytes, if any did."""
    points_to: int | None
    """Its value, if that is an address on a stack."""


def frame_rows(layouts: Layouts, frame: OpenFrame, sp: int, pc: int) -> tuple[Row, ...]:
    """From its stack arguments down to `sp` and any red zone. Like calls give the same object."""
    fitted = layouts.fitted_at(frame.function, frame.cfa, frame.cfa - sp, pc)
    layout, low = fitted.layout, sp - frame.cfa
    return _rows(fitted, low - (layout.red_zone if -low >= layout.size else 0), pc)


def rows_above(layouts: Layouts, frame: OpenFrame, callee: OpenFrame) -> tuple[Row, ...]:
    """Those of a frame that waits for a call, less the arguments, which are the callee's rows."""
    sp, pc = callee.caller_sp, callee.caller_pc
    if not callee.function.user or callee.cfa != sp:
        return frame_rows(layouts, frame, sp, pc)
    low = sp - frame.cfa + layouts.layout(callee.function, callee.cfa).slots[0].end
    fitted = layouts.fitted_at(frame.function, frame.cfa, frame.cfa - sp, pc)
    return _rows(fitted, min(low, -fitted.layout.arch.word), pc)


@lru_cache(4096)
def _rows(fitted: FittedFrame, low: int, pc: int) -> tuple[Row, ...]:
    layout = fitted.layout
    rows = []
    for start, end, claim in _uses(fitted, low, pc):
        idle = bool(
            claim and claim.rank == Rank.VISITOR and not claim.holds(pc - fitted.facts.bias)
        )
        for offset, length in _parts(claim, start, end) if not idle else [(start, end - start)]:
            label = fitted.label_of(claim, offset, length)
            rows.append(Row(offset, length, layout.place(offset), label, idle))
    return tuple(reversed(rows))


def _uses(fitted: FittedFrame, low: int, pc: int) -> list[tuple[int, int, Claim | None]]:
    """The frame cut up by what each byte is for at `pc`, lowest first."""
    uses: list[tuple[int, int, Claim | None]] = []
    slots = fitted.layout.slots
    if low < slots[-1].offset:
        uses.append((low, slots[-1].offset, None))
    for slot in reversed(slots):
        at = max(slot.offset, low)
        while at < slot.end:
            claim = fitted.claim_at(at, pc)
            end = min(claim.end, slot.end) if claim else slot.end
            start = uses.pop()[0] if uses and uses[-1][2] is claim else at
            uses.append((start, end, claim))
            at = end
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


class Cells:
    """Reads rows from a state that keeps writers."""

    def __init__(self, layouts: Layouts, state: State, values: Values, limit: int = 60) -> None:
        self._layouts, self._state, self._values, self._limit = layouts, state, values, limit

    def cell(self, row: Row, frame: OpenFrame, pc: int) -> Cell:
        """`pc` is where the frame is."""
        label, address = row.label, frame.cfa + row.offset
        if label.role == "dynamic" and (arrays := self._arrays(row, frame, pc)):
            value = ", ".join(f"{name}={cell.value}" for name, cell in arrays.items())
            first, *others = arrays.values()
            stale = all(cell.stale for cell in arrays.values())
            return replace(first, value=value, stale=stale) if others else first
        if label.fields:
            skipped = row.offset - label.start
            fields = tuple(replace(field, offset=field.offset - skipped) for field in label.fields)
            label = replace(label, start=row.offset, fields=fields)
        if row.idle or label.start != row.offset or any(f.offset < 0 for f in label.fields):
            label = replace(label, type=None, fields=())
        cell = self._read(row, frame, label, address, row.size)
        if cell.stale and label.role == "outgoing":
            # It is another call that passes an argument here.
            padding = Label("padding", None, None, label.slot, None, row.offset)
            return replace(cell, row=replace(row, label=padding))
        return cell

    def _arrays(self, row: Row, frame: OpenFrame, pc: int) -> dict[str, Cell]:
        """The variable-length arrays that share a row."""
        arrays = {}
        for array in dynamic_variables(self._layouts.fitted(frame.function).facts):
            if found := locate_array(self._layouts, self._state, frame, array, pc):
                start, type = found
                label = replace(row.label, type=type)
                arrays[array.name] = self._read(row, frame, label, start, type.size)
        return arrays

    def _read(self, row: Row, frame: OpenFrame, label: Label, start: int, size: int) -> Cell:
        state, size = self._state, min(size, _MOST_BYTES)
        data = state.read(start, size)
        # The caller writes the arguments before the frame opens.
        written = state.written_since(0 if row.offset >= 0 else frame.step, start, size)
        stale = 1 not in written and size > 0 and not _is_inherited(row)
        value = self._values.labelled(label, data, self._limit, written if 1 in written else None)
        number = int.from_bytes(data, "little") if size == state.arch.word and not stale else 0
        points_to = number if any(low <= number < high for low, high in state.stacks) else None
        left_by = self._writer(start, size) if stale else None
        return Cell(row, frame.cfa + row.offset, value, stale, left_by, points_to)

    def _writer(self, address: int, size: int) -> str | None:
        program, (_, function) = self._layouts.program, self._state.last_write(address, size)
        return None if function < 0 else program.short_name(program.functions[function])


def _is_inherited(row: Row) -> bool:
    """A tail call keeps its return address, and the kernel lays out a first frame's arguments."""
    return row.label.role in ("return_address", "argument")
