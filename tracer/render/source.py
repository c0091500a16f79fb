"""A line of source, made fit to quote."""

from tracer.binary.dwarf.lines import Line
from tracer.text import clipped, printable
from tracer.trace.program import Program


def source_text(program: Program, line: Line, width: int) -> str:
    """Without its indentation, and cut to `width`; empty if the trace lacks the file."""
    source = "".join(program.source_lines(line.file)[line.line - 1 : line.line])
    return clipped(printable(" ".join(source.split())), width)
