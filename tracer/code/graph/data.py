"""The words in a file's data: which of them are constant, and which functions they point to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from elftools.elf.constants import SH_FLAGS

from tracer.binary.elf import Section, rows
from tracer.binary.symbols import Symbols
from tracer.binary.tables import Entry, SymbolTable, import_relocations, relative_addends

LEAST_SURE_ADDRESS = 0x10000
"""A smaller number is as likely to be a size or an offset."""
_SET_BY_THE_LOADER = (".data.rel.ro", ".got", ".got.plt")
_LISTS = (".preinit_array", ".init_array", ".fini_array", ".ctors", ".dtors")
_NOT_VARIABLES = (".eh_frame", ".gcc_except_table", ".ARM.ex", ".got.plt", ".interp", *_LISTS)


class Data:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols, self._image = symbols, symbols.image
        self._word = self._image.arch.word
        self._sections = [
            section
            for section in self._image.sections
            if section.flags & SH_FLAGS.SHF_ALLOC
            # Uninitialised thread-local storage shares its addresses with what follows it.
            and not (section.flags & SH_FLAGS.SHF_TLS and section.type == "SHT_NOBITS")
        ]
        self.region = cache(self._region)

    def section_at(self, address: int) -> Section | None:
        return next((each for each in self._sections if each.holds(address)), None)

    def word_at(self, address: int) -> int:
        """As it is when the program starts, but for imports."""
        return self._addends.get(address) or self._image.integer(address, self._word)

    def is_constant(self, address: int) -> bool:
        section = self.section_at(address)
        if section is None or section.type == "SHT_NOBITS":
            return False
        if not section.flags & SH_FLAGS.SHF_WRITE or section.name in _LISTS:
            return True
        # glibc keeps variables there that it sets before it protects them.
        is_set = self.word_at(address) or address in self.imports or address in self.resolvers
        return section.name in _SET_BY_THE_LOADER and bool(is_set) and not self._is_loader

    def listed(self, names: Sequence[str]) -> list[int]:
        """The words of some sections, such as those that list the constructors."""
        lists = (each for each in self._sections if each.name in names)
        slots = (range(each.address, each.address + each.size, self._word) for each in lists)
        return [self.word_at(slot) for each in slots for slot in each[: len(self._image.data)]]

    @cached_property
    def dynamic_symbols(self) -> SymbolTable:
        return SymbolTable(self._image, ".dynsym")

    @cached_property
    def imports(self) -> dict[int, Entry]:
        """The words that the loader fills with a symbol's address."""
        table = self.dynamic_symbols
        relocations = import_relocations(self._image)
        return {r.slot: table[r.symbol] for r in relocations if 0 < r.symbol < len(table)}

    @cached_property
    def resolvers(self) -> dict[int, int]:
        """The words that are filled with what an ifunc's resolver returns."""
        relocations = import_relocations(self._image)
        return {each.slot: each.resolver for each in relocations if each.resolver is not None}

    @cached_property
    def pointers(self) -> dict[int, list[int]]:
        """The addresses that variables and constants hold, each with the words that hold it."""
        found = defaultdict(list)
        loaded = [range(each.address, each.address + each.size) for each in self._sections]
        for slot, value in self._words():
            if value and any(value in each for each in loaded):
                found[value].append(slot)
        return dict(found)

    def _words(self) -> Iterator[tuple[int, int]]:
        image = self._image
        low = min((each.address for each in self._sections), default=0)
        high = max((each.address + each.size for each in self._sections), default=0)
        for section in filter(self._may_hold_pointers, self._sections):
            contents = image.contents(section)
            # A packed struct may have a pointer at any byte.
            is_sure = image.arch.runs or section.address >= LEAST_SURE_ADDRESS
            for skip in range(self._word) if is_sure else [-section.address % self._word]:
                words = rows(f"<{image.word_format}", contents[skip:])
                for position, (value,) in enumerate(words):
                    if low <= value < high:
                        yield section.address + skip + position * self._word, value
        for slot, value in self._addends.items():
            if (holder := self.section_at(slot)) and self._may_hold_pointers(holder):
                yield slot, value

    def _may_hold_pointers(self, section: Section) -> bool:
        if section.type != "SHT_PROGBITS" or section.name.startswith(_NOT_VARIABLES):
            return False
        if self._image.relocatable:
            return bool(section.flags & SH_FLAGS.SHF_WRITE)
        # Linker scripts for firmware put constants among the code.
        return not section.executable or not self._image.arch.runs

    def _region(self, address: int) -> int | None:
        """The start of the variable at an address, or of its section. Code stands for itself."""
        if variable := self._symbols.object_at(address):
            return variable.start
        section = self.section_at(address)
        if section is None or section.type not in ("SHT_PROGBITS", "SHT_NOBITS"):
            return None
        if not section.executable:
            return section.address
        code = self._image.arch.code_address(address)
        function = self._symbols.locate(code)
        is_entry = function is not None and function.start == code
        if is_entry or self._symbols.in_plt(code) or address >= LEAST_SURE_ADDRESS:
            return address
        return address if self._image.relocatable else section.address

    @cached_property
    def _addends(self) -> dict[int, int]:
        return relative_addends(self._image)

    @cached_property
    def _is_loader(self) -> bool:
        return self._symbols.exports("_rtld_global") is not None
