"""C and C++ types: their spelling, and the member or element at an offset."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from tracer.binary.dwarf.locations import Location

TypeKind = Literal[
    "void", "base", "pointer", "array", "struct", "union", "enum", "typedef", "qualified",
    "function",
]  # fmt: skip
Encoding = Literal["", "signed", "unsigned", "bool", "float", "complex", "decimal"]

UnionChoice = Literal["first", "whole", "integer", "float"]
"""What to do where several members of a union fit an access: take the first, stop at the union, or
take the only one that a store of this kind can be to, and else stop."""

CONTAINERS = "basic_string<char,", "vector<"
"""How the names begin of the C++ classes that are shown by their contents."""

_WIDEST_UNIT = 8


@dataclass(frozen=True)
class Member:
    name: str
    """Empty for an anonymous struct or union, and for a base class."""
    type: "Type"
    offset: int
    bit_offset: int = 0
    """From the lowest bit of the byte at `offset`, or its highest if big-endian: 0 to 7."""
    bit_size: int = 0
    """0 unless it is a bit-field."""

    @property
    def size(self) -> int:
        return (self.bit_offset + self.bit_size + 7) // 8 if self.bit_size else self.type.size

    def unpack(self, data: bytes) -> int:
        """A bit-field's bits, from the bytes that begin at its offset."""
        number = int.from_bytes(data[: self.size], self._order)
        return (number >> self._bits_below) % (1 << self.bit_size)

    def pack(self, bits: int) -> bytes:
        return (bits << self._bits_below).to_bytes(self.size, self._order)

    @property
    def _order(self) -> Literal["big", "little"]:
        return "big" if self.type.plain.big_endian else "little"

    @property
    def _bits_below(self) -> int:
        above = self.bit_size + self.bit_offset
        return 8 * self.size - above if self.type.plain.big_endian else self.bit_offset


@dataclass(frozen=True)
class Bound:
    """A variable-length array has `bias` more elements than the integer at `locations`."""

    locations: tuple[Location, ...]
    size: int
    bias: int


@dataclass(frozen=True, eq=False)
class Type:
    """`str()` spells it as C does. Look at `plain` to see through typedefs and qualifiers."""

    kind: TypeKind
    name: str = ""
    """`int`, `struct point`, a typedef's name, a qualifier, or a pointer's `*`, `&` or `&&`."""
    size: int = 0
    """0 where it is not fixed."""
    target: "Type | None" = None
    """What is pointed to, held, renamed, qualified or returned."""
    encoding: Encoding = ""
    character: bool = False
    big_endian: bool = False
    """A scalar in a struct with gcc's `scalar_storage_order`."""
    count: int | None = None
    """An array's length; None if that is variable or unknown."""
    bound: Bound | None = None
    vector: bool = False
    enumerators: tuple[tuple[str, int], ...] = ()
    parameters: tuple["Type", ...] = ()
    variadic: bool = False
    prototyped: bool = True
    """Whether a function's type states its parameters, as `int f()` in C does not."""
    declared_alignment: int = 0
    by_reference: bool = False
    """A C++ class with a copy constructor or destructor, which is never passed in registers."""
    read_members: Callable[[], tuple[Member, ...]] = field(default=tuple, repr=False)

    @cached_property
    def members(self) -> tuple[Member, ...]:
        """Read on first use, since a struct may point to itself."""
        return self.read_members()

    @cached_property
    def plain(self) -> "Type":
        return self.inner.plain if self.kind in ("typedef", "qualified") else self

    @property
    def inner(self) -> "Type":
        return self.target or VOID

    @property
    def aggregate(self) -> bool:
        return self.plain.kind in ("array", "struct", "union")

    def __str__(self) -> str:
        return self.declare("")

    def declare(self, name: str) -> str:
        """The declaration of `name`: `int (*name)[3]`."""
        if self.kind == "pointer":
            wrap = self.inner.kind in ("array", "function") and not self.inner.vector
            return self.inner.declare(f"({self.name}{name})" if wrap else self.name + name)
        if self.kind == "array":
            length = "*" if self.bound else "" if self.count is None else self.count
            return self.inner.declare(f"{name}[{length}]")
        if self.kind == "function":
            listed = [*map(str, self.parameters), *["..."] * self.variadic]
            return self.inner.declare(f"{name}({', '.join(listed) or 'void'})")
        if self.kind == "qualified":
            if self.inner.kind == "pointer":
                return self.inner.declare(f"{self.name} {name}".rstrip())
            text = self.inner.declare(name)
            # gcc qualifies both an array and its elements.
            return text if self.name in text.split("*")[0].split() else f"{self.name} {text}"
        return f"{self.name} {name}" if name and name[0] != "[" else self.name + name


VOID = Type("void", "void")


class Part(NamedTuple):
    """A piece of an object."""

    path: str
    """What follows the object's name: `.y`, `[3]`, `.cells[1].x`; empty for the whole."""
    type: Type
    offset: int
    """Where the piece starts in the object."""
    fields: tuple[Member, ...] = ()
    """The bit-fields of `type`, a struct, that share the bytes asked about."""


def part_at(type: Type, offset: int, size: int = 1, unions: UnionChoice = "first") -> Part:
    """The smallest member or element that holds all of `size` bytes at `offset`."""
    plain, whole = type.plain, Part("", type, 0)
    if plain.kind == "array" and (stride := plain.inner.size):
        index, rest = divmod(offset, stride)
        if rest + size > stride:
            return whole
        return _within(f"[{index}]", index * stride, part_at(plain.inner, rest, size, unions))
    if not offset and size >= plain.size and plain.name.startswith(CONTAINERS):
        return whole
    touched = [m for m in plain.members if m.offset < offset + size and offset < _end(m)]
    holders = [
        _in_member(m, offset - m.offset, size, unions)
        for m in touched
        if not m.bit_size and m.offset <= offset and offset + size <= _end(m)
    ]
    # Of a union's members, the one that fits the access is the likeliest.
    fitting = [p for p in holders if (p.offset, p.type.size) == (offset, size)] or holders
    if len(fitting) > 1 and unions in ("integer", "float"):
        fitting = [p for p in fitting if (p.type.plain.encoding == "float") == (unions == "float")]
    if holders and (len(fitting) == 1 or unions == "first"):
        return min(fitting, key=lambda p: (p.type.size != size, p.offset != offset))
    if holders:
        return whole
    fields = tuple(m for m in touched if m.bit_size)
    # A store to bit-fields may take in their neighbours, but the whole is more than its bit-fields.
    is_whole = len(fields) < len(touched) and (size >= plain.size or size > _WIDEST_UNIT)
    return whole if is_whole else whole._replace(fields=fields)


def _in_member(member: Member, offset: int, size: int, unions: UnionChoice) -> Part:
    part = part_at(member.type, offset, size, unions)
    if not member.name and not part.path and part.type.plain.kind == "union":
        # An anonymous union has no name to stop at.
        part = part_at(member.type, offset, size)
    return _within(member.name and f".{member.name}", member.offset, part)


def _end(member: Member) -> int:
    return member.offset + member.size


def _within(path: str, offset: int, part: Part) -> Part:
    return part._replace(path=path + part.path, offset=offset + part.offset)
