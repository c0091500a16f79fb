"""A comparison as GitHub's Markdown tables, for a pull request or a notebook."""

import re
from collections.abc import Iterator

from tracer.render.diff.comparison import Comparison
from tracer.render.diff.tables import Row, closing_notes, tables
from tracer.text import printable

# Brackets start no link unless `(` follows, and `_` within a word is no emphasis.
_MARKUP = re.compile(r"[\\`*<>|&~$#]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])")
_QUOTED = re.compile("(`[^`]+`)")


def markdown_lines(comparison: Comparison, advice: str) -> Iterator[str]:
    for number, table in enumerate(tables(comparison)):
        yield from [""] * bool(number)
        yield _row(table.head)
        yield "|---|---|---|"
        yield from map(_row, table.rows)
    for note in closing_notes(comparison, advice):
        parts = enumerate(_QUOTED.split(note))
        yield ""
        yield "".join(printable(part) if number % 2 else _escaped(part) for number, part in parts)


def _row(row: Row) -> str:
    return f"| {' | '.join(map(_escaped, row))} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
