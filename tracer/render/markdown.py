"""Puts users' text into Markdown so that it stays text."""

import re
from collections.abc import Iterable

from tracer.text import printable

# Brackets start no link unless `(` follows, and `_` within a word is no emphasis.
_MARKUP = re.compile(r"[\\`*<>|&~$#]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])")


def plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def with_code(text: str) -> str:
    """Keeps the backticks around names, and lets nothing else act as Markdown."""
    pieces = re.split(r"(`[^`]+`)", printable(text))
    return "".join(piece if n % 2 else plain(piece) for n, piece in enumerate(pieces))


def fenced(language: str, lines: list[str]) -> list[str]:
    fence = "`" * max(3, *(len(run) + 1 for line in lines for run in re.findall("`*", line)))
    return [fence + language, *lines, fence]


def table_row(cells: Iterable[str]) -> str:
    """Of cells that are Markdown already. GitHub ends a cell at a bar even within backticks."""
    texts = (re.sub(r"\\?\|", r"\\|", cell) for cell in cells)
    return f"| {' | '.join(texts)} |"
