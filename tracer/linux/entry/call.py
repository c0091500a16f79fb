"""The text of `--entry`: a function's name, and its arguments as C writes constants."""

import codecs
import os
import re
from typing import TYPE_CHECKING, Literal, NamedTuple

from tracer.errors import UsageError
from tracer.text import clipped

if TYPE_CHECKING:
    from tracer.targets.conventions import Signature

_TOKEN = r"""(?s)"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[-+]?(?:[\w.]|(?<=[\d.][eEpP])[-+])+|\S"""
_INTEGER = r"(?i)([-+]?(?:0x[\da-f_]+|0[bo][\d_]+|\d[\d_]*))(u?l{0,2}|l{1,2}u)"
_FLOAT = r"(?i)[-+]?(inf|nan|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?[fl]?)"
_ESCAPE = rb"""\\([abfnrtv\\'"]|x[\da-fA-F]{2}|[0-3][0-7]{2}|[0-7]{1,2}(?![0-7]))"""
_CONSTANTS = {"NULL": 0, "nullptr": 0, "None": 0, "false": 0, "False": 0, "true": 1, "True": 1}
_CLOSERS = {"{": "}", "[": "]"}
_DEEPEST = 100


class Given(NamedTuple):
    """An argument, or a part of one, before it has a type."""

    kind: Literal["integer", "float", "name", "character", "string", "list"]
    text: str
    number: int = 0
    data: bytes = b""
    items: tuple["Given", ...] = ()
    room: int = 0
    """The elements that a string or a list is padded to."""


class Entry(NamedTuple):
    """A function to start at in place of `main`."""

    function: str
    arguments: tuple[Given, ...] = ()
    prototype: str = ""
    signature: "Signature | None" = None
    """That of the prototype, once it has been compiled."""

    def __str__(self) -> str:
        return f"{self.function}({', '.join(argument.text for argument in self.arguments)})"

    @property
    def is_plain_main(self) -> bool:
        return self.function == "main" and not self.arguments


def parse_entry(text: str, prototype: str = "") -> Entry:
    """`add(3, 5)`, `sum({1, 2}, 2)`, or a bare name."""
    match = re.fullmatch(r"(?s)\s*([^\s()]+)\s*(?:\((.*\)))?\s*", text)
    try:
        if not match:
            raise ValueError("it is not a call")
        tokens = re.findall(_TOKEN, match[2] or ")")[::-1]
        arguments = _items(tokens, ")", 0)
        if tokens:
            raise ValueError(f"{tokens[-1]} follows the call")
    except ValueError as error:
        raise UsageError(
            f"cannot read the entry {clipped(text, 60)!r}: {error}",
            """Give a function and constants, as in 'add(3, 5)' or 'f(1.5, "abc", {1, 2})'.""",
        ) from None
    return Entry(match[1], arguments, prototype)


def _items(tokens: list[str], closer: str, depth: int) -> tuple[Given, ...]:
    """The next token is the last of the list."""
    if depth > _DEEPEST:
        raise ValueError(f"it nests more than {_DEEPEST} lists")
    items = []
    while tokens[-1:] != [closer]:
        items.append(_padded(_value(tokens, depth), tokens))
        if tokens[-1:] == [","]:
            tokens.pop()
        elif tokens[-1:] != [closer]:
            raise ValueError(f"a comma or {closer} must follow {clipped(items[-1].text, 30)}")
    tokens.pop()
    return tuple(items)


def _value(tokens: list[str], depth: int) -> Given:
    token = tokens.pop() if tokens else "the end"
    if token in _CLOSERS:
        items = _items(tokens, _CLOSERS[token], depth + 1)
        return Given("list", "{" + ", ".join(item.text for item in items) + "}", items=items)
    if token[0] in "\"'" and len(token) > 1:
        data = _unescaped(token[1:-1])
        if token[0] == "'" and len(data) == 1:
            return Given("character", token, data[0], data)
        return Given("string", token, data=data)
    if token in _CONSTANTS:
        return Given("integer", token, _CONSTANTS[token])
    if match := re.fullmatch(_INTEGER, token):
        is_octal = re.fullmatch("[-+]?0[0-7]+", match[1])
        try:
            return Given("integer", token, int(match[1], 8 if is_octal else 0))
        except ValueError:
            raise ValueError(f"{clipped(token, 30)} is not a number") from None
    if re.fullmatch(_FLOAT, token):
        return Given("float", token)
    if token.isidentifier():
        return Given("name", token)
    raise ValueError(
        f"a value must come before {token}" if token in ",)}]" else f"{token} is no value"
    )


def _padded(value: Given, tokens: list[str]) -> Given:
    """`""[64]` and `{1, 2}[8]`."""
    if tokens[-1:] != ["["] or value.kind not in ("character", "string", "list"):
        return value
    size = re.fullmatch(r"\[([1-9]\d{0,9})\]", "".join(reversed(tokens[-3:])))
    if not size:
        raise ValueError('a size is a positive number, as in ""[64]')
    del tokens[-3:]
    kind = "string" if value.kind == "character" else value.kind
    return value._replace(kind=kind, text=value.text + size[0], room=int(size[1]))


def _unescaped(text: str) -> bytes:
    data = os.fsencode(text)
    if b"\\" in re.sub(_ESCAPE, b"", data):
        raise ValueError(r"a string has an escape other than \n, \x41, \101 and the like")
    return codecs.escape_decode(data)[0]
