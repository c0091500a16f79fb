"""Finds the bytes that a secret's name stands for, as a function is entered."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from mmap import PROT_WRITE
from typing import NamedTuple

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.why.subjects import PATH, descend
from tracer.binary.dwarf.types import VOID, Type
from tracer.binary.globals import own_globals
from tracer.binary.names import demangle
from tracer.errors import TracerError, UsageError
from tracer.record.probe import Cell, Paused
from tracer.record.recording import Function
from tracer.targets.conventions import Argument, Prototype
from tracer.text import parse_size
from tracer.trace.program import Program

_NAME = rf"[^\W\d]\w*{PATH}"
_SECRET = re.compile(rf"(?P<name>{_NAME})(?::(?:(?P<bytes>\d\w*)|(?P<length>{_NAME})))?")
_POSITION = re.compile(r"arg([1-9][0-9]?)")
_LARGEST = 1 << 20


@dataclass(frozen=True)
class Secret:
    name: str
    """A parameter or a global, with any path such as `->key`."""
    size: int | str | None = None
    """A number of bytes, or the name of what holds it."""

    @classmethod
    def parse(cls, text: str) -> "Secret":
        match = _SECRET.fullmatch(text)
        size = match and match["bytes"] and parse_size(match["bytes"])
        if not match or (match["bytes"] and not size):
            # The text is not quoted, in case it is the secret's value.
            raise UsageError(
                "cannot read --secret",
                "Give a parameter or a global, and any size: key, key:32, key:length, ctx->key.",
            )
        return cls(match["name"], size or match["length"])


class _Value(NamedTuple):
    cells: dict[int, Cell]
    """By the first byte of the value that each holds."""
    type: Type | None
    size: int

    @classmethod
    def at(cls, address: int, type: Type | None, size: int) -> "_Value":
        return cls({0: Cell("", address, size)}, type, size)

    def part(self, offset: int, type: Type | None, size: int) -> "_Value":
        cells = {}
        for first, cell in self.cells.items():
            low, high = max(first, offset), min(first + cell.size, offset + size)
            if low < high:
                cells[low - offset] = Cell(cell.register, cell.start + low - first, high - low)
        return _Value(cells, type, size)


class Locator:
    """Finds a secret in the calls of one function."""

    def __init__(self, secret: Secret, program: Program, function: Function) -> None:
        self._secret, self._program, self._function = secret, program, function
        self._root = cache(self._find_root)
        self.is_constant = False
        """Whether it is a read-only global, whose value the compiler may have used directly."""

    def cells(self, guest: Paused) -> list[Cell]:
        """None of them in a call that is given a null pointer or a length of 0."""
        name, size = self._secret.name, self._secret.size
        if isinstance(size, str):
            length = self._value(guest, size)
            if length and length.type and length.type.plain.encoding not in ("signed", "unsigned"):
                raise UsageError(f"{size} is no integer", "Give the secret's size in bytes.")
            size = self._number(guest, length) if length else 0
        value = self._value(guest, name)
        if value is None or size == 0:
            return []
        if value.type and value.type.plain.kind == "pointer":
            target = value.type.plain.inner
            # A pointer to a scalar most often stands for an array of them.
            is_whole = target.size and (target.aggregate or value.type.plain.name != "*")
            if not size and not is_whole:
                raise UsageError(
                    f"{name} is a `{value.type}`, which does not tell the secret's size",
                    f"Give it in bytes or by a parameter: --secret {name}:32 or {name}:length.",
                )
            if not (address := self._number(guest, value)):
                return []
            value = _Value.at(address, target, size or target.size)
        elif size and size > value.size:
            raise UsageError(f"{name} has only {value.size:,} bytes", "Give a smaller size.")
        if not size and value.type and _holds_pointer(value.type):
            raise UsageError(
                f"{name} is a `{value.type}` with a pointer in it, which tracer cannot change",
                "Name the member that is secret, as in ctx->key, or give a size.",
            )
        if not 0 < (size := size or value.size) <= _LARGEST:
            raise UsageError(f"{name} must have from 1 to {_LARGEST:,} bytes", "Give its size.")
        return list(value.part(0, None, size).cells.values())

    def read(self, guest: Paused, cell: Cell) -> bytes:
        if (data := guest.read(cell)) is None:
            raise TracerError(
                f"{self._secret.name} cannot be read as {self._function.name} is entered",
                "Check its size, and that it is set before the call.",
            )
        return data

    def _number(self, guest: Paused, value: _Value) -> int:
        parts = ((first, self.read(guest, cell)) for first, cell in value.cells.items())
        return sum(int.from_bytes(data, "little") << 8 * first for first, data in parts)

    def _value(self, guest: Paused, text: str) -> _Value | None:
        """None if the path leads through a null pointer."""
        name = re.split(r"\W", text)[0]
        root, path = self._root(name), text[len(name) :]
        value = self._passed(guest, root) if isinstance(root, Argument) else root
        if isinstance(root, _Value) and text == self._secret.name:
            is_pointer = root.type and _holds_pointer(root.type)
            writable = guest.memory.allows(root.cells[0].start, 1, PROT_WRITE)
            self.is_constant = not writable and not is_pointer
        while path:
            whole = Claim(Rank.VARIABLE, 0, value.size, "local", name, value.type)
            member, path = descend(whole, path)
            value, name = value.part(member.offset, member.type, member.size), member.name or ""
            if path:
                if not (address := self._number(guest, value)):
                    return None
                target = (member.type or VOID).plain.inner
                value = _Value.at(address, Type("array", target=target), 1 << 62)
                path = f"[0].{path[2:]}" if path.startswith("->") else path
        return value

    def _passed(self, guest: Paused, argument: Argument) -> _Value:
        cfa = guest.cpu.sp + self._program.arch.word
        cells = {
            place.start: Cell(
                place.register, 0 if place.register else cfa + place.offset, place.size
            )
            for place in argument.places
        }
        size = argument.type.size if argument.type else sum(cell.size for cell in cells.values())
        value = _Value(cells, argument.type, size)
        if argument.indirect:
            return _Value.at(self._number(guest, value), argument.type, size)
        return value.part(0, argument.type, size)

    def _find_root(self, name: str) -> Argument | _Value:
        function, program = self._function, self._program
        described = program.subprogram(function)
        arguments = program.model(function).signature.arguments if described else ()
        arguments = arguments if described and described.parameters else ()
        found = next((each for each in arguments if each.name == name), None)
        if not found and (position := _POSITION.fullmatch(name)):
            listed = arguments or self._words(int(position[1]), name == self._secret.size)
            found = next(iter(listed[int(position[1]) - 1 :]), None)
        if found and not found.places:
            raise TracerError(
                f"the optimiser has changed {function.name}, so that {name} is not passed to it",
                "Give --after a function that is not static, or mark this one `noipa`.",
            )
        if found:
            return found
        if described and any(v.name == name and not v.inlined for v in described.variables):
            raise UsageError(
                f"{name} is a local of {function.name}, so it has no value on entry",
                "Name the parameter or global that it comes from, or a function that takes it.",
            )
        variables = list(self._globals(name))
        if len(variables) == 1:
            return variables[0]
        if variables:
            raise UsageError(f"several globals are called {name}", "Name a parameter instead.")
        raise TracerError(
            f"{name} is neither a parameter of {function.name} nor a global",
            f"Its parameters are {', '.join(each.name for each in arguments)}."
            if arguments
            else "Build it with -g, or name a pointer by its position, as in arg2:32.",
        )

    def _words(self, count: int, is_length: bool) -> tuple[Argument, ...]:
        """The first arguments of a function that has no declared ones, if each is one word."""
        word = self._program.arch.word
        number = Type("base", "size_t", word, encoding="unsigned")
        words = (Argument("", number if is_length else Type("pointer", "*", word)),) * count
        return self._program.target.conventions()[0].apply(Prototype(VOID, words)).arguments

    def _globals(self, name: str) -> Iterator[_Value]:
        for module in self._program.modules:
            symbols, info = self._program.symbols(module), self._program.debug_info(module)
            for symbol in own_globals(symbols) if symbols else ():
                # gcc calls a function's static `key.0`, and clang calls it `seal.key`.
                if name in re.split(r"\.|::", demangle(symbol.name))[-2:]:
                    declared = info.static_variable(symbol.start) if info else None
                    if not declared or declared[0].rpartition("::")[2] == name:
                        type, size = declared[1] if declared else None, symbol.end - symbol.start
                        yield _Value.at(symbol.start + module.bias, type, size)


def _holds_pointer(type: Type) -> bool:
    plain = type.plain
    if plain.kind == "array":
        return _holds_pointer(plain.inner)
    return plain.kind == "pointer" or any(_holds_pointer(each.type) for each in plain.members)
