"""Where a function is defined, read without its variables or the rows of a line table."""

import posixpath
from typing import Any, NamedTuple

from tracer.binary.dwarf.entries import (
    Die,
    name_of,
    origins,
    own,
    text_of,
)
from tracer.binary.dwarf.lines import files_of
from tracer.binary.dwarf.reader import Dwarf


class Place(NamedTuple):
    file: str
    line: int
    """0 if it is not stated."""
    directory: str
    """Where the compiler ran."""


class Places:
    def __init__(self, dwarf: Dwarf) -> None:
        self._dwarf = dwarf
        self._files: dict[Any, tuple[dict[int, str], str]] = {}

    def of(self, die: Die, offset: int) -> Place:
        """That of a function or an inlined call, in the unit at `offset`."""
        unit = self._dwarf.get_CU_at(offset)
        holder = next((each for each in origins(die) if "DW_AT_decl_file" in each.attributes), None)
        if holder is None:
            # An assembler describes a function by its name and extent alone.
            return Place(name_of(unit.get_top_DIE()), 0, self._files_of(unit)[1])
        # A split unit uses its skeleton's line table; `-flto` and `dwz` refer to other units.
        files, directory = self._files_of(holder.cu if holder.dwarfinfo is self._dwarf else unit)
        line = next(filter(None, (own(each, "decl_line") for each in origins(die))), 0)
        file = files.get(own(holder, "decl_file")) or name_of(unit.get_top_DIE())
        return Place(file, int(line), directory)

    def _files_of(self, unit: Any) -> tuple[dict[int, str], str]:
        if unit not in self._files:
            program = self._dwarf.line_program_for_CU(unit)
            directory = posixpath.normpath(text_of(unit.get_top_DIE(), "comp_dir"))
            self._files[unit] = files_of(program) if program else {}, directory
        return self._files[unit]
