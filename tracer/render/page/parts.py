"""Every value that each part of an object takes: of heap blocks, globals and large locals."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from tracer.analysis.addresses import CallStack, Description
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.objects.containers import container_of
from tracer.analysis.objects.model import Object
from tracer.analysis.objects.reach import written_bytes
from tracer.analysis.objects.table import Objects
from tracer.binary.dwarf.types import UnionChoice
from tracer.render.page.forms import Form, Forms
from tracer.render.page.packing import NONE, Columns, Pools, Table
from tracer.render.spelling import UNKNOWN, field_text
from tracer.render.values import Values
from tracer.trace.state import State

_MOST_SPELLED = 4096
"""Of what is written in one go, the page has so many bytes, unless they may hold pointers."""
_LONGEST_TEXT = 256
_FEWEST_ZEROS = 64
_COLUMNS = "object", "offset", "form", "step", "text", "target", "aim", "is_write"


@dataclass(eq=False, slots=True)
class Tracked:
    held: Object
    form: Form
    number: int
    readers: "set[Watcher]" = field(default_factory=set)
    """The strings and vectors that show its bytes."""


Watcher = tuple[Tracked, int, Form]


class _NotingValues(Values):
    """Notes what a text depends on, besides its own bytes."""

    def __init__(self, layouts: Layouts, state: State, objects: Objects) -> None:
        self._is_on_stack = False
        self.sources: list[Object] = []
        self.frames: list[int] = []
        self.may_change = False
        # Listing the frames takes time, and few values need them.
        nowhere = CallStack((), 0, 0)
        super().__init__(
            layouts,
            state,
            lambda: CallStack.of(state) if self._is_on_stack else nowhere,
            40,
            objects,
        )

    def describe(self, address: int, size: int = 1, unions: UnionChoice = "whole") -> Description:
        self._is_on_stack = self.addresses.is_on_a_stack(address)
        found = super().describe(address, size, unions)
        self.may_change |= self._is_on_stack or found.held is not None
        self.frames += [found.owner.frame.id] if found.owner else []
        return found

    def read(self, address: int, size: int) -> bytes | None:
        self.sources += filter(None, [self.recorded_at(address)])
        return super().read(address, size)


class Parts:
    """Is told what has changed, with `state` standing just after that."""

    def __init__(self, layouts: Layouts, state: State, objects: Objects, pools: Pools) -> None:
        self._state, self._texts, self._word = state, pools.texts, state.arch.word
        self.values = _NotingValues(layouts, state, objects)
        self.forms = Forms(self._word, pools, self._zero)
        self.tracked: dict[Object, Tracked] = {}
        self.watchers: dict[Object | int, set[Watcher]] = defaultdict(set)
        """The parts that point into an object, or into the frame with an id."""
        self.new_frames: list[int] = []
        """The frames that have gained their first watcher."""
        self._rows = array("q")
        self.add = self._rows.extend
        self._fills = Table("object", "step", "low", "high", "is_zero")

    def track(self, held: Object) -> Tracked:
        type = held.type_for(held.size)
        form = self.forms.of(type) if type else self.forms.untyped(held.size)
        self.tracked[held] = tracked = Tracked(held, form, len(self.tracked))
        return tracked

    def written(self, tracked: Tracked, low: int, high: int, is_write: bool = True) -> None:
        """`low` and `high` are offsets."""
        state, spelled = self._state, high
        if high - low >= _FEWEST_ZEROS:
            data = state.read(tracked.held.address + low, min(high - low, 1 << 24))
            is_zero = data.count(0) == len(data)
            if is_zero or not tracked.form.may_point:
                spelled = min(high, low + (1 if is_zero else _MOST_SPELLED))
                self._fills.add([tracked.number, state.step, low, high, is_zero])
        # A part at the end may be written only in part.
        leaves = [*tracked.form.leaves(low, spelled)]
        leaves += tracked.form.leaves(high - 1, high) if spelled < high else ()
        for offset, form in dict.fromkeys(leaves):
            self._spell(tracked, offset, form, is_write, low <= offset <= high - form.size)
        if tracked.readers:
            readers, tracked.readers = tracked.readers, set()
            self._respell(readers)

    def changed(self, target: Object | int) -> None:
        """An object is freed or reused, or a frame ends."""
        self._respell(self.watchers.pop(target, set()))

    def columns(self) -> dict[str, Columns]:
        rows = np.frombuffer(self._rows, np.int64).reshape(-1, len(_COLUMNS))
        order = np.lexsort([rows[:, 2], rows[:, 1], rows[:, 0]])
        parts = {name: rows[order, n] for n, name in enumerate(_COLUMNS)}
        return {"parts": parts, "fills": self._fills.columns("object"), **self.forms.columns()}

    def _respell(self, watchers: set[Watcher]) -> None:
        for tracked, offset, form in sorted(
            watchers, key=lambda w: (w[0].number, w[1], w[2].number)
        ):
            if self._state.step < tracked.held.freed:
                self._spell(tracked, offset, form, False)

    def _spell(
        self, tracked: Tracked, offset: int, form: Form, is_write: bool, is_whole: bool = True
    ) -> None:
        """`is_whole` says that the write covered the part."""
        state, values = self._state, self.values
        data = state.read(tracked.held.address + offset, min(form.size, _LONGEST_TEXT))
        number = int.from_bytes(data, "little")
        text, target, aim = form.texts.get(number) if is_whole else None, NONE, 0
        if text is None:
            values.sources, values.frames, values.may_change = [], [], False
            written = None
            if form.element or not is_whole:
                written = written_bytes(state, tracked.held, len(data), offset)
            text = self._texts[self._text(form, data, written)]
            container = form.type and container_of(form.type)
            elements = container.elements(data) if container else None
            address = elements.start if elements is not None else number
            pointed = values.recorded_at(address) if form.may_point else None
            if pointed in self.tracked and not (container and pointed is tracked.held):
                target, aim = self.tracked[pointed].number, address - pointed.address
                self.watchers[pointed].add((tracked, offset, form))
            self._watch((tracked, offset, form))
            if not (pointed or values.may_change or container or written):
                form.texts[number] = text
        self.add((tracked.number, offset, form.number, state.step, text, target, aim, is_write))

    def _watch(self, watcher: Watcher) -> None:
        for source in self.values.sources:
            if source in self.tracked:
                self.tracked[source].readers.add(watcher)
        for frame in self.values.frames:
            self.new_frames += [frame] * (frame not in self.watchers)
            self.watchers[frame].add(watcher)

    def _text(self, form: Form, data: bytes, written: bytes | None) -> str:
        if form.bits:
            return field_text(form.bits, data)
        if written and not written[0]:
            return "?"
        return self.values.text(form.type, data, written and written.replace(b"\0", UNKNOWN))

    def _zero(self, form: Form) -> str:
        return self._text(form, bytes(min(form.size, _LONGEST_TEXT)), None)
