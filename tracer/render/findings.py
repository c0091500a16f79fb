"""Stack bugs as text. Each starts `file:line:`, as a compiler's messages do."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from tracer.render.check.finding import Cycle, Finding, Location, Picture
from tracer.render.terminal import Terminal, Tone
from tracer.text import clipped, counted, printable

_NARROWEST_VALUE = 18
_CODE = re.compile(r"(?<!\S)`[^`]{1,40}`")


def draw_findings(findings: Sequence[Finding], terminal: Terminal | None = None) -> list[str]:
    lines: list[str] = []
    for previous, finding in zip([None, *findings], findings, strict=False):
        lines += [""] if previous else []
        lines += _finding(finding, previous, terminal or Terminal())
    return lines


def draw_crash(crash: Finding, terminal: Terminal | None = None) -> list[str]:
    terminal, where = terminal or Terminal(), printable(f"{crash.location}:")
    return [
        *_wrapped(f"{where} {crash.message}", terminal, {where: "bold"}),
        *_place(crash, terminal),
    ]


def _finding(finding: Finding, previous: Finding | None, terminal: Terminal) -> Iterator[str]:
    where = printable(f"{finding.location}:")
    heading = f"{where} error: {printable(finding.message)} [{finding.rule}]"
    yield from _wrapped(heading, terminal, {where: "bold", "error:": "red"})
    # One overrun may break several rules, and its place need be told only once.
    if not previous or (previous.pc, previous.calls) != (finding.pc, finding.calls):
        yield from _place(finding, terminal)
    for note in finding.notes:
        place = f"{note.location}: " if note.location else ""
        yield from _wrapped(printable(f"  {place}note: {note.text}"), terminal, {"note:": "cyan"})
    if finding.picture and finding.picture.rows:
        yield from _picture(finding.picture, terminal)


def _wrapped(text: str, terminal: Terminal, tones: dict[str, Tone]) -> list[str]:
    """A word that is too long stays whole, so that a path can still be followed."""
    # The text is printable, so it has no NUL of its own.
    lines = textwrap.wrap(
        _CODE.sub(lambda code: code[0].replace(" ", "\0"), text),
        terminal.width,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    for word, tone in tones.items():
        for number in [n for n, line in enumerate(lines) if word in line][:1]:
            lines[number] = lines[number].replace(word, terminal.paint(word, tone), 1)
    return [line.replace("\0", " ") for line in lines]


def _place(finding: Finding, terminal: Terminal) -> Iterator[str]:
    paint, room = terminal.paint, max(terminal.width - len("      | "), _NARROWEST_VALUE)
    if finding.source:
        source = clipped(printable(finding.source.expandtabs(1)), room)
        yield f"{paint(f'{finding.line:5} |', 'dim')} {source}"
    when = f"at step {finding.step:,}"
    when += f" of thread {finding.thread}" if finding.thread else ""
    when += f" in process {finding.process}" if finding.process else ""
    when += f", the first of {finding.count:,} times" if finding.count > 1 else ""
    margin, instruction = paint("      |", "dim"), clipped(printable(finding.instruction), room)
    gap = "   " if len(f"{instruction}   {when}") <= room else f"\n{margin} "
    yield from f"{margin} {instruction}{gap}{paint(when, 'dim')}".split("\n")
    yield from _calls(finding.calls, terminal)


def _calls(calls: Sequence[Cycle], terminal: Terminal) -> Iterator[str]:
    for number, cycle in enumerate(calls):
        turn = printable(", from ".join(map(_frame, cycle.frames)))
        times = f" × {cycle.times:,}" if cycle.times > 1 else ""
        text = f"  {'from' if number else 'in'} {turn}{times}"
        yield from _wrapped(text, terminal, {times: "yellow"})


def _frame(location: Location) -> str:
    return f"{location.function} ({location})" if location.file else location.function


def _picture(picture: Picture, terminal: Terminal) -> Iterator[str]:
    """A value that is too wide goes on in the line below, and a name is cut."""
    rows = picture.rows
    names = [printable(row.holds or f"({counted(row.size, 'byte')})") for row in rows]
    values = [printable(row.value) for row in rows]
    place_width, marks = max(len(row.place) for row in rows), max(len(row.mark) for row in rows)
    room = terminal.width - len("     │  │  ◀ ") - place_width - marks
    widest = max(map(len, values))
    name_width = max(min(max(map(len, names)), room - min(widest, _NARROWEST_VALUE)), 4)
    value_width = max(min(widest, room - name_width), 4)
    yield from _wrapped(f"  the frame of {printable(picture.function)}:", terminal, {})
    for row, name, value in zip(rows, names, values, strict=True):
        first, *rest = textwrap.wrap(value, value_width) if len(value) > value_width else [value]
        line = f"    {row.place:{place_width}} │ {clipped(name, name_width):{name_width}} │ "
        mark = terminal.paint(f"◀ {row.mark}", "red") if row.mark else ""
        yield f"{line}{first:{value_width}} {mark}".rstrip()
        yield from (f"    {'':{place_width}} │ {'':{name_width}} │ {more}" for more in rest)
