"""Draws a diagram with box characters."""

from tracer.render.diagram.model import Box, Diagram, Rule
from tracer.render.terminal import Terminal, Tone
from tracer.text import abridged, clipped, printable

_TONES: dict[str | None, Tone] = {
    "return_address": "red",
    "saved_register": "magenta",
    "argument": "blue",
    "outgoing": "blue",
    "va_save": "blue",
    "parameter": "cyan",
    "local": "green",
    "dynamic": "green",
    "canary": "yellow",
    "lost": "red",
}
_NARROWEST_LABEL, _NARROWEST_VALUE = 20, 14


def draw(diagram: Diagram, terminal: Terminal) -> list[str]:
    return _Drawing(diagram, terminal).lines()


class _Drawing:
    def __init__(self, diagram: Diagram, terminal: Terminal) -> None:
        self._diagram, self._terminal = diagram, terminal
        boxes = diagram.boxes
        columns = zip(*(box.margin for box in boxes), strict=True)
        self._margins = [max(map(len, column)) for column in columns]
        self._chain = _chain(diagram)
        self._left = sum(self._margins) + len(self._margins) + (2 if self._chain else 0)
        self._label = max(_NARROWEST_LABEL, *(len(printable(box.label)) for box in boxes))
        self._value = max(len(printable(box.value)) for box in boxes)
        # The remarks give way first, but never the registers.
        registers = max(len(_pointing(box)) for box in boxes)
        room = terminal.width - self._left - registers - 7
        if self._label + self._value > room:
            self._value = min(self._value, max(room - self._label, room // 2, _NARROWEST_VALUE))
            self._label = max(min(self._label, room - self._value), _NARROWEST_VALUE)
        self._inner = self._label + self._value + 4

    def lines(self) -> list[str]:
        diagram, entries = self._diagram, self._diagram.entries
        title, subtitle = printable(diagram.title), printable(diagram.subtitle)
        lines = [f"{self._terminal.paint(title, 'bold')}: {subtitle}"]
        if len(title) + len(subtitle) + 2 > self._terminal.width:
            lines = [f"{self._terminal.paint(title, 'bold')}:", f"  {subtitle}"]
        if isinstance(entries[0], Box):
            lines.append(self._rule(Rule(), "┌┐", -1))
        for number, entry in enumerate(entries):
            if isinstance(entry, Box):
                lines += self._box(entry, number)
            elif entry.apart:
                lines += self._bottom(entries[number - 1]), self._rule(entry, "┌┐", number)
            else:
                lines.append(self._rule(entry, "├┤" if number else "┌┐", number))
        lines.append(self._bottom(diagram.boxes[-1]))
        return [line.rstrip() for line in lines]

    def _bottom(self, last: Box | Rule) -> str:
        return self._rule(Rule(dashed=isinstance(last, Box) and last.red_zone), "└┘", -1)

    def _rule(self, rule: Rule, corners: str, number: int) -> str:
        stroke = "╌" if rule.dashed else "─"
        label = clipped(abridged(printable(rule.label), self._inner - 4), self._inner - 4)
        label = f" {label} " if label else ""
        remark = printable(rule.remark)
        room = self._inner - len(label) - 5
        # The end of a file's name, with the line, says the most.
        shown = clipped(remark[::-1], room)[::-1]
        tail = f" {shown} {stroke}" if label and remark and room > 1 else ""
        middle = stroke * (self._inner - 1 - len(label) - len(tail))
        name = label if rule.quiet else self._terminal.paint(label, "bold")
        line = f"{corners[0]}{stroke}{name}{middle}{tail}{corners[1]}"
        margin = self._margin((), self._chain.get(number, ""))
        return f"{margin}{line} {'' if label else remark}"

    def _box(self, box: Box, number: int) -> list[str]:
        """What does not fit beside the label goes on lines below it."""
        paint, side = self._terminal.paint, "┆" if box.red_zone or box.standing == "freed" else "│"
        value, remark, pointing = printable(box.value), printable(box.remark), _pointing(box)
        below = []
        if len(value) > self._value:
            below, value = [(value, box.faint)], ""
        used = self._left + self._inner + 3 + len(pointing) + 2 * bool(pointing)
        if remark and used + len(remark) > self._terminal.width:
            below, remark = [*below, (remark, True)], ""
        label, value = self._columns(printable(box.label), value)
        tone = "dim" if box.faint else _TONES.get(box.role or box.standing)
        inside = (paint(label, tone) if tone else label) + self._faint(value, box.faint)
        notes = paint(pointing, "bold") + "  " * bool(pointing) + paint(remark, "dim")
        link = self._chain.get(number, "")
        onward = "" if link in ("", "╰─") else "│ "
        lines = [f"{self._margin(box.margin, link)}{side} {inside} {side} {notes}"]
        for text, faint in below:
            text = self._faint(clipped(text, self._inner - 4).rjust(self._inner - 2), faint)
            lines.append(f"{self._margin((), onward)}{side} {text} {side}")
        return lines

    def _columns(self, label: str, value: str) -> tuple[str, str]:
        """Both padded to fill the box. A long label pushes the value to the right."""
        width = self._inner - 2
        room = width - (len(value) + 2 if value else 0)
        label = clipped(abridged(label, room), room)
        start = width - len(value) if self._diagram.sizes else max(self._label, len(label)) + 2
        label = label.ljust(min(start, width))
        return label, value.ljust(width - len(label))

    def _faint(self, text: str, faint: bool) -> str:
        return self._terminal.paint(text, "dim") if faint else text

    def _margin(self, texts: tuple[str, ...], link: str) -> str:
        cells = [text.ljust(width) for text, width in zip(texts, self._margins, strict=False)]
        return " ".join(cells).ljust(self._left - len(link)) + link


def _chain(diagram: Diagram) -> dict[int, str]:
    """The line of saved frame pointers up the left side, by the position of each entry."""
    arrows = [arrow for arrow in diagram.arrows if arrow.chain and arrow.target < arrow.source]
    links = {at: "│ " for arrow in arrows for at in range(arrow.target, arrow.source)}
    links |= {arrow.source: "╰─" for arrow in arrows}
    sources = {arrow.source for arrow in arrows}
    return links | {arrow.target: "├▶" if arrow.target in sources else "╭▶" for arrow in arrows}


def _pointing(box: Box) -> str:
    return f"← {', '.join(box.registers)}" if box.registers else ""
