"""Draws diagrams as SVG, side by side, with nothing but plain shapes and text."""

from collections.abc import Iterator, Sequence
from html import escape

from tracer.render.diagram.model import Arrow, Box, Diagram, Rule
from tracer.text import abridged, clipped, printable

_FILLS = {
    "return_address": "#f9d3cf",
    "saved_register": "#e6d8f5",
    "argument": "#cfe2fa",
    "outgoing": "#e3eefc",
    "va_save": "#e3eefc",
    "parameter": "#cdeeee",
    "local": "#d5efcf",
    "dynamic": "#e7f3c4",
    "canary": "#fdf0b0",
    "temporary": "#f7ead7",
    "live": "#fdf6e3",
    "lost": "#ffe0c2",
}
_INK, _FAINT, _CHAIN, _POINTER = "#1c2128", "#6a737d", "#7442b0", "#17723a"
_FONT = "DejaVu Sans Mono, Menlo, Consolas, monospace"
_CHARACTER = 8.5
"""The width of one at 14 pixels, in the widest of those fonts."""
_ROW, _HEADING, _TITLE, _SPACE, _LANE = 26, 28, 52, 16, 9
_LONGEST_TEXT = 48
_LANES = 12
_WIDEST_ROW = 1700


def draw(diagrams: Sequence[Diagram]) -> str:
    parts: list[str] = []
    x = y = _SPACE
    width = height = 2 * _SPACE
    for drawing in map(_Drawing, diagrams):
        if x > _SPACE and x + drawing.width > _WIDEST_ROW:
            x, y = _SPACE, height + _SPACE
        parts += [f'<g transform="translate({x} {y})">', *drawing.shapes(), "</g>"]
        width = max(width, x + drawing.width + _SPACE)
        height = max(height, y + drawing.height + _SPACE)
        x += drawing.width + 2 * _SPACE
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{_FONT}" font-size="14" fill="{_INK}">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


