"""Text for people: safe on a terminal, and of a length that fits."""

import re

# Controls, bidirectional overrides and the surrogates that stand for undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_TEMPLATE_ARGUMENTS = re.compile(r"(?:(?<=\w)(?<!operator)|(?<=[<>] ))<(?:[^<>]|<…>)+>")


def printable(text: str) -> str:
    """Spell out, as escapes, every character that is not plain text on one line."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def field(text: str) -> str:
    """A name or a value, made safe to stand in a line whose fields two spaces part."""
    return re.sub(r"(?<!\S) | $|[^\S ]", lambda space: _escaped(space[0]), printable(text))


def _escaped(character: str) -> str:
    return f"\\x{ord(character):02x}" if character <= "\xff" else f"\\u{ord(character):04x}"


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"


def abridged(name: str, width: int) -> str:
    """A C++ name without its template arguments, innermost first, until it fits."""
    while len(name) > width and (shorter := _TEMPLATE_ARGUMENTS.sub("<…>", name)) != name:
        name = shorter
    return name


def decode(data: bytes) -> str:
    """Bytes as text; those that are not UTF-8 become `\\xNN`."""
    return data.decode("utf-8", "backslashreplace")


def counted(number: int, noun: str) -> str:
    """`1 frame`, `1,200 frames`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def parse_size(text: str) -> int | None:
    """The bytes in `4096`, `8K`, `2M` or `1G`; None for anything else."""
    match = re.fullmatch(r"([0-9]{1,18})\s*([KMG]?)(?:I?B)?", text.strip().upper())
    return int(match[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[match[2]] if match else None
