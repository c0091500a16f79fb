"""The line table of one compilation unit."""

import posixpath
from bisect import bisect_right
from collections import defaultdict
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from tracer.binary.dwarf.entries import text_of, tolerating_damage
from tracer.binary.dwarf.line_program import sequences
from tracer.binary.dwarf.reader import open_dwarf
from tracer.binary.elf import Image
from tracer.text import decode


class Line(NamedTuple):
    file: str
    """As the compiler was given it: absolute, or relative to where it ran."""
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LineRow(NamedTuple):
    """The code from `address` up to the next row."""

    address: int
    line: Line | None
    """None where a run of code ends, or belongs to no line."""
    statement: bool
    prologue_end: bool
    column: int = 0
    """In bytes, from 1; 0 if the compiler gave none."""


class LineTable:
    def __init__(self, program: Any) -> None:
        """`program` is a line program of pyelftools, or None."""
        self.rows: list[LineRow] = _rows(program) if program else []
        self.files = files_of(program) if program else {}
        self._addresses = [row.address for row in self.rows]

    def at(self, address: int) -> LineRow | None:
        position = bisect_right(self._addresses, address)
        return self.rows[position - 1] if position else None

    def between(self, start: int, end: int) -> list[LineRow]:
        first, last = (bisect_right(self._addresses, edge - 1) for edge in (start, end))
        return [row for row in self.rows[first:last] if row.line]


class CompiledFile:
    """What the line tables say of one source file."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        """Where its compiler ran."""
        self.checksums: set[bytes] = set()
        """MD5, which clang records and gcc does not."""
        self.mentions: list[tuple[Any, int]] = []
        """Each line program that lists it, and its number there."""


class CompiledFiles(dict[str, CompiledFile]):
    """The files that an image's line tables name, by those names."""

    def __init__(self, image: Image) -> None:
        self._positions: dict[Any, dict[int, set[tuple[int, int]]]] = {}
        with tolerating_damage():
            dwarf = open_dwarf(image)
            for unit in dwarf.iter_CUs():
                if program := dwarf.line_program_for_CU(unit):
                    self._add(program, text_of(unit.get_top_DIE(), "comp_dir"))

    def positions(self, name: str) -> set[tuple[int, int]]:
        """The line and column of each piece of a file's code. Column 0 is unknown."""
        found = (self._positions_in(program)[number] for program, number in self[name].mentions)
        return set[tuple[int, int]]().union(*found)

    def _add(self, program: Any, directory: str) -> None:
        for number, name in files_of(program).items():
            file = self.setdefault(name, CompiledFile(directory))
            file.mentions.append((program, number))
            entry = program["file_names"][number] if program["version"] >= 5 else {}
            if any(checksum := bytes(entry.get("DW_LNCT_MD5", ()))):
                file.checksums.add(checksum)

    def _positions_in(self, program: Any) -> dict[int, set[tuple[int, int]]]:
        if program not in self._positions:
            found = self._positions[program] = defaultdict(set)
            with tolerating_damage():
                for states, _ in sequences(program):
                    for _, file, line, column, _, _ in states:
                        if line:
                            found[file].add((line, column))
        return self._positions[program]


def _rows(program: Any) -> list[LineRow]:
    files, rows = files_of(program), list[LineRow]()
    line_of = cache(lambda file, line: Line(files.get(file, "?"), line) if line else None)
    ends = []
    for states, end in sequences(program):
        # The linker moves the code that it discards to address 0.
        if states and states[0][0]:
            rows += [
                LineRow(address, line_of(file, line), statement, prologue_end, column)
                for address, file, line, column, statement, prologue_end in states
                if address < end
            ]
            ends.append(LineRow(end, None, False, False))
    # Where one run of code ends and another begins, the end comes first.
    return sorted(ends + rows, key=attrgetter("address"))


def files_of(program: Any) -> dict[int, str]:
    """DWARF 5 counts files and directories from 0, and earlier versions from 1."""
    first = 0 if program["version"] >= 5 else 1
    directories = dict(enumerate(program["include_directory"], first)) | {0: b""}
    return {
        number: decode(posixpath.join(directories.get(entry.dir_index, b""), entry.name))
        for number, entry in enumerate(program["file_entry"], first)
    }
