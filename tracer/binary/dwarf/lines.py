"""The line table of one compilation unit."""

import posixpath
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracer.binary.dwarf.entries import text_of, tolerating_damage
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


class LineTable:
    def __init__(self, program: Any) -> None:
        """`program` is a line program of pyelftools, or None."""
        self.rows: list[LineRow] = _rows(program) if program else []
        self.files = _files(program) if program else {}
        self._addresses = [row.address for row in self.rows]

    def at(self, address: int) -> Line | None:
        position = bisect_right(self._addresses, address)
        return self.rows[position - 1].line if position else None

    def between(self, start: int, end: int) -> list[LineRow]:
        first, last = (bisect_right(self._addresses, edge - 1) for edge in (start, end))
        return [row for row in self.rows[first:last] if row.line]


def file_names(image: Image) -> Iterator[tuple[str, str]]:
    """Each file that a line table names, after the directory in which its compiler ran."""
    with tolerating_damage():
        dwarf = open_dwarf(image)
        for unit in dwarf.iter_CUs():
            if program := dwarf.line_program_for_CU(unit):
                directory = text_of(unit.get_top_DIE(), "comp_dir")
                yield from ((directory, name) for name in _files(program).values())


def _rows(program: Any) -> list[LineRow]:
    states = [entry.state for entry in program.get_entries() if entry.state]
    files = _files(program)
    rows, sequence = [], list[LineRow]()
    for state in states:
        if not state.end_sequence:
            line = Line(files.get(state.file, "?"), state.line) if state.line else None
            sequence.append(LineRow(state.address, line, bool(state.is_stmt), state.prologue_end))
            continue
        # The linker moves the code that it discards to address 0.
        if sequence and sequence[0].address:
            rows += [(row.address, 1, row) for row in sequence if row.address < state.address]
            rows.append((state.address, 0, LineRow(state.address, None, False, False)))
        sequence = []
    return [row for _, _, row in sorted(rows, key=lambda keyed: keyed[:2])]


def _files(program: Any) -> dict[int, str]:
    """DWARF 5 counts files and directories from 0, and earlier versions from 1."""
    first = 0 if program["version"] >= 5 else 1
    directories = dict(enumerate(program["include_directory"], first)) | {0: b""}
    return {
        number: decode(posixpath.join(directories.get(entry.dir_index, b""), entry.name))
        for number, entry in enumerate(program["file_entry"], first)
    }
