"""A comparison in columns, for a terminal."""

import textwrap
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

from tracer.render.diff.comparison import Comparison
from tracer.render.diff.overview import Line, Overview
from tracer.render.diff.tables import Row, closing_notes, tables
from tracer.render.terminal import Terminal, Tone
from tracer.text import abridged, clipped, printable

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
    for number, note in enumerate(closing_notes(comparison, advice)):
        yield from [""] * bool(shown or number)
        yield from _wrap(printable(note), width)


def overview_lines(overview: Overview, terminal: Terminal, whole: bool) -> Iterator[str]:
    width = max(terminal.width, _NARROWEST)
    yield from _wrap(printable(overview.headline()), width)
    halves = list(overview.halves(whole))
    head = Line("", "frame", "", "peak" if overview.peaks else "", "", "")
    lines = [head, *(line for half in halves for line in half.lines)]
    names, *widths, _ = (max(map(len, column)) for column in zip(*lines, strict=True))
    room = max(width - sum(each + _GAP for each in widths if each), _LONGEST_PREFIX)
    names = min(max(names, len("Shrank")), room)

    def aligned(line: Line) -> Iterator[str]:
        """A name that is too long for its column has a line to itself."""
        name = clipped(abridged(printable(line.name), width), width)
        if len(name) > names:
            yield name
        cells = (
            cell.rjust(each + _GAP) for cell, each in zip(line[1:-1], widths, strict=True) if each
        )
        yield (name * (len(name) <= names)).ljust(names) + "".join(cells).rstrip()

    for half in halves:
        yield ""
        yield from (
            terminal.paint(text, "bold") for text in aligned(head._replace(name=half.title))
        )
        for line in half.lines:
            yield from aligned(line)
            if why := printable(line.why.replace("`", "")):
                yield terminal.paint(clipped(f"  {abridged(why, width - 2)}", width), "dim")
        yield from [half.rest] * bool(half.rest)
    for note in overview.closing_notes():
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
