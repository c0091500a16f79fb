"""The rows of a frame, numbered so that it is quick to see whether they have changed."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from tracer.analysis.addresses import Addresses
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.rows import Row, frame_rows, rows_above
from tracer.render.names import label_text
from tracer.render.page.calls import Call
from tracer.render.page.packing import Pool, Table, exact

_MOST_REMEMBERED = 1 << 17


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    """Equal shapes are one object, and so are equal rows."""

    rows: dict[int, tuple[Row, int]]
    """By offset, highest first: each row, and its number in the table."""
    bottom: int
    extents: list[tuple[int, int, int]]
    """Each row's offset, and its `exact` start and end."""

    def offsets_unlike(self, other: "Shape") -> list[int]:
        offsets = self.rows | other.rows
        return [offset for offset in offsets if self.rows.get(offset) is not other.rows.get(offset)]


NO_SHAPE = Shape({}, 0, [])


class Shapes:
    def __init__(self, layouts: Layouts, addresses: Addresses, texts: Pool[str]) -> None:
        self.table = Table("size", "role", "label", "place", "from_sp")
        self._layouts, self._addresses, self._texts = layouts, addresses, texts
        self._rows: dict[Hashable, tuple[Row, int]] = {}
        self._shapes: dict[tuple[int, ...], Shape] = {}
        self._by_position: dict[Hashable, Shape] = {}
        self._by_identity: dict[int, tuple[tuple[Row, ...], Shape]] = {}
        self._number = lru_cache(1 << 14)(self._numbered)
        word = layouts.program.arch.word
        label = Label("return_address", None, None, None, -word)
        self._library = self._shape([Row(-word, word, "", label)])

    def innermost(self, call: Call, sp: int, pc: int) -> Shape:
        frame = call.frame
        if not frame.function.user:
            return self._of_library(call)
        key = self._fitted(call, sp, pc), frame.cfa - sp, pc
        if key not in self._by_position:
            self._remember(key, frame_rows(self._addresses.activation(frame, sp, pc)))
        return self._by_position[key]

    def waiting(self, call: Call, callee: Call) -> Shape:
        if not call.frame.function.user:
            return self._of_library(call)
        below = callee.frame
        sp, pc = below.caller_sp, below.caller_pc
        key = self._fitted(call, sp, pc), call.frame.cfa - sp, pc, below.cfa == sp, callee.fitted
        if key not in self._by_position:
            at = self._addresses.activation(call.frame, sp, pc)
            self._remember(key, rows_above(self._layouts, at, below))
        return self._by_position[key]

    def add_row(self, size: int, role: str, label: str, place: str, from_sp: bool = False) -> int:
        texts = self._texts
        self.table.add([exact(size), texts[role], texts[label], texts[place], from_sp])
        return len(self.table) - 1

    def number_of(self, row: Row) -> int:
        return self._numbered(row)[1]

    def _fitted(self, call: Call, sp: int, pc: int) -> Hashable:
        """Only a frame that allocates at run time is laid out anew as it goes."""
        if call.fitted and call.fitted.facts.model.block_starts:
            return self._addresses.activation(call.frame, sp, pc).fitted
        return call.fitted

    def _of_library(self, call: Call) -> Shape:
        """Only the word that the user's `call` wrote is known."""
        return self._library if call.parent else NO_SHAPE

    def _remember(self, key: Hashable, rows: tuple[Row, ...]) -> None:
        if len(self._by_position) > _MOST_REMEMBERED:
            self._by_position.clear()
            self._by_identity.clear()
        if id(rows) not in self._by_identity:
            self._by_identity[id(rows)] = rows, self._shape(rows)
        self._by_position[key] = self._by_identity[id(rows)][1]

    def _shape(self, rows: Iterable[Row]) -> Shape:
        numbered = list(map(self._number, rows))
        key = tuple(number for _, number in numbered)
        if key not in self._shapes:
            by_offset = {pair[0].offset: pair for pair in numbered}
            extents = [(r.offset, exact(r.offset), exact(r.offset + r.size)) for r, _ in numbered]
            self._shapes[key] = Shape(by_offset, min(by_offset, default=0), extents)
        return self._shapes[key]

    def _numbered(self, row: Row) -> tuple[Row, int]:
        """The browser counts places from the stack pointer, so that a push changes no other row."""
        label = row.label
        shown = row.size, label.role, label_text(label), "" if row.from_sp else row.place
        key = *shown, row.from_sp, row.offset, row.idle, label.type, label.start
        if key not in self._rows:
            self._rows[key] = row, self.add_row(*shown, row.from_sp)
        return self._rows[key]
