"""Stack bugs as text. Each starts `file:line:`, as a compiler's messages do."""

from collections.abc import Iterator, Sequence

from tracer.render.check.finding import Cycle, Finding, Location, Picture
from tracer.render.terminal import Terminal
from tracer.text import counted, printable

_WIDEST_SOURCE = 160


def draw_findings(findings: Sequence[Finding], terminal: Terminal | None = None) -> list[str]:
    lines: list[str] = []
    for previous, finding in zip([None, *findings], findings, strict=False):
        lines += [""] if previous else []
        lines += _finding(finding, previous, terminal or Terminal())
    return lines


def _finding(finding: Finding, previous: Finding | None, terminal: Terminal) -> Iterator[str]:
    paint = terminal.paint
    where = paint(printable(f"{finding.location}:"), "bold")
    yield f"{where} {paint('error:', 'red')} {printable(finding.message)} [{finding.rule}]"
    # One overrun may break several rules, and its place need be told only once.
    if not previous or (previous.pc, previous.calls) != (finding.pc, finding.calls):
        if finding.source:
            source = finding.source.expandtabs(1)[:_WIDEST_SOURCE]
            yield f"{paint(f'{finding.line:5} |', 'dim')} {printable(source)}"
        thread = f" of thread {finding.thread}" if finding.thread else ""
        thread += f" in process {finding.process}" if finding.process else ""
        times = f", the first of {finding.count:,} times" if finding.count > 1 else ""
        when = paint(f"at step {finding.step:,}{thread}{times}", "dim")
        yield f"{paint('      |', 'dim')} {printable(finding.instruction)}   {when}"
        yield from _calls(finding.calls, terminal)
    for note in finding.notes:
        place = f"{note.location}: " if note.location else ""
        yield f"  {printable(place)}{paint('note:', 'cyan')} {printable(note.text)}"
    if finding.picture and finding.picture.rows:
        yield from _picture(finding.picture, terminal)


def _calls(calls: Sequence[Cycle], terminal: Terminal) -> Iterator[str]:
    for number, cycle in enumerate(calls):
        turn = ", from ".join(map(_frame, cycle.frames))
        times = terminal.paint(f" × {cycle.times:,}", "yellow") if cycle.times > 1 else ""
        yield f"  {'from' if number else 'in'} {printable(turn)}{times}"


def _frame(location: Location) -> str:
    return f"{location.function} ({location})" if location.file else location.function


def _picture(picture: Picture, terminal: Terminal) -> Iterator[str]:
    cells = [
        (row.place, printable(row.holds or f"({counted(row.size, 'byte')})"), printable(row.value))
        for row in picture.rows
    ]
    places, names, values = (max(map(len, column)) for column in zip(*cells, strict=True))
    yield f"  the frame of {printable(picture.function)}:"
    for row, (place, name, value) in zip(picture.rows, cells, strict=True):
        line = f"    {place:{places}} │ {name:{names}} │ {value:{values}}"
        if row.mark:
            yield f"{line} {terminal.paint(f'◀ {row.mark}', 'red')}"
        else:
            yield line.rstrip()
