"""What the user states of a program, where its code does not tell."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from tracer.code.graph.linking import Pointer
from tracer.errors import UsageError
from tracer.text import parse_size

FORMS = {
    "recursion": "recursion:{}=DEPTH",
    "dynamic": "dynamic:{}=BYTES",
    "indirect": "indirect:{}=TARGETS",
    "external": "external:{}=BYTES",
    "priority": "priority:{}=LEVEL",
    "nesting": "nesting=COUNT",
    "signal-frame": "signal-frame=BYTES",
}
_SYNTAX = re.compile(r"\s*([a-z-]+)\s*(?::(.+))?=([^=]*)", re.DOTALL)
_MOST = 1 << 40


class Assumption(NamedTuple):
    kind: str
    function: str
    """A name or a glob. Empty for the kinds that are about the whole program."""
    amount: int
    targets: tuple[str, ...]
    text: str

    @classmethod
    def parse(cls, text: str) -> "Assumption":
        match = _SYNTAX.fullmatch(text)
        if not match or match[1] not in FORMS:
            forms = ", ".join(form.format("FUNCTION") for form in FORMS.values())
            raise UsageError(f"{text!r} is not an assumption", f"The forms are {forms}.")
        kind, function, value = (part.strip() for part in match.groups(""))
        form, targets = FORMS[kind], tuple[str, ...]()
        if form.endswith("BYTES"):
            amount = parse_size(value)
        elif kind == "indirect":
            words = [word.strip() for word in value.split(",")]
            targets = tuple(w for w in words if w != "none" and parse_size(w) is None)
            amount = max(parse_size(word) or 0 for word in words) if all(words) else None
        else:
            is_number = re.fullmatch("-?[0-9]{1,12}", value)
            amount = int(value) if is_number and (kind == "priority" or int(value) > 0) else None
        is_template = value == form.rpartition("=")[2]
        if amount is None or amount > _MOST or is_template or bool(function) != ("{}" in form):
            raise UsageError(
                f"{text!r} is not an assumption",
                f"Write {form.format('FUNCTION')}, with your own values for the words in capitals.",
            )
        return cls(
            kind, function, amount, targets, f"{form.format(function).rpartition('=')[0]}={value}"
        )


class Assumptions:
    """Of those that fit one function, the last counts."""

    def __init__(self, texts: Iterable[str]) -> None:
        parsed = map(Assumption.parse, texts)
        self.given = list({each[:2]: each for each in parsed}.values())
        self.used: dict[Assumption, set[Pointer]] = {}
        """With the functions that each was applied to."""

    def about(self, kind: str, function: Pointer | None = None) -> Assumption | None:
        """Asking marks it as relied on."""
        fitting = [each for each in self.given if each.kind == kind]
        names = function.names if function and fitting else {""}
        fitting = [each for each in fitting if is_meant(each.function, names)]
        for each in fitting:
            self.used.setdefault(each, set())
        if fitting and function:
            self.used[fitting[-1]].add(function)
        return fitting[-1] if fitting else None


def is_meant(glob: str, names: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for name in names)
