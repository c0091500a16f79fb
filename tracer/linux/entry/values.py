"""Turns the arguments of `--entry` into bytes of their types, and bytes back into values."""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable
from mmap import PROT_READ, PROT_WRITE
from typing import NamedTuple

from tracer.binary.dwarf.types import Member, Type
from tracer.errors import UsageError
from tracer.linux.entry.call import Given
from tracer.linux.entry.returned import Value
from tracer.linux.mappings import Mappings
from tracer.machine.memory import PAGE, Memory
from tracer.text import clipped, counted, decode

_BYTE = Type("base", "unsigned char", 1, encoding="unsigned", character=True)
_LARGEST_BLOCK = 16 << 20
_LONGEST_STRING = 1 << 16
_DEEPEST, _MOST_POINTERS = 100, 100_000
_INTEGERS = "signed", "unsigned", "bool"


class Block(NamedTuple):
    """What a pointer among the arguments points to."""

    span: range
    element: Type
    form: str
    """`string`, `array`, or `one` for a lone struct or what a reference refers to."""
    argument: int


class Encoder:
    """A block ends where its page does, and the next page is shut, so an overrun faults."""

    def __init__(self, mappings: Mappings, function_at: Callable[[str], int]) -> None:
        self._mappings, self._function_at = mappings, function_at
        self.blocks: list[Block] = []
        self._argument = 0

    def argument(self, index: int, given: Given, type: Type) -> bytes:
        self._argument = index
        return self._bytes(given, type)

    def place(self, data: bytes) -> int:
        """The address of a copy."""
        size = len(data) + -len(data) % PAGE
        start = self._mappings.allocate(size + PAGE, PROT_READ | PROT_WRITE)
        self._mappings.protect(start + size, PAGE, 0)
        if data:
            self._mappings.memory.poke(start + size - len(data), data)
        return start + size - len(data)

    def _bytes(self, given: Given, type: Type) -> bytes:
        plain = type.plain
        if plain.by_reference or plain.name == "::*" or plain.size > _LARGEST_BLOCK:
            raise self._refusal(f"--entry cannot make a {type}", "Call it from a small function.")
        if plain.kind == "pointer":
            return self._pointer(given, type).to_bytes(plain.size, "little")
        if plain.kind == "array":
            return self._elements(given, plain.inner, plain.count or 0, type)
        if plain.aggregate:
            return self._record(given, type)
        if plain.encoding in _INTEGERS:
            data = self._integer(given, type, 8 * plain.size).to_bytes(plain.size, "little")
        elif not (format := _float_format(plain)):
            raise self._refusal(f"--entry cannot make a {type}", "Call it from a small function.")
        elif given.kind in ("integer", "float"):
            import numpy as np

            text = re.sub(r"(?<=[\d.])[fFlL]$", "", given.text)
            with np.errstate(over="ignore"):
                number = np.longdouble(text if given.kind == "float" else str(given.number))
                data = np.array(number, format).tobytes()[:10].ljust(plain.size, b"\0")
        else:
            raise self._misfit(given, type)
        return data[::-1] if plain.big_endian else data

    def _integer(self, given: Given, type: Type, bits: int) -> int:
        """Either reading of the bits will do, so that -1 and 0xff are both a byte."""
        number = dict(type.plain.enumerators).get(given.text, given.number)
        is_named = given.kind == "name" and given.text in dict(type.plain.enumerators)
        if given.kind not in ("integer", "character") and not is_named:
            raise self._misfit(given, type)
        if type.plain.encoding == "bool":
            return int(bool(number))
        if not -(1 << bits - 1) <= number < 1 << bits:
            raise self._refusal(
                f"{clipped(given.text, 30)} does not fit in {bits} bits",
                f"Its type is {type}. Without debug information, --prototype gives the types.",
            )
        return number % (1 << bits)

    def _pointer(self, given: Given, type: Type) -> int:
        element, is_reference = type.plain.inner, "&" in type.plain.name
        if given.kind == "integer" and not is_reference:
            return self._integer(given, type, 8 * type.plain.size)
        if element.plain.kind == "function":
            if given.kind != "name":
                raise self._misfit(given, type)
            return self._function_at(given.text)
        while element.plain.kind == "array" and not element.plain.size:
            # The length of a row is another argument's to tell, so the rows come as one list.
            element = element.plain.inner
        element = element if element.plain.size else _BYTE
        is_flat = given.items and given.items[0].kind != "list" and not given.room
        if is_reference or (is_flat and element.aggregate and element.plain.kind != "array"):
            data, form = self._bytes(given, element), "one"
        else:
            form = "array" if given.kind == "list" else "string"
            count = given.room or (len(given.items) if form == "array" else len(given.data) + 1)
            data = self._elements(given, element, count, type)
        start = self.place(data)
        self.blocks.append(Block(range(start, start + len(data)), element, form, self._argument))
        return start

    def _elements(self, given: Given, element: Type, count: int, whole: Type) -> bytes:
        is_text = given.kind in ("string", "character") and element.plain.size == 1
        if given.kind != "list" and not is_text:
            raise self._misfit(given, whole)
        size = count * element.plain.size
        if size > _LARGEST_BLOCK:
            raise self._refusal(f"it takes {size:,} bytes", f"The most is {_LARGEST_BLOCK:,}.")
        if len(given.data or given.items) > count:
            cause = f"{clipped(given.text, 30)} has more than {counted(count, 'element')}"
            raise self._refusal(cause, "Give fewer.")
        data = given.data or b"".join(self._bytes(item, element) for item in given.items)
        return data.ljust(size, b"\0")

    def _record(self, given: Given, type: Type) -> bytes:
        members, bits = _members(type), 0
        if given.kind != "list" or len(given.items) > len(members):
            raise self._misfit(given, type)
        for member, item in zip(members, given.items, strict=False):
            if member.bit_size:
                part = member.pack(self._integer(item, member.type, member.bit_size))
            else:
                part = self._bytes(item, member.type)
            bits |= int.from_bytes(part, "little") << 8 * member.offset
        return bits.to_bytes(type.plain.size, "little")

    def _misfit(self, given: Given, type: Type) -> UsageError:
        cause = f"{clipped(given.text, 30)} is not a value of type {type}"
        return self._refusal(cause, "An array or a struct goes in braces, a string in quotes.")

    def _refusal(self, cause: str, fix: str) -> UsageError:
        return UsageError(f"argument {self._argument + 1} of --entry: {cause}", fix)


