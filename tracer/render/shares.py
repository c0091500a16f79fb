"""A call path, drawn with each frame's share of the depth."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tracer.render.terminal import Terminal
from tracer.text import printable

_BAR = 20
_MOST_ROWS = 40
_WIDEST_NAME = 48


class ShareRow(NamedTuple):
    name: str
    share: int
    note: str

    @classmethod
    def of(cls, name: str, share: int, turns: int, note: str) -> "ShareRow":
        """`share` is that of one turn of a recursion."""
        note = f"{turns:,} × {share:,} {note}" if turns > 1 else note
        return cls(printable(name), share * turns, note)


def share_lines(
    path: Iterable[ShareRow], depth: int, terminal: Terminal, everything: bool
) -> Iterator[str]:
    rows = list(path)
    if len(rows) > _MOST_ROWS and not everything:
        half = _MOST_ROWS // 2
        hidden = rows[half:-half]
        rows[half:-half] = [
            ShareRow("…", sum(row.share for row in hidden), f"{len(hidden):,} more")
        ]
    width = min(max(len(row.name) for row in rows), _WIDEST_NAME)
    digits = len(f"{depth:,}")
    for name, share, note in rows:
        part = share / max(depth, 1)
        bar = terminal.paint(f"{'█' * round(part * _BAR):{_BAR}}", "cyan")
        line = f"  {name:{width}}  {share:{digits},} {part:4.0%} {bar} "
        yield (line + terminal.paint(note, "dim")).rstrip()
