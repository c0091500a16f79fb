"""The words for a write outside the stack."""

import re
from functools import cache, lru_cache, partial
from typing import NamedTuple

from tracer.analysis.addresses import stored_kind
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.objects.model import Object
from tracer.analysis.objects.variables import PointerVariables
from tracer.binary.dwarf.types import Type, part_at
from tracer.render.objects import object_name, part_of
from tracer.render.values import Values
from tracer.trace.state import OpenFrame, State


class StoreWords(NamedTuple):
    target: str
    """`n->next`, or `node#2.next` where no variable of the line points there."""
    value: str
    reason: str


class Stores:
    """Tells of what has just been written."""

    def __init__(self, layouts: Layouts, values: Values, state: State) -> None:
        self._program, self._variables = layouts.program, PointerVariables(layouts)
        self._values, self._state = values, state
        self._words = cache(self._words_of_line)
        self._stored_kind = cache(partial(stored_kind, layouts.program))

    def by_instruction(
        self, frame: OpenFrame, held: Object, address: int, size: int, old: int
    ) -> StoreWords:
        state, offset = self._state, address - held.address
        type, unions = held.type_at(state.step), self._stored_kind(state.pc)
        label = part_of(type, offset, size, unions)
        if len(label.fields) > 1 and size <= 8:
            changed = int.from_bytes(state.read(address, size), "little") ^ old
            label = part_of(type, offset, size, unions, changed)
        is_exact = label.start == offset and label.type and label.type.size == size
        target = self._through_pointer(frame, held, address, size) if is_exact else ""
        return self._told(held, label, size, target)

    def to_part(self, held: Object, address: int, size: int) -> StoreWords:
        label = part_of(held.type_at(self._state.step), address - held.address, size)
        return self._told(held, label, size, "")

    def _told(self, held: Object, label: Label, size: int, target: str) -> StoreWords:
        step, name = self._state.step, f"{object_name(held)}{label.name}"
        where = "on the heap" if held.number else "a global"
        if held.freed <= step:
            where = "which has been freed"
        elif label.start + size > held.size_at(step) and held.number:
            where = "past the end of its block"
        value = self._values.of_object(held, label, size)
        return StoreWords(target or name, value, f"{name}, {where}")

    def _through_pointer(self, frame: OpenFrame, held: Object, address: int, size: int) -> str:
        """`n->next`, `*p` or `v[3].x`, by a variable that the source line names; or else empty."""
        words, best = self._words(self._state.pc), ""
        for variable, value in self._variables.values(self._state, frame) if words else ():
            stride = variable.type.plain.inner.size
            if variable.name in words and held.address <= value <= address and stride:
                index, offset = divmod(address - value, stride)
                if offset + size <= stride and not (best and index):
                    best = _expression(variable.name, variable.type, index, offset, size)
                    if not index:
                        break
        return best

    def _words_of_line(self, pc: int) -> frozenset[str]:
        line = self._program.line_at(pc)
        texts = self._program.source_lines(line.file)[line.line - 1 : line.line] if line else []
        return frozenset(["this", *re.findall(r"\w+", texts[0])] if texts else ())


@lru_cache(1 << 14)
def _expression(name: str, pointer: Type, index: int, offset: int, size: int) -> str:
    part = part_at(pointer.plain.inner, offset, size, "whole")
    if part.fields or part.type.size != size:
        return ""
    if index or pointer.plain.name != "*":
        return name + f"[{index}]" * bool(index) + part.path
    if part.path.startswith("."):
        return f"{name}->{part.path[1:]}"
    return f"(*{name}){part.path}" if part.path else f"*{name}"
