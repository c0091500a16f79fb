"""The bulk tables of an ELF file: symbols and dynamic relocations."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from tracer.arch import Arch
from tracer.binary.elf import ElfFile, Image, rows, string_at

NOTYPE, OBJECT, FUNC, FILE, IFUNC = 0, 1, 2, 4, 10
LOCAL, GLOBAL, WEAK = 0, 1, 2

# Per word size: a symbol's layout, and where its value, size, name, info, other and section are.
_SYMBOL = {4: ("<IIIBBH", (1, 2, 0, 3, 4, 5)), 8: ("<IBBHQQ", (4, 5, 0, 1, 2, 3))}
_RESERVED_SECTIONS = 0xFF00
# Mapping symbols (AAELF32 5.5.5, and the RISC-V psABI), and labels kept for linker relaxation.
_ASSEMBLERS_MARK = re.compile(rb"\$(?P<kind>[atd](?=[.\0])|x)|\.L|\0")
# Absolute, GLOB_DAT, JUMP_SLOT and RELATIVE have the same numbers in both ABIs.
_IMPORTS = (1, 6, 7)
_RELATIVE = 8
_IRELATIVE = {4: 42, 8: 37}


class Entry(NamedTuple):
    """One row of a symbol table."""

    address: int
    size: int
    name: str
    type: int
    binding: int
    hidden: bool
    section: int
    number: int


class SymbolTable:
    """.symtab or .dynsym. Rows are decoded only when they are asked for."""

    def __init__(self, image: ElfFile, name: str) -> None:
        section = image.section(name)
        linked = image.sections[section.link : section.link + 1] if section else ()
        self._strings = image.contents(linked[0]) if linked else b""
        layout, order = _SYMBOL[image.arch.word]
        self._rows: list[tuple[int, ...]] = list(
            map(itemgetter(*order), rows(layout, image.contents(section)))
        )
        self.mappings: dict[int, bool] = {}
        """Where firmware's code and data take turns, and whether what begins there is data."""
        if not image.arch.runs:
            loaded = {n for n, each in enumerate(image.sections) if each.is_loaded}
            self._rows = [self._plain(row, image.arch, loaded) for row in self._rows]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: int) -> Entry:
        address, size, name, info, other, section = self._rows[number]
        text = string_at(self._strings, name).partition("@")[0]
        return Entry(address, size, text, info & 15, info >> 4, other & 3 != 0, section, number)

    def at(self, address: int) -> list[Entry]:
        """The code and data symbols that are defined at exactly `address`."""
        return [self[number] for number in _equal(self._by_address, self._addresses, address)]

    def named(self, name: str) -> list[Entry]:
        """The definitions of `name`."""
        found, wanted = [], name.encode(errors="replace") + b"\0"
        offset = self._strings.find(wanted) if name else -1
        while offset >= 0:
            found += _equal(self._by_name, self._names, offset)
            offset = self._strings.find(wanted, offset + 1)
        return [self[number] for number in sorted(found)]

    def value(self, name: str) -> int | None:
        """That of a symbol of any kind, such as a number that a linker script defines."""
        wanted = name.encode(errors="replace") + b"\0"
        named = (row for row in self._rows if row[5] and self._strings.startswith(wanted, row[2]))
        return next((row[0] for row in named), None) if wanted in self._strings else None

    def addresses(self, *types: int) -> set[int]:
        """Where symbols of these types are defined."""
        return {
            row[0] for row in self._rows if row[3] & 15 in types and 0 < row[5] < _RESERVED_SECTIONS
        }

    def file_of(self, entry: Entry) -> Entry | None:
        """The file symbol that a local symbol is listed under."""
        position = bisect_left(self._files, entry.number)
        return self[self._files[position - 1]] if position and entry.binding == LOCAL else None

    def _plain(self, row: tuple[int, ...], arch: Arch, loaded: set[int]) -> tuple[int, ...]:
        """A function without its Thumb bit. The assembler's own marks become undefined symbols."""
        address, _, name, info, _, section = row
        if info & 15 == FUNC:
            return (arch.code_address(address), *row[1:])
        mark = None if info else _ASSEMBLERS_MARK.match(self._strings, name)
        if mark and mark["kind"] and section in loaded:
            self.mappings[address] = mark["kind"] == b"d" and self.mappings.get(address, True)
        return (*row[:5], 0) if mark else row

    @cached_property
    def _addresses(self) -> list[int]:
        return [row[0] for row in self._rows]

    @cached_property
    def _by_address(self) -> list[int]:
        defined = [
            number
            for number, row in enumerate(self._rows)
            if 0 < row[5] < _RESERVED_SECTIONS and row[3] & 15 in (NOTYPE, OBJECT, FUNC, IFUNC)
        ]
        return sorted(defined, key=self._addresses.__getitem__)

    @cached_property
    def _names(self) -> list[int]:
        return [row[2] for row in self._rows]

    @cached_property
    def _by_name(self) -> list[int]:
        return sorted(self._by_address, key=self._names.__getitem__)

    @cached_property
    def _files(self) -> list[int]:
        return [number for number, row in enumerate(self._rows) if row[3] & 15 == FILE]


def _equal(ordered: list[int], column: list[int], value: int) -> list[int]:
    """Those of the rows, which are ordered by `column`, that have `value` in it."""
    first = bisect_left(ordered, value, key=column.__getitem__)
    return ordered[first : bisect_right(ordered, value, first, key=column.__getitem__)]


class Relocation(NamedTuple):
    """A word that the loader fills with a symbol's address, or with an ifunc resolver's answer."""

    slot: int
    symbol: int
    resolver: int | None


def pointers_in(image: Image, name: str) -> list[int]:
    """The addresses in a section. lld leaves zeros there, and has them only in relocations."""
    section, word = image.section(name), image.word_format
    stored = [address for (address,) in rows(f"<{word}", image.contents(section))]
    if section is None or all(stored):
        return stored
    return [addend for slot, addend in relative_addends(image).items() if section.holds(slot)]


def relative_addends(image: Image) -> dict[int, int]:
    """The addresses that the loader stores, by their slots, where the slots do not hold them."""
    relocations = rows(f"<3{image.word_format}", image.contents(image.section(".rela.dyn")))
    return {slot: addend for slot, kind, addend in relocations if kind == _RELATIVE}


def import_relocations(image: Image) -> Iterator[Relocation]:
    """The relocations that may bind a function."""
    word = image.arch.word
    shift = 32 if word == 8 else 8
    for section in image.sections:
        if section.type not in ("SHT_REL", "SHT_RELA") or not section.is_loaded:
            continue
        fields = 3 if section.type == "SHT_RELA" else 2
        for row in rows(f"<{fields}{image.word_format}", image.contents(section)):
            kind = row[1] & 0xFF
            if kind == _IRELATIVE[word]:
                yield Relocation(row[0], 0, row[2] if fields == 3 else image.integer(row[0], word))
            elif kind in _IMPORTS:
                yield Relocation(row[0], row[1] >> shift, None)