class Decoder:
    """A pointer into a block reads as the rest of that block, and a `char *` as its string."""

    def __init__(self, memory: Memory, blocks: list[Block]) -> None:
        self._memory, self._blocks = memory, sorted(blocks, key=lambda each: each.span.start)
        self._open: list[Block] = []
        self._pointers = 0

    def value(self, data: bytes, type: Type) -> Value:
        plain = type.plain
        data = data[::-1] if plain.big_endian and not plain.aggregate else data
        number = int.from_bytes(data, "little", signed=plain.encoding == "signed")
        if plain.kind == "pointer":
            return self._pointee(number, plain.inner) if number else None
        if plain.kind == "array":
            is_text = plain.inner.plain.name == "char" and not plain.vector
            return _string(data) if is_text else self._elements(data, plain.inner)
        if plain.aggregate:
            named = enumerate(_members(plain))
            return {member.name or str(n): self._member(data, member) for n, member in named}
        if plain.encoding in _INTEGERS:
            return bool(number) if plain.encoding == "bool" else number
        if format := _float_format(plain):
            return _as_float(data, format)
        return f"{number:#x}"

    def _member(self, data: bytes, member: Member) -> Value:
        data = data[member.offset : member.offset + member.size]
        if not (bits := member.bit_size):
            return self.value(data, member.type)
        number = member.unpack(data)
        return number - (number >> bits - 1 << bits) * (member.type.plain.encoding == "signed")

    def _elements(self, data: bytes, element: Type) -> Value:
        size = element.plain.size or 1
        starts = range(0, len(data) - size + 1, size)
        return [self.value(data[start : start + size], element) for start in starts]

    def _pointee(self, address: int, element: Type) -> Value:
        position = bisect_right(self._blocks, address, key=lambda each: each.span.start)
        block = self._blocks[position - 1] if position else None
        if block is None or address > block.span.stop:
            size = self._memory.extent(address, _LONGEST_STRING, PROT_READ)
            data = self._memory.peek(address, size) if element.plain.name == "char" else b""
            return _string(data) if 0 in data else address
        size = block.span.stop - address
        is_inside = (address - block.span.start) % block.element.plain.size
        is_unmapped = self._memory.extent(address, size, PROT_READ) < size
        # The paths through a graph of structs can be too many to follow.
        self._pointers += 1
        is_far = len(self._open) > _DEEPEST or self._pointers > _MOST_POINTERS
        if is_inside or is_unmapped or is_far or block in self._open:
            return address
        data = self._memory.peek(address, size)
        if block.form == "string":
            return _string(data)
        self._open.append(block)
        read = self.value if block.form == "one" and size else self._elements
        value = read(data, block.element)
        self._open.pop()
        return value


def _as_float(data: bytes, format: str) -> float:
    """A `float` gives the shortest decimal that has its bits, so that 0.1f equals 0.1."""
    if format == "<f8":
        return float(struct.unpack("<d", data)[0])
    import numpy as np

    return float(str(np.frombuffer(data.ljust(16, b"\0"), format)[0]))


def _float_format(type: Type) -> str:
    """NumPy's name for it. Its longest float is the x87's."""
    if type.encoding != "float" or re.search("128|bf16", type.name):
        return ""
    return f"<f{type.size if type.size <= 8 else 16}"


def _members(type: Type) -> tuple[Member, ...]:
    """A union is given and shown by its first member, as in an initialiser."""
    members = tuple(m for m in type.plain.members if m.name or not m.bit_size)
    return members[:1] if type.plain.kind == "union" else members


def _string(data: bytes) -> str:
    return decode(data.partition(b"\0")[0])
