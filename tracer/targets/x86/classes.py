"""Sorts types into the classes that decide how they travel."""

from collections.abc import Iterator
from typing import Literal

from tracer.binary.dwarf.types import Type
from tracer.targets.placing import alignment, is_floating, scalars

Class = Literal["none", "integer", "sse", "sseup", "x87", "x87up", "memory"]

Holes = Literal["all", "unexplained", "none"]
"""Which gaps between members to take for unnamed bit-fields, which DWARF leaves out.

gcc passes those as integers, and clang ignores them. An `unexplained` gap is one that no alignment
calls for.
"""

_X87_NAMES = ("long double", "_Float64x", "__float80")


def is_x87(type: Type) -> bool:
    """Whether a type is the 80-bit float, or a complex of it. `__float128` is as large."""
    plain = type.plain
    part = plain.size // 2 if plain.encoding == "complex" else plain.size
    # clang calls every complex type `complex`.
    return part > 8 and (plain.name == "complex" or plain.name.endswith(_X87_NAMES))


def classify(type: Type, holes: Holes) -> list[Class]:
    """The class of each eightbyte (AMD64 ABI 3.2.3)."""
    if type.size > 16:
        return ["memory"]
    classes: list[Class] = ["none"] * ((type.size + 7) // 8)
    for offset, scalar, field_bytes in scalars(type):
        if not field_bytes and offset % alignment(scalar):
            return ["memory"]
        last = min((offset + (field_bytes or scalar.size) - 1) // 8, len(classes) - 1)
        for part, index in enumerate(range(offset // 8, last + 1)):
            classes[index] = _merge(classes[index], _class_of(scalar, part))
    for offset in _holes(type, holes) if holes != "none" else ():
        if classes[offset // 8] in ("sse", "none"):
            classes[offset // 8] = "integer"
    if "memory" in classes or (classes[1:] == ["x87up"] and classes[0] != "x87"):
        return ["memory"]
    if classes[1:] == ["sseup"] and classes[0] != "sse":
        classes[1] = "sse"
    return classes


def _holes(type: Type, holes: Holes, offset: int = 0) -> Iterator[int]:
    """The first and the last byte of each gap within a type."""
    plain, end = type.plain, 0
    if plain.kind != "struct" or not plain.members:
        return
    edges = [(m.offset, m.offset + m.size, alignment(m.type)) for m in plain.members]
    for start, stop, unit in (*edges, (plain.size, plain.size, alignment(plain))):
        unexplained = start >= end + unit and not plain.declared_alignment
        if start > end and (holes == "all" or unexplained):
            yield from (offset + end, offset + start - 1)
        end = max(end, stop)
    for member in plain.members:
        yield from _holes(member.type, holes, offset + member.offset)


def _class_of(scalar: Type, part: int) -> Class:
    if is_x87(scalar):
        return "x87up" if part else "x87"
    if scalar.vector and scalar.size < 8 and not is_floating(scalar.inner):
        return "integer"
    if scalar.vector or is_floating(scalar):
        return "sseup" if part and scalar.encoding != "complex" else "sse"
    return "integer"


def _merge(first: Class, second: Class) -> Class:
    both = {first, second} - {"none"}
    if len(both) == 1:
        return both.pop()
    if "memory" not in both and "integer" in both:
        return "integer"
    return "sse" if both <= {"sse", "sseup"} else "memory"
