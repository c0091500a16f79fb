"""What the headers of DWARF's units say. Every run asks, so this does without pyelftools."""

from collections.abc import Iterator
from typing import NamedTuple

from tracer.binary.elf import ElfFile, rows

_DWARF64 = b"\xff" * 4
_DW_UT_SKELETON = 4


class Unit(NamedTuple):
    """One contribution to a section (DWARF 5, 7.4)."""

    version: int
    offset_size: int
    start: int
    body: int
    """Where the fields after the version begin."""
    end: int


def units_in(section: bytes) -> Iterator[Unit]:
    """Raises ValueError where the section does not divide into units of a known version."""
    start = 0
    while start < len(section):
        size = offset_size_at(section, start)
        after = start + (12 if size == 8 else 4)
        end = after + int.from_bytes(section[after - size : after], "little")
        version = int.from_bytes(section[after : after + 2], "little")
        # A linker may pad between units with zeros.
        if end > after:
            if end > len(section) or not 2 <= version <= 5:
                raise ValueError(f"no unit of DWARF 2 to 5 lies at offset {start:#x}")
            yield Unit(version, size, start, after + 2, end)
        start = end


def offset_size_at(section: bytes, start: int) -> int:
    return 8 if section.startswith(_DWARF64, start) else 4


def may_have_skeletons(file: ElfFile) -> bool:
    """Whether some units may only name the `.dwo` file that has their entries."""
    info = file.debug_section("info")
    return bool(file.debug_section("addr")) and any(
        unit.version < 5 or info[unit.body] == _DW_UT_SKELETON for unit in units_in(info)
    )


def address_ranges(file: ElfFile) -> Iterator[tuple[int, int, int]]:
    """The start, end and unit of each range in .debug_aranges (DWARF 5, 6.1.2)."""
    section, pair = file.debug_section("aranges"), 2 * file.arch.word
    for unit in units_in(section):
        after = unit.body + unit.offset_size
        offset = int.from_bytes(section[unit.body : after], "little")
        first = after + 2 + (unit.start - after - 2) % pair
        for start, size in rows(f"<2{file.word_format}", section[first : unit.end]):
            # The linker moves the code that it discards to address 0.
            if start and size:
                yield start, start + size, offset
