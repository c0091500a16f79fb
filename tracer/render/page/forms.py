"""Types as the page opens them: into members and elements, down to the parts that have a value."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from tracer.analysis.literals import is_address
from tracer.analysis.objects.containers import container_of
from tracer.binary.dwarf.types import Member, Type
from tracer.render.page.packing import NONE, Columns, Pools, Table, exact

Leaf = tuple[int, "Form"]
"""A part that has a value, after its offset in the object."""

# How a member takes part in a list or a tree. web/memory.js has the same numbers.
_PLAIN, _ONWARD, _BACK = range(3)
_BACK_NAMES = re.compile(r"(?i)prev|parent|back$|last|^up$|owner")


class Field(NamedTuple):
    name: str
    offset: int
    form: "Form"
    link: int = _PLAIN


@dataclass(eq=False, slots=True)
class Form:
    size: int
    type: Type | None
    has_value: bool = False
    """It is a scalar, a string or a container. A string has elements too."""
    may_point: bool = False
    """It, or some part of it, may hold an address."""
    bits: Member | None = None
    element: "Form | None" = None
    members: list[Field] = field(default_factory=list)
    number: int = 0
    texts: dict[int, int] = field(default_factory=dict)
    """For a scalar, the texts of the values that depend on nothing else."""
    touched: dict[int, list[Leaf]] = field(default_factory=dict)
    """What `leaves` gave for a store, by its offset and size."""

    def leaves(self, low: int, high: int, base: int = 0) -> Iterator[Leaf]:
        """Those that overlap a range of offsets."""
        if self.has_value:
            yield base, self
        if self.element and (stride := self.element.size):
            first = base + max(low - base, 0) // stride * stride
            for start in range(first, min(high, base + self.size), stride):
                yield from self.element.leaves(low, high, start)
        for _, offset, member, _ in self.members:
            if base + offset < high and low < base + offset + member.size:
                yield from member.leaves(low, high, base + offset)


class Forms:
    """`zero` spells a part whose bytes are all 0."""

    def __init__(self, word: int, pools: Pools, zero: Callable[[Form], str]) -> None:
        self._word, self._texts, self._zero = word, pools.texts, zero
        self._forms = Table("size", "type", "zero", "element", "first", "end", "is_pointer")
        self._members = Table("name", "offset", "form", "link")
        self.of, self.untyped = cache(self._typed), cache(self._untyped)

    def columns(self) -> dict[str, Columns]:
        return {"forms": self._forms.columns(), "members": self._members.columns()}

    def _untyped(self, size: int) -> Form:
        """Words, or else the largest pieces that fill it."""
        unit = next(unit for unit in (self._word, 4, 1) if size % unit == 0)
        if size == unit:
            return self._added(Form(size, None, True, size == self._word))
        element = self.untyped(unit)
        return self._added(Form(size, None, False, element.may_point, element=element))

    def _typed(self, type: Type) -> Form:
        plain, form = type.plain, Form(type.size, type)
        if plain.kind == "array":
            form.element = element = self.of(plain.inner)
            form.has_value, form.may_point = plain.inner.plain.name == "char", element.may_point
        elif container_of(plain):
            form.has_value = form.may_point = True
        elif plain.aggregate:
            form.members = list(self._members_of(plain, 0))
            form.may_point = any(member.form.may_point for member in form.members)
        else:
            is_word = plain.size == self._word and plain.encoding == "unsigned"
            form.has_value, form.may_point = True, is_address(plain) or is_word
        return self._added(form)

    def _members_of(self, type: Type, base: int) -> Iterator[Field]:
        for member in type.plain.members:
            offset = base + member.offset
            if member.bit_size:
                form = Form(member.size, member.type, True, bits=member)
                yield Field(member.name, offset, self._added(form))
            elif member.name:
                yield Field(member.name, offset, self.of(member.type), _link(type, member))
            else:
                yield from self._members_of(member.type, offset)

    def _added(self, form: Form) -> Form:
        texts, first, form.number = self._texts, len(self._members), len(self._forms)
        for name, offset, member, link in form.members:
            self._members.add([texts[name], offset, member.number, link])
        zero = texts[self._zero(form)] if form.has_value else 0
        element = form.element.number if form.element else NONE
        is_pointer = bool(form.type and is_address(form.type))
        parts = element, first, len(self._members)
        self._forms.add([exact(form.size), texts[str(form.type or "")], zero, *parts, is_pointer])
        return form


def _link(holder: Type, member: Member) -> int:
    """It only decides where boxes are drawn, so a name is evidence enough."""
    plain = member.type.plain
    plain = plain.inner.plain if plain.kind == "array" else plain
    if plain.kind != "pointer":
        return _PLAIN
    if _BACK_NAMES.search(member.name):
        return _BACK
    return _ONWARD if plain.inner.plain is holder.plain else _PLAIN
