"""A comparison as GitHub's Markdown tables, for a pull request or a notebook."""

from collections.abc import Iterator

from tracer.render.diff.comparison import Comparison
from tracer.render.diff.overview import Overview
from tracer.render.diff.tables import closing_notes, tables
from tracer.render.markdown import plain, table_row, with_code


def markdown_lines(comparison: Comparison, advice: str) -> Iterator[str]:
    shown = list(tables(comparison))
    for number, table in enumerate(shown):
        yield from [""] * bool(number)
        yield table_row(map(plain, table.head))
        yield "|---|---|---|"
        yield from (table_row(map(plain, row)) for row in table.rows)
    for number, note in enumerate(closing_notes(comparison, advice)):
        yield from [""] * bool(shown or number)
        yield with_code(note)


def overview_markdown(overview: Overview, whole: bool) -> Iterator[str]:
    yield plain(overview.headline())
    peak = ["Peak", ""] if overview.peaks else []
    for half in overview.halves(whole):
        yield from ("", table_row([plain(half.title), "Frame", "", *peak, "Why"]))
        yield f"|---|{'--:|' * (2 + len(peak))}---|"
        for line in half.lines:
            yield table_row([*map(plain, line[: 3 + len(peak)]), with_code(line.why)])
        yield from [table_row([plain(half.rest)])] * bool(half.rest)
    for note in overview.closing_notes():
        yield from ("", with_code(note))
