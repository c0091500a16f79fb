"""Bytes as the value of a C type."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from tracer.analysis.literals import integer_text, is_address, scalar_text
from tracer.analysis.objects.containers import Container, container_of
from tracer.analysis.objects.model import array_of
from tracer.binary.dwarf.types import VOID, Member, Type
from tracer.text import decode, printable

Pointer = Callable[[int, Type], str]
"""Spells an address, given the type that it points to."""
Read = Callable[[int, int], bytes | None]
"""Gives the bytes at an address, if they are known."""

_SMALL = 1 << 20
"""An untyped word nearer to zero than this is taken for a number."""
UNKNOWN = b"\2"
"""The flag of an unwritten byte whose contents the trace lacks, as in a new heap block."""
_REPEATS = 5
_TEXT = bytes(range(32, 127)) + b"\t\n\r"


def plain_pointer(address: int, _: Type = VOID) -> str:
    return f"{address:#x}" if address else "NULL"


def format_value(
    type: Type | None,
    data: bytes,
    pointer: Pointer | None = None,
    limit: int = 60,
    written: bytes | None = None,
    read: Read | None = None,
) -> str:
    """An aggregate is cut off near `limit` characters.

    `written` has a flag for each byte; members and elements with none set are shown as `?`.
    With `read`, a `std::string` or a `std::vector` is shown as its contents.
    """
    return _Speller(data, pointer or plain_pointer, written, read).value(type, 0, limit)


def word_text(data: bytes, pointer: Pointer = plain_pointer) -> str:
    """A word of no known type: a number if it is small, or else an address."""
    signed = int.from_bytes(data, "little", signed=len(data) > 1)
    return str(signed) if abs(signed) < _SMALL else pointer(int.from_bytes(data, "little"), VOID)


def quoted(data: bytes, limit: int = 60) -> str:
    """A C string, up to its first NUL."""
    text = decode(data.partition(b"\0")[0][: 4 * limit + 4].replace(b"\\", b"\\\\"))
    shown = printable(text[:limit]).replace('"', '\\"')
    return f'"{shown}"' + "…" * (len(text) > limit)


def is_text(data: bytes) -> bool:
    """Whether it is printable ASCII up to its first NUL, and not empty."""
    text = data.partition(b"\0")[0]
    return bool(text) and not text.translate(None, _TEXT)


def field_text(field: Member, data: bytes) -> str:
    """A bit-field, from the bytes that begin at its offset."""
    return integer_text(field.type.plain, field.unpack(data), field.bit_size)


class _Speller:
    def __init__(
        self, data: bytes, pointer: Pointer, written: bytes | None, read: Read | None
    ) -> None:
        self._data, self._pointer, self._written, self._read = data, pointer, written, read

    def value(self, type: Type | None, start: int, limit: int) -> str:
        if type is None:
            return self._untyped(limit)
        plain = type.plain
        if plain.kind == "array":
            return self._array(plain, start, limit)
        if plain.kind in ("struct", "union"):
            container = container_of(plain)
            contents = container and self._contents(container, start, limit)
            return contents or _braced(
                (self._member(m, start, limit) for m in plain.members), limit
            )
        data = self._data[start : start + plain.size]
        # A `long double` uses only ten of its bytes.
        used = min(plain.size, 10)
        if len(data) < used or not data or UNKNOWN in (self._written or b"")[start : start + used]:
            return "?"
        if is_address(plain):
            order: Literal["big", "little"] = "big" if plain.big_endian else "little"
            return self._pointer(int.from_bytes(data, order), plain.inner)
        return scalar_text(plain, data)

    def _contents(self, container: Container, start: int, limit: int) -> str:
        """Empty if they are not known."""
        first, last, element = container.first, container.last, container.element
        is_built = all(self._is_written(start + m.offset, m.size) for m in (first, last))
        elements = container.elements(self._data[start : start + last.offset + last.size])
        if not self._read or not is_built or elements is None:
            return ""
        if not elements:
            return '""' if container.is_string else "{}"
        data = self._read(elements.start, min(len(elements), 4 * limit + 4) * element.size)
        if data is None:
            return ""
        if container.is_string:
            return quoted(data, limit) + "…" * (0 in data[:limit])
        speller = _Speller(data, self._pointer, None, self._read if limit > 8 else None)
        # A vector may hold itself, so the room shrinks on the way down.
        return speller._elements_of(array_of(element, len(elements)), 0, limit - 2)

    def _part(self, type: Type, start: int, limit: int) -> str:
        return self.value(type, start, limit) if self._is_written(start, type.size) else "?"

    def _is_written(self, start: int, size: int) -> bool:
        return self._written is None or not size or 1 in self._written[start : start + size]

    def _member(self, member: Member, start: int, limit: int) -> str:
        start += member.offset
        if not member.bit_size:
            text = self._part(member.type, start, limit)
        elif self._is_written(start, member.size):
            text = field_text(member, self._data[start : start + member.size])
        else:
            text = "?"
        return f"{member.name}={text}" if member.name else text

    def _array(self, array: Type, start: int, limit: int) -> str:
        element, end = array.inner, min(start + array.size, len(self._data))
        data = self._data[start:end]
        if self._written:
            data = data[: len(data) - len(self._written[start:end].lstrip(b"\1"))]
        if element.plain.character and (is_text(data) or (data and not any(data) and end > start)):
            tail = data.partition(b"\0")[2]
            if element.plain.name == "char" or (data[0] and not any(tail)):
                return quoted(data, limit)
        return self._elements_of(array, start, limit)

    def _elements_of(self, array: Type, start: int, limit: int) -> str:
        element, end = array.inner, min(start + array.size, len(self._data))
        text = self._elements(element, range(start, end, element.size or 1), limit)
        unread = end < start + array.size and not text.endswith("…}")
        return f"{text[:-1]}, …}}" if unread else text

    def _elements(self, element: Type, starts: range, limit: int) -> str:
        def texts() -> Iterator[str]:
            rest = starts
            while rest:
                text, count = self._part(element, rest[0], limit), self._repeats(rest)
                yield from [f"{text} ×{count}"] if count >= _REPEATS else [text] * count
                rest = rest[count:]

        return _braced(texts(), limit)

    def _repeats(self, starts: range) -> int:
        """How many elements in a row are like the first. The page asks after every write."""
        at, size = starts.start, starts.step
        known = self._is_written(at, size)
        if known and self._data[at : at + size] != self._data[at + size : at + 2 * size]:
            return 1
        columns = [self._written or b"", self._data if known else b""]

        def differ(count: int) -> bool:
            return any(c[at : at + count * size] != c[at : at + size] * count for c in columns)

        return 1 if differ(2) else 1 + bisect_left(range(2, len(starts) + 1), True, key=differ)

    def _untyped(self, limit: int) -> str:
        data = self._data
        if len(data) not in (1, 2, 4, 8):
            if is_text(data[:4]) and is_text(data) and 0 not in data[:4]:
                return quoted(data, limit)
            size = 1 if len(data) % 4 else 4
            return self._elements(Type("base", size=size), range(0, len(data), size), limit)
        return word_text(data, self._pointer)


def _braced(texts: Iterable[str], limit: int) -> str:
    shown: list[str] = []
    for text in texts:
        limit -= len(text) + 2
        if limit < 0 and shown:
            shown.append("…")
            break
        shown.append(text)
    return "{" + ", ".join(shown) + "}"
