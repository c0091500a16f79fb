"""The words for heap blocks and globals, for their parts, and for pointers to them."""

import re
from dataclasses import replace
from functools import lru_cache

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.labels import label_in
from tracer.analysis.layout.model import Label
from tracer.analysis.objects.model import Object, array_of
from tracer.binary.dwarf.types import Type, UnionChoice


def object_name(held: Object) -> str:
    """`counter`, or a block's type and number: `node#2`."""
    return f"{_noun(held.declared)}#{held.number}" if held.number else held.name


@lru_cache(1024)
def _noun(type: Type | None) -> str:
    if type and type.kind in ("pointer", "array"):
        return "array"
    words = re.findall(r"\w+", type.name.partition("<")[0]) if type else []
    return words[-1].removeprefix("basic_") if words else "block"


def pointer_text(held: Object, address: int, target: Type, step: int) -> str:
    """`&table[2]`, `&origin.y`, `&node#2 (freed)`."""
    path = _path_to(held.type_at(step), address - held.address, target)
    return f"&{object_name(held)}{path}" + " (freed)" * (held.freed <= step)


@lru_cache(1 << 14)
def _path_to(type: Type | None, offset: int, target: Type) -> str:
    """The outermost part at an offset that a pointer to `target` can mean."""
    plain, size = type and type.plain, target.size
    if plain and plain.kind == "array" and (stride := plain.inner.size):
        is_whole = not offset and (not size or (target.kind == "array" and size == plain.size))
        index, rest = divmod(offset, stride)
        return "" if is_whole else f"[{index}]{_path_to(plain.inner, rest, target)}"
    if not offset and (not plain or not size or (target.aggregate and size >= plain.size)):
        return ""
    inside = (m for m in (plain.members if plain else ()) if 0 <= offset - m.offset < m.size)
    fitting = sorted((m for m in inside if not m.bit_size), key=lambda m: m.type.plain != target)
    if not fitting:
        return f"+{offset}" * bool(offset)
    member = fitting[0]
    return f".{member.name}" * bool(member.name) + _path_to(
        member.type, offset - member.offset, target
    )


@lru_cache(1 << 14)
def part_of(
    type: Type | None, offset: int, size: int, unions: UnionChoice = "whole", changed: int = 0
) -> Label:
    """What some bytes of an object are. The label's name is the path: `.next`, `[4..7]`."""
    if type is None or not 0 <= offset < type.size:
        return Label("local", f"+{offset}" * bool(offset), None, None, offset)
    whole = Claim(Rank.VARIABLE, 0, type.size, "local", "*", type)
    label = label_in(whole, offset, size, unions, changed)
    path, held = (label.name or "")[1:], label.type
    if held and held.plain.kind == "array" and size < held.size:
        element = held.plain.inner
        first, last = ((at - label.start) // element.size for at in (offset, offset + size - 1))
        start, some = label.start + first * element.size, array_of(element, last - first + 1)
        return replace(label, name=f"{path}[{first}..{last}]", type=some, start=start)
    return replace(label, name=path)
