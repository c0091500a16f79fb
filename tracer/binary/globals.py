"""Tells the program's own global and static variables from the toolchain's."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from elftools.elf.constants import SH_FLAGS

from tracer.binary.elf import Section
from tracer.binary.symbols import Symbol, Symbols
from tracer.binary.tables import NOTYPE, OBJECT, SymbolTable

# Reserved names, tables that the compiler makes, and C++'s vtables, guards and std:: objects.
_GENERATED = re.compile(
    r"$|__|_[A-Y]|_Z(T|G|Z?N?K?S[tabsiod]|N9__gnu_)|[.$]|CSWTCH\.|DW\.ref\.|[AC]\.\d|_fp_hw$"
    r"|(completed|dtor_idx)\.\d+$|_?(edata|end|etext|data_start)$|.*__(func|(PRETTY_)?FUNCTION)__"
)
_LOADERS = (".got", ".dynamic", ".init_array", ".fini_array", ".eh_frame", ".note", ".tm_clone")


@lru_cache(maxsize=16)
def own_globals(symbols: Symbols) -> tuple[Symbol, ...]:
    """By link-time address, without overlaps. Thread-local variables are not among them."""
    found: list[Symbol] = []
    is_own = _Owner(symbols)
    for symbol in sorted(_data_symbols(symbols), key=lambda each: (each.start, -each.end)):
        if symbol.end > symbol.start >= (found[-1].end if found else 0) and is_own(symbol):
            found.append(symbol)
    return tuple(found)


def global_at(symbols: Symbols, address: int) -> Symbol | None:
    own = own_globals(symbols)
    position = bisect_right(own, address, key=lambda symbol: symbol.start)
    return own[position - 1] if position and address < own[position - 1].end else None


def _data_symbols(symbols: Symbols) -> Iterator[Symbol]:
    """A label in assembly has no size, and reaches up to the next symbol."""
    table = symbols.table
    addresses = sorted(table.addresses(OBJECT, NOTYPE))
    for address, following in pairwise([*addresses, 1 << 64]):
        for entry in table.at(address):
            section = symbols.image.sections[entry.section : entry.section + 1]
            if section and _holds_data(section[0], address) and not _GENERATED.match(entry.name):
                rest = min(following, section[0].address + section[0].size) - address
                size = min(entry.size or rest, section[0].address + section[0].size - address)
                yield Symbol(entry.name, address, address + size)


def _holds_data(section: Section, address: int) -> bool:
    kind = section.flags & (SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_EXECINSTR | SH_FLAGS.SHF_TLS)
    is_data = kind == SH_FLAGS.SHF_ALLOC and not section.name.startswith(_LOADERS)
    return is_data and section.holds(address)


class _Owner:
    """A library's variables lie in the program's file if that is static, or has copies of them."""

    def __init__(self, symbols: Symbols) -> None:
        image = symbols.image
        self._described: set[int] | None = None
        if image.static and symbols.find("__libc_start_main"):
            from tracer.binary.dwarf.info import DebugInfo

            self._described = DebugInfo(image).static_addresses()
        # A copy, such as that of `stdout`, has the version that its library gave it.
        exported, versions = SymbolTable(image, ".dynsym"), image.section(".gnu.version")
        numbers = image.contents(versions)[::2] if image.section(".interp") else b""
        count = min(len(exported), len(numbers))
        self._copies = {exported[n].address for n in range(count) if numbers[n] > 1}

    def __call__(self, symbol: Symbol) -> bool:
        is_described = self._described is None or symbol.start in self._described
        return is_described and symbol.start not in self._copies
