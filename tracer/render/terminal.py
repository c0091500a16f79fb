"""Colour, for a terminal that wants it."""

import os
from dataclasses import dataclass
from typing import Literal, TextIO

Tone = Literal["bold", "dim", "red", "green", "yellow", "blue", "magenta", "cyan"]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_CODES |= {"blue": 34, "magenta": 35, "cyan": 36}


@dataclass(frozen=True)
class Terminal:
    """Where text is going. The default suits a file."""

    colour: bool = False
    width: int = 80

    @classmethod
    def of(cls, stream: TextIO) -> "Terminal":
        if not stream.isatty():
            return cls()
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return cls(not plain, os.get_terminal_size(stream.fileno()).columns or cls.width)

    def paint(self, text: str, tone: Tone) -> str:
        return f"\x1b[{_CODES[tone]}m{text}\x1b[0m" if self.colour and text else text
