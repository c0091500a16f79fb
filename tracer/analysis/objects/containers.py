"""Where libstdc++'s `std::string` and `std::vector` keep their elements."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tracer.binary.dwarf.types import CONTAINERS, Member, Type

# By a class's name, the member that points to its elements, and the one that ends or counts them.
_MEMBERS = dict(
    zip(CONTAINERS, [("_M_p", "_M_string_length"), ("_M_start", "_M_finish")], strict=True)
)


class Container(NamedTuple):
    element: Type
    first: Member
    last: Member

    @property
    def is_string(self) -> bool:
        return self.last.type.plain.kind != "pointer"

    def elements(self, data: bytes) -> range | None:
        """Their addresses, from the container's own bytes; None if those make no sense."""
        start, end = (
            int.from_bytes(data[member.offset : member.offset + member.size], "little")
            for member in (self.first, self.last)
        )
        end += start * self.is_string
        is_sound = start <= end and not (end - start) % self.element.size and end - start < 1 << 48
        return range(start, end, self.element.size) if is_sound else None


@lru_cache(4096)
def container_of(type: Type) -> Container | None:
    plain = type.plain
    names = next((_MEMBERS[start] for start in _MEMBERS if plain.name.startswith(start)), None)
    members = {member.name: member for member in _flattened(plain, 0)} if names else {}
    first, last = map(members.get, names or ("", ""))
    if not first or not last or first.type.plain.kind != "pointer":
        return None
    element = first.type.plain.inner
    return Container(element, first, last) if element.size else None


def _flattened(type: Type, offset: int) -> Iterator[Member]:
    for member in type.plain.members:
        yield Member(member.name, member.type, offset + member.offset)
        yield from _flattened(member.type, offset + member.offset)