class _Drawing:
    def __init__(self, diagram: Diagram) -> None:
        self._diagram, boxes = diagram, diagram.boxes
        columns = zip(*(box.margin for box in boxes), strict=True)
        self._margins = [max(map(_width, column)) + 10 for column in columns]
        chained = any(arrow.chain for arrow in diagram.arrows)
        self._left = sum(self._margins) + 2 * _LANE * chained
        self._value = self._left + max(_width(box.label) for box in boxes) + 30
        rules = [entry for entry in diagram.entries if isinstance(entry, Rule)]
        headings = (self._left + _width(r.label) + _width(r.remark) + 20 for r in rules)
        self._right = max([self._value + max(_width(box.value) for box in boxes) + 10, *headings])
        self._lanes = _lanes([arrow for arrow in diagram.arrows if not arrow.chain])
        self._notes = self._right + 8 + _LANE * (max(self._lanes.values(), default=-2) + 2)
        self._tops = [_TITLE]
        for entry in diagram.entries:
            self._tops.append(self._tops[-1] + _height(entry))
        notes = max(_width(_pointing(box)) + _width(box.remark) for box in boxes)
        self.width = max(
            self._notes
            + max(notes, _width("CFA"), *(_width(r.remark) for r in rules if not r.label)),
            *(round(len(printable(t)) * _CHARACTER) for t in (diagram.title, diagram.subtitle)),
        )
        self.height = self._tops[-1]

    def shapes(self) -> Iterator[str]:
        diagram = self._diagram
        yield _text(0, 14, diagram.title, 'font-weight="bold"', limit=1000)
        yield _text(0, 34, diagram.subtitle, f'fill="{_FAINT}"', limit=1000)
        for entry, top in zip(diagram.entries, self._tops, strict=False):
            if isinstance(entry, Box):
                yield from self._box(entry, top)
        for entry, top in zip(diagram.entries, self._tops, strict=False):
            if isinstance(entry, Rule):
                yield from self._rule(entry, top)
        yield from (self._arrow(arrow, 0) for arrow in diagram.arrows if arrow.chain)
        yield from (self._arrow(arrow, lane) for arrow, lane in self._lanes.items())

    def _box(self, box: Box, top: int) -> Iterator[str]:
        fill = "#f3f4f6" if box.faint else _FILLS.get(box.role or box.standing or "", "#fff")
        dashes = ' stroke-dasharray="4 3"' if box.red_zone or box.standing == "freed" else ""
        yield (
            f'<rect x="{self._left}" y="{top}" width="{self._right - self._left}" '
            f'height="{_ROW}" fill="{fill}" stroke="#8b949e"{dashes}/>'
        )
        y, faint = top + 18, f'fill="{_FAINT}"'
        for number, text in enumerate(box.margin):
            last = number == len(box.margin) - 1
            yield _text(sum(self._margins[:number]), y, text, "" if last else faint)
        style = f'{faint} font-style="italic"' if box.faint else ""
        yield _text(self._left + 10, y, box.label, style)
        if self._diagram.sizes:
            yield _text(self._right - 10, y, box.value, f'{style} text-anchor="end"')
        else:
            yield _text(self._value, y, box.value, style)
        yield _text(self._notes, y, _pointing(box), 'font-weight="bold"')
        yield _text(self._notes + _width(_pointing(box)), y, box.remark, faint)

    def _rule(self, rule: Rule, top: int) -> Iterator[str]:
        faint = f'fill="{_FAINT}"'
        if rule.label:
            top += _SPACE * rule.apart
            yield _text(
                self._left, top + 21, rule.label, faint if rule.quiet else 'font-weight="bold"'
            )
            yield _text(self._right, top + 21, rule.remark, f'{faint} text-anchor="end"')
        elif rule.remark:
            line = f"M{self._left} {top}H{self._right + 5}"
            yield f'<path d="{line}" stroke="{_INK}" stroke-width="2"/>'
            yield _text(self._notes, top + 4, rule.remark, f'{faint} font-size="11"')

    def _arrow(self, arrow: Arrow, lane: int) -> str:
        edge, out = (self._left, -1) if arrow.chain else (self._right, 1)
        colour, side = _CHAIN if arrow.chain else _POINTER, edge + out * (_LANE * (lane + 1) + 6)
        # An arrow leaves a box above its middle and arrives below, so that a chain stays readable.
        start, end = self._tops[arrow.source] + 8, self._tops[arrow.target] + _ROW - 8
        return (
            f'<path d="M{edge} {start}H{side}V{end}H{edge + 2 * out}" fill="none" '
            f'stroke="{colour}" stroke-width="1.5"/>'
            f'<path d="M{edge} {end}l{7 * out} -4v8z" fill="{colour}"/>'
        )


def _lanes(arrows: list[Arrow]) -> dict[Arrow, int]:
    """Short arrows run nearest to the boxes. Only those with one target share a stretch."""
    lanes: dict[Arrow, int] = {}
    users: list[dict[int, int]] = [{} for _ in range(_LANES)]
    for arrow in sorted(arrows, key=lambda each: abs(each.source - each.target)):
        span = range(min(arrow.source, arrow.target), max(arrow.source, arrow.target) + 1)
        free = (
            number
            for number, targets in enumerate(users)
            if all(targets.get(entry, arrow.target) == arrow.target for entry in span)
        )
        lanes[arrow] = next(free, _LANES - 1)
        users[lanes[arrow]] |= dict.fromkeys(span, arrow.target)
    return lanes


def _height(entry: Box | Rule) -> int:
    if isinstance(entry, Box):
        return _ROW
    return _HEADING + _SPACE * entry.apart if entry.label else 0 if entry.remark else 8


def _pointing(box: Box) -> str:
    return f"← {', '.join(box.registers)} " if box.registers else ""


def _width(text: str) -> int:
    return round(min(len(printable(text)), _LONGEST_TEXT) * _CHARACTER)


def _text(x: int, y: int, text: str, style: str = "", limit: int = _LONGEST_TEXT) -> str:
    # XML has no way to write these two code points.
    shown = clipped(abridged(printable(text), limit), limit)
    shown = shown.translate({0xFFFE: "\ufffd", 0xFFFF: "\ufffd"})
    return f'<text x="{x}" y="{y}" {style}>{escape(shown)}</text>' if text else ""
