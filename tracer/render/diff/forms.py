"""Chooses how much of a comparison to show."""

from typing import Any, Literal

from tracer.render.diff.comparison import Comparison
from tracer.render.diff.markdown import markdown_lines, overview_markdown
from tracer.render.diff.overview import Overview
from tracer.render.diff.text import overview_lines, text_lines
from tracer.render.terminal import Terminal

Extent = Literal["fitting", "summary", "full"]
"""The whole table of what grew and shrank, or each function's detail, or what fits the program."""

MOST_IN_FULL = 12
"""A program with more functions than this gets the head of the table."""


def text_of(result: Comparison | Overview, extent: Extent, terminal: Terminal, advice: str) -> str:
    shown = _shown(result, extent)
    if isinstance(shown, Comparison):
        return "\n".join(text_lines(shown, terminal, advice))
    return "\n".join(overview_lines(shown, terminal, whole=extent != "fitting"))


def markdown_of(result: Comparison | Overview, extent: Extent, advice: str) -> str:
    shown = _shown(result, extent)
    if isinstance(shown, Comparison):
        return "\n".join(markdown_lines(shown, advice))
    return "\n".join(overview_markdown(shown, whole=extent != "fitting"))


def json_of(result: Comparison | Overview, extent: Extent) -> dict[str, Any]:
    """Scripts get the same shape whatever the size of the program."""
    return _shown(result, "summary" if extent == "summary" else "full").to_json()


def is_abridged(result: Comparison | Overview, extent: Extent) -> bool:
    return extent == "fitting" and (
        isinstance(result, Overview) or len(result.pairs) > MOST_IN_FULL
    )


def _shown(result: Comparison | Overview, extent: Extent) -> Comparison | Overview:
    if isinstance(result, Comparison) and (extent == "summary" or is_abridged(result, extent)):
        return result.overview
    return result
