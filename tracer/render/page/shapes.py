"""The rows of a frame, numbered so that it is quick to see whether they have changed."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from tracer.analysis.cells import Row, frame_rows, rows_above
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.layout.variables import dynamic_variables
from tracer.render.page.calls import Call
from tracer.render.page.packing import Pool, Table, exact

_MOST_REMEMBERED = 1 << 17


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    """Equal shapes are one object, and so are equal rows."""

    rows: dict[int, tuple[Row, int]]
    """By offset, highest first: each row, and its number in the table."""
    bottom: int
    extents: list[tuple[int, int, int, bool]]
    """Each row's offset, its `exact` start and end, and whether it is allocated at run time."""

    def offsets_unlike(self, other: "Shape") -> list[int]:
        offsets = self.rows | other.rows
        return [offset for offset in offsets if self.rows.get(offset) is not other.rows.get(offset)]


NO_SHAPE = Shape({}, 0, [])


class Shapes:
    def __init__(self, layouts: Layouts, texts: Pool[str]) -> None:
        self.table = Table("size", "role", "label", "place")
        self._layouts, self._texts = layouts, texts
        self._rows: dict[Hashable, tuple[Row, int]] = {}
        self._shapes: dict[tuple[int, ...], Shape] = {}
        self._by_position: dict[Hashable, Shape] = {}
        self._by_identity: dict[int, tuple[tuple[Row, ...], Shape]] = {}
        word = layouts.program.arch.word
        label = Label("return_address", None, None, None, None, -word)
        self._library = self._shape([Row(-word, word, "", label)])

    def innermost(self, call: Call, sp: int, pc: int) -> Shape:
        frame = call.frame
        if not frame.function.user:
            return self._of_library(call)
        key = call.fitted, frame.cfa - sp, pc
        if key not in self._by_position:
            self._remember(key, frame_rows(self._layouts, frame, sp, pc), call, pc)
        return self._by_position[key]

    def waiting(self, call: Call, callee: Call) -> Shape:
        if not call.frame.function.user:
            return self._of_library(call)
        below = callee.frame
        sizes = call.frame.cfa - below.caller_sp, below.cfa == below.caller_sp
        key = call.fitted, sizes, below.caller_pc, callee.fitted
        if key not in self._by_position:
            rows = rows_above(self._layouts, call.frame, below)
            self._remember(key, rows, call, below.caller_pc)
        return self._by_position[key]

    def add_row(self, size: int, role: str, label: str, place: str) -> int:
        self.table.add([exact(size), self._texts[role], self._texts[label], self._texts[place]])
        return len(self.table) - 1

    def number_of(self, row: Row) -> int:
        return self._numbered(row, ())[1]

    def _of_library(self, call: Call) -> Shape:
        """Only the word that the user's `call` wrote is known."""
        return self._library if call.parent else NO_SHAPE

    def _remember(self, key: Hashable, rows: tuple[Row, ...], call: Call, pc: int) -> None:
        if len(self._by_position) > _MOST_REMEMBERED:
            self._by_position.clear()
            self._by_identity.clear()
        if id(rows) not in self._by_identity:
            self._by_identity[id(rows)] = rows, self._shape(rows, _arrays_at(call, pc))
        self._by_position[key] = self._by_identity[id(rows)][1]

    def _shape(self, rows: Iterable[Row], arrays: Hashable = ()) -> Shape:
        numbered = [self._numbered(row, arrays) for row in rows]
        key = tuple(number for _, number in numbered)
        if key not in self._shapes:
            by_offset = {pair[0].offset: pair for pair in numbered}
            extents = [
                (
                    row.offset,
                    exact(row.offset),
                    exact(row.offset + row.size),
                    row.label.role == "dynamic",
                )
                for row, _ in by_offset.values()
            ]
            self._shapes[key] = Shape(by_offset, min(by_offset, default=0), extents)
        return self._shapes[key]

    def _numbered(self, row: Row, arrays: Hashable) -> tuple[Row, int]:
        label = row.label
        shown = row.size, label.role, label.description, row.place
        dynamic = label.role == "dynamic" and arrays
        key = *shown, row.offset, row.idle, label.type, label.start, dynamic
        if key not in self._rows:
            self._rows[key] = row, self.add_row(*shown)
        return self._rows[key]


def _arrays_at(call: Call, pc: int) -> Hashable:
    """Where the variable-length arrays are, which changes with no write."""
    assert call.fitted is not None
    facts = call.fitted.facts
    linked = pc - facts.bias
    return tuple(v.in_scope(linked) and v.pieces_at(linked) for v in dynamic_variables(facts))
