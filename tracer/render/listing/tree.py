"""Draws a run as a tree of calls."""

import textwrap
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from tracer.binary.dwarf.lines import Line
from tracer.build.flags import ASSEMBLY_SUFFIXES
from tracer.render.listing.entries import (
    Acted,
    Called,
    Entry,
    Gap,
    Printed,
    Remarked,
    Returned,
    Switched,
)
from tracer.render.source import source_text
from tracer.render.terminal import Terminal, Tone
from tracer.text import abridged, counted, decode, printable
from tracer.trace.program import Program

_EFFECT_COLUMN, _REASON_COLUMN, _MOST_SPREAD = 30, 50, 10
"""At 80 columns. Each of the three takes a third of any more."""
_GAP, _NARROWEST = 2, 20
_LEVELS = 6
"""The tree moves back to the margin after so many."""
_MOST_FUNCTIONS = 5
_STREAMS = {1: "stdout", 2: "stderr"}

Cell = tuple[int, str, Tone | None]
"""The column at which text would like to start, the text, and its colour."""


def draw_listing(entries: Iterable[Entry], program: Program, terminal: Terminal) -> Iterator[str]:
    painter = _Painter(program, terminal)
    for entry in entries:
        yield from painter.draw(entry)


class _Painter:
    def __init__(self, program: Program, terminal: Terminal) -> None:
        self._program, self._terminal = program, terminal
        spread = min(max(terminal.width - Terminal.width, 0) // 3, _MOST_SPREAD)
        self._effect, self._reason = _EFFECT_COLUMN + spread, _REASON_COLUMN + 2 * spread
        self._headings: dict[int, object] = {}
        """By depth, the phase or source line that the last instruction came under."""

    def draw(self, entry: Entry) -> Iterator[str]:
        match entry:
            case Acted():
                yield from self._heading(entry.depth, entry.reason.phase, entry.line)
                yield from self._row(
                    _bars(entry.depth) + "  ",
                    (0, entry.instruction, None),
                    (self._effect, entry.effect, "green"),
                    (self._reason, entry.reason.text, "yellow"),
                )
            case Called():
                if entry.line:
                    yield from self._heading(entry.depth, "", entry.line)
                self._headings.pop(entry.depth + 1, None)
                yield from self._row(
                    _bars(entry.depth, "├─"),
                    (0, _call(entry, self._reason), "cyan" if entry.folded else "bold"),
                    (self._reason, entry.remark, "dim"),
                    continued=_bars(entry.depth + (not entry.folded)),
                )
            case Returned():
                yield from self._row(
                    _bars(entry.depth, "╰─") + "─ ",
                    (0, entry.instruction, None),
                    (self._effect if entry.instruction else 0, entry.text, "bold"),
                    (self._reason, entry.remark, "dim"),
                    continued=_bars(entry.depth - 1),
                )
            case Printed():
                for line in decode(entry.data).removesuffix("\n").split("\n"):
                    stream = self._terminal.paint(f"{_STREAMS[entry.descriptor]}:", "dim")
                    text = "\t".join(map(printable, line.removesuffix("\r").split("\t")))
                    yield f"{_bars(entry.depth)}{stream} {self._terminal.paint(text, 'magenta')}"
            case Remarked():
                yield from self._row(_bars(entry.depth), (0, entry.text, "dim"))
            case Switched():
                self._program = entry.program or self._program
                self._headings.clear()
                yield self._terminal.paint(f"┄┄ {printable(entry.text)} ┄┄", "bold")
            case Gap():
                self._headings.clear()
                for sentence in _gap(entry):
                    yield from self._row("┆ ", (0, sentence, "bold"))

    def _heading(self, depth: int, phase: str, line: Line | None) -> Iterator[str]:
        """Name the prologue, the epilogue or the source line, each time that it changes."""
        last, heading = self._headings.get(depth), phase or line
        if heading == last or (heading is None and last != "prologue"):
            return
        self._headings[depth] = heading
        bars = _bars(depth)
        text = phase or self._source(line, len(bars)) or "body" * (last == "prologue")
        if text:
            yield bars + self._terminal.paint(text, "dim" if phase else "blue")

    def _source(self, line: Line | None, indent: int) -> str:
        """Assembly source would only repeat the instruction."""
        if line is None or line.file.endswith(ASSEMBLY_SUFFIXES):
            return ""
        where = f"{printable(PurePosixPath(line.file).name)}:{line.line}  "
        room = self._terminal.width - indent - len(where)
        return (where + source_text(self._program, line, room)).rstrip()

    def _row(self, tree: str, *cells: Cell, continued: str | None = None) -> Iterator[str]:
        """Cells in their columns if the width allows, or else closer together, or wrapped."""
        continued = tree if continued is None else continued
        room = max(self._terminal.width - len(tree), _NARROWEST)
        line: list[Cell] = []
        for column, raw, tone in cells:
            text = printable(raw)
            parts = (
                [text] if len(text) <= room else textwrap.wrap(text, room, subsequent_indent="  ")
            )
            for part in filter(None, parts):
                if sum(len(other) + _GAP for _, other, _ in line) + len(part) > room:
                    yield self._spaced(tree, line, room)
                    tree, line = continued.ljust(len(tree)), []
                line.append((column, part, tone))
        yield self._spaced(tree, line, room)

    def _spaced(self, tree: str, cells: list[Cell], room: int) -> str:
        drawn, used = tree, 0
        needed = sum(len(text) + _GAP for _, text, _ in cells) - _GAP
        for column, text, tone in cells:
            start = max(min(column - len(tree), room - needed), used + _GAP * bool(used))
            drawn += " " * (start - used) + (self._terminal.paint(text, tone) if tone else text)
            used, needed = start + len(text), needed - len(text) - _GAP
        return drawn


def _call(entry: Called, width: int) -> str:
    name = abridged(entry.name, width)
    if entry.arguments is not None:
        call = f"{name}({entry.arguments})"
    else:
        call = name if "(" in name else f"{name}(…)"
    return f"{call} = {entry.result}" if entry.result else call


def _bars(depth: int, last: str = "│ ") -> str:
    """The tree's left edge. Far down, a number stands for the outer levels."""
    hidden = max(depth - 2, 0) // _LEVELS * _LEVELS
    return (f"+{hidden} " if hidden else "") + "│ " * (depth - hidden - 1) + last * (depth > 0)


def _gap(gap: Gap) -> Iterator[str]:
    steps = f"steps {gap.first_step:,} to {gap.last_step:,}"
    yield f"Left out: {counted(gap.events, 'event')}, from {steps}."
    if gap.calls:
        named = [f"{name} {count:,}" for name, count in gap.calls[:_MOST_FUNCTIONS]]
        others = sum(count for _, count in gap.calls[_MOST_FUNCTIONS:])
        yield f"Calls among them: {', '.join(named)}" + (f", others {others:,}." if others else ".")
    if gap.output_bytes:
        yield f"So were {gap.output_bytes:,} bytes of output; -o FILE passes all of it through."
    yield f"Go on with --from {gap.first_step}, or list everything with --limit 0."
    yield "For less, try --depth N, --only FUNCTION or --detail frames."
