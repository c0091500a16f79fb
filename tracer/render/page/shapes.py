"""The rows of a frame, numbered so that it is quick to see whether they have changed."""

from collections.abc import Hashable, Iterable
from functools import lru_cache

from tracer.analysis.addresses import Addresses
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.rows import Row, frame_rows, rows_above
from tracer.render.names import label_text
from tracer.render.page._calls import NO_SHAPE, Call, Kind, Shape, Subject
from tracer.render.page._stores import Pool
from tracer.render.page.packing import Table, exact


class Shapes:
    """Keeps all that it makes, since compiled code knows each by its identity."""

    def __init__(self, layouts: Layouts, addresses: Addresses, texts: Pool) -> None:
        self.table = Table("size", "role", "label", "place", "from_sp", "name")
        self._layouts, self._addresses, self._texts = layouts, addresses, texts
        self._kinds: dict[Hashable, Kind] = {}
        self._rows: dict[Hashable, Subject] = {}
        self._shapes: dict[int, Shape] = {}
        self._last: tuple[Iterable[Row], Shape] = (), NO_SHAPE
        self.subject = lru_cache(1 << 15)(self._subject)
        word = layouts.program.arch.word
        label = Label("return_address", None, None, None, -word)
        self._library = self._shape([Row(-word, word, "", label)])
        self.free_slot = self._add_row(word, "free", "", "", False)

    def kind(self, index: int, cfa: int, name: str) -> Kind:
        program = self._layouts.program
        function = program.functions[index]
        fitted = self._layouts.fitted(index, cfa) if function.user else None
        if (key := (index, fitted, name)) not in self._kinds:
            name = name or program.short_name(function)
            is_thunk = not function.user and program.model(function).is_thunk
            self._kinds[key] = Kind(name, self._texts[name], fitted, is_thunk)
        return self._kinds[key]

    def innermost(self, call: Call, sp: int, pc: int) -> Shape:
        if not call.is_user:
            return self._of_library(call)
        return self._shape(frame_rows(self._addresses.activation(call.frame, sp, pc)))

    def waiting(self, call: Call, callee: Call) -> Shape:
        if not call.is_user:
            return self._of_library(call)
        below = callee.frame
        at = self._addresses.activation(call.frame, below.caller_sp, below.caller_pc)
        return self._shape(rows_above(self._layouts, at, below))

    def _of_library(self, call: Call) -> Shape:
        """Only the word that the user's `call` wrote is known."""
        return self._library if call.parent else NO_SHAPE

    def _shape(self, rows: Iterable[Row]) -> Shape:
        if rows is not self._last[0]:
            subjects = list(map(self.subject, rows))
            if (key := hash(tuple(subjects))) not in self._shapes:
                self._shapes[key] = Shape(subjects)
            self._last = rows, self._shapes[key]
        return self._last[1]

    def _subject(self, row: Row) -> Subject:
        """The browser counts places from the stack pointer, so that a push changes no other row."""
        label = row.label
        shown = row.size, label.role, label_text(label), "" if row.from_sp else row.place
        key = *shown, row.from_sp, row.offset, row.idle, label.type, label.start
        if key not in self._rows:
            is_named = label.variable and not row.idle
            number = self._add_row(*shown, row.from_sp, (is_named and label.name) or "")
            self._rows[key] = Subject(label, row.offset, row.size, row, number)
        return self._rows[key]

    def _add_row(
        self, size: int, role: str, label: str, place: str, from_sp: bool, name: str = ""
    ) -> int:
        texts = self._texts
        self.table.add([exact(size), texts[role], texts[label], texts[place], from_sp, texts[name]])
        return len(self.table) - 1
