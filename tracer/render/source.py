"""A line of source, made fit to quote."""

from tracer.binary.dwarf.lines import Line
from tracer.text import printable
from tracer.trace.program import Program


def source_text(program: Program, line: Line, width: int) -> str:
    """Without its indentation, and cut to `width`; empty if the trace lacks the file."""
    source = "".join(program.source_lines(line.file)[line.line - 1 : line.line])
    text = printable(" ".join(source.split()))
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"
