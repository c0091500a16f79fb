"""A comparison in columns, for a terminal."""

import textwrap
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

from tracer.render.diff.comparison import Comparison
from tracer.render.diff.tables import Row, closing_notes, tables
from tracer.render.terminal import Terminal, Tone
from tracer.text import printable

_GAP = 2
_NARROWEST = 48
_LONGEST_PREFIX = 14
# `[ebp-4]` and `-fno-inline` stay whole.
_wrap = partial(textwrap.wrap, break_on_hyphens=False)


def text_lines(comparison: Comparison, terminal: Terminal, advice: str) -> Iterator[str]:
    labelled = max(len(comparison.left.label), len(comparison.right.label)) <= _LONGEST_PREFIX
    shown = [
        [Row(*map(printable, table.head))]
        + [Row(f"  {printable(row.label)}", *map(printable, row[1:])) for row in table.rows]
        for table in tables(comparison, labelled)
    ]
    width = max(terminal.width, _NARROWEST)
    widths = _widths([row for rows in shown for row in rows], width)
    for number, (head, *rows) in enumerate(shown):
        yield from [""] * bool(number)
        yield from _lines(head, widths, terminal, "bold")
        for row in rows:
            yield from _lines(row, widths, terminal, "dim" if row.left == row.right else None)
    for note in closing_notes(comparison, advice):
        yield ""
        yield from _wrap(printable(note), width)


def _widths(rows: list[Row], width: int) -> list[int]:
    """As wide as each column needs; while that is too much, the widest gives way."""
    widths = [min(max(map(len, column)), width) for column in zip(*rows, strict=True)]
    while sum(widths) + 2 * _GAP > width:
        widths[widths.index(max(widths))] -= 1
    return widths


def _lines(row: Row, widths: list[int], terminal: Terminal, tone: Tone | None) -> Iterator[str]:
    indents = "    ", "  ", "  "
    columns = [
        [cell] if len(cell) <= width else _wrap(cell, width, subsequent_indent=indent)
        for cell, width, indent in zip(row, widths, indents, strict=True)
    ]
    for cells in zip_longest(*columns, fillvalue=""):
        line = "".join(cell.ljust(width + _GAP) for cell, width in zip(cells, widths, strict=True))
        yield terminal.paint(line.rstrip(), tone) if tone else line.rstrip()
