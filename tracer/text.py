"""Keeps names, source and program output from acting on a terminal."""

import re

# Controls, bidirectional overrides and the surrogates that stand for undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out, as escapes, every character that is not plain text on one line."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def decode(data: bytes) -> str:
    """Bytes as text; those that are not UTF-8 become `\\xNN`."""
    return data.decode("utf-8", "backslashreplace")


def counted(number: int, noun: str) -> str:
    """`1 frame`, `1,200 frames`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
