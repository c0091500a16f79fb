"""The heap blocks and the globals in a picture of the stack."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from tracer.analysis.objects.containers import container_of
from tracer.analysis.objects.model import Object, Standing
from tracer.analysis.objects.reach import written_bytes
from tracer.binary.dwarf.lines import Line
from tracer.binary.dwarf.types import Member, Type
from tracer.render.objects import object_name
from tracer.render.spelling import UNKNOWN, field_text
from tracer.render.values import Values
from tracer.trace.state import State

_MOST_BYTES, _LONGEST_VALUE = 1 << 16, 4000
_MOST_ROWS = 12


class ObjectRow(NamedTuple):
    address: int
    size: int
    label: str
    value: str
    unwritten: bool = False
    points_to: int | None = None


@dataclass(frozen=True, eq=False)
class ObjectPicture:
    """Its value is spelled when it is asked for, since a drawing shows few of them."""

    address: int
    size: int
    region: str
    name: str
    type: Type | None
    standing: Standing
    allocated_at: Line | None
    _held: Object
    _state: State
    _values: Values

    @classmethod
    def of(
        cls, held: Object, standing: Standing, line: Line | None, state: State, values: Values
    ) -> "ObjectPicture":
        what = held.size_at(state.step), held.region, object_name(held), held.type_at(state.step)
        return cls(held.address, *what, standing, line, held, state, values)

    @property
    def freed(self) -> bool:
        return self.standing == "freed"

    @property
    def value(self) -> str:
        """For a freed block, what it last held."""
        return self._text(self.type, 0, self.size, _LONGEST_VALUE)

    def rows(self) -> list[ObjectRow]:
        """Each member, and each element that is more than a number; the last row tells of more."""
        whole = Member("", self.type or Type("void"), 0)
        parts = list(islice(_parts(whole, self.size), _MOST_ROWS + 1))
        rows = list(map(self._row, parts[:_MOST_ROWS]))
        for rest in parts[_MOST_ROWS:]:
            size = self.size - rest.offset
            rows.append(
                ObjectRow(self.address + rest.offset, size, "⋮", f"{size:,} more bytes", True)
            )
        return rows

    def to_json(self) -> dict[str, Any]:
        keys = "address", "size", "region", "name", "value", "freed"
        file, line = self.allocated_at or (None, None)
        more = {"type": self.type and str(self.type), "lost": self.standing == "lost"}
        return {key: getattr(self, key) for key in keys} | more | {"file": file, "line": line}

    @cached_property
    def _written(self) -> bytes:
        return written_bytes(self._state, self._held, min(self.size, _MOST_BYTES))

    def _row(self, part: Member) -> ObjectRow:
        type, address = part.type if self.type else None, self.address + part.offset
        size = min(part.size or self.size, self.size - part.offset)
        unwritten = 1 not in self._written[part.offset : part.offset + size]
        data = self._state.read(address, min(size, 16))
        value = self._text(type, part.offset, size)
        value = field_text(part, data) if part.bit_size and not unwritten else value
        name = part.name.removeprefix(".") if self._held.number else self.name + part.name
        label = name if not type or name.startswith("[") else type.declare(name)
        is_word = size == self._state.arch.word and not unwritten
        target = int.from_bytes(data, "little") if is_word else None
        return ObjectRow(address, size, label, value, unwritten, target)

    def _text(self, type: Type | None, offset: int, size: int, limit: int | None = None) -> str:
        written = self._written[offset : offset + size].replace(b"\0", UNKNOWN)
        data = self._state.read(self.address + offset, len(written))
        return self._values.text(type, data, written, limit) if 1 in written else "?"


def _parts(part: Member, end: int) -> Iterator[Member]:
    """Each is named by its path, and has its offset in the object."""
    plain = part.type.plain
    element = plain.inner.plain
    if part.offset >= end:
        return
    if plain.kind == "array" and element.size and (element.aggregate or element.kind == "pointer"):
        for index, offset in enumerate(range(part.offset, part.offset + plain.size, element.size)):
            yield Member(f"{part.name}[{index}]", plain.inner, offset)
    elif plain.members and not container_of(plain):
        for m in plain.members:
            path = part.name + f".{m.name}" * bool(m.name)
            yield from _parts(
                Member(path, m.type, part.offset + m.offset, m.bit_offset, m.bit_size), end
            )
    else:
        yield part
