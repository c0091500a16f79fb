"""A comparison as GitHub's Markdown tables, for a pull request or a notebook."""

import re
from collections.abc import Iterator, Sequence

from tracer.render.diff.comparison import Comparison
from tracer.render.diff.overview import Overview
from tracer.render.diff.tables import closing_notes, tables
from tracer.text import printable

# Brackets start no link unless `(` follows, and `_` within a word is no emphasis.
_MARKUP = re.compile(r"[\\`*<>|&~$#]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])")
_QUOTED = re.compile("(`[^`]+`)")


def markdown_lines(comparison: Comparison, advice: str) -> Iterator[str]:
    shown = list(tables(comparison))
    for number, table in enumerate(shown):
        yield from [""] * bool(number)
        yield _row(table.head)
        yield "|---|---|---|"
        yield from map(_row, table.rows)
    for number, note in enumerate(closing_notes(comparison, advice)):
        yield from [""] * bool(shown or number)
        yield _sentence(note)


def overview_markdown(overview: Overview, whole: bool) -> Iterator[str]:
    yield _escaped(overview.headline())
    peak = ["Peak", ""] if overview.peaks else []
    for half in overview.halves(whole):
        yield from ("", _row([half.title, "Frame", "", *peak, "Why"]))
        yield f"|---|{'--:|' * (2 + len(peak))}---|"
        for line in half.lines:
            # In a table, a bar ends the cell even between backticks.
            why = re.sub(r"(?<!\\)\|", r"\\|", _sentence(line.why))
            yield f"{_row(line[: 3 + len(peak)])} {why} |"
        yield from [_row([half.rest])] * bool(half.rest)
    for note in overview.closing_notes():
        yield from ("", _sentence(note))


def _sentence(text: str) -> str:
    parts = enumerate(_QUOTED.split(text))
    return "".join(printable(part) if number % 2 else _escaped(part) for number, part in parts)


def _row(row: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, row))} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
