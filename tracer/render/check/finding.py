"""What `check` reports."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from tracer.errors import UsageError

RULES = {
    "return-address-overwritten": "A live frame's return address is changed.",
    "saved-register-overwritten": "A register that a live frame saved is changed.",
    "out-of-bounds": "An access runs off a local array or struct.",
    "outside-frame": "A frame-relative write misses the frame and its arguments.",
    "dead-frame": "A local is used after its function returned.",
    "out-of-scope": "A local is used after its block ended, or its inlined function returned.",
    "red-zone-overwritten": "A push or a call destroys data that is kept below the stack pointer.",
    "uninitialized-read": "A local is used before this call wrote it.",
    "unbalanced-return": "A function returns with the stack pointer away from its return address.",
    "stack-leak": "One call is reached with an ever lower stack pointer.",
    "callee-saved-clobbered": "A function returns with a callee-saved register changed.",
    "caller-saved-used": "A register's value from before a call is used, but the call changed it.",
    "convention-broken": "The function of --entry breaks another rule of its calling convention.",
    "misaligned-call": "A call is made with a stack that is not aligned to 16 bytes.",
    "stack-overflow": "The stack is used up.",
}


@dataclass(frozen=True)
class Location:
    function: str
    file: str | None
    """As the user typed it. None, as `line` is, without line information."""
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else self.function


@dataclass(frozen=True)
class Cycle:
    """Open calls, innermost first, that repeat `times` over. Most stand alone."""

    frames: tuple[Location, ...]
    times: int = 1


@dataclass(frozen=True)
class Note:
    text: str
    location: Location | None = None


@dataclass(frozen=True)
class Row:
    """Some bytes in the picture of a frame."""

    place: str
    """`[ebp-4]`."""
    size: int
    holds: str
    value: str
    mark: str = ""
    """Their part in the bug."""


@dataclass(frozen=True)
class Picture:
    function: str
    rows: tuple[Row, ...]
    """From high addresses down."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One bug. `function`, `file` and `line` are those of the innermost user frame."""

    rule: str
    function: str
    file: str | None
    line: int | None
    message: str
    source: str
    """The text of that line."""
    pc: int
    instruction: str
    step: int
    """Of its first occurrence."""
    thread: int
    process: int = 0
    count: int = 1
    address: int | None = None
    size: int = 0
    variable: str | None = None
    """The victim: `int admin`, `saved ebp`."""
    old: int | None = None
    new: int | None = None
    calls: tuple[Cycle, ...] = ()
    notes: tuple[Note, ...] = ()
    picture: Picture | None = None

    @property
    def location(self) -> Location:
        return Location(self.function, self.file, self.line)

    def __str__(self) -> str:
        return f"{self.location}: {self.rule}: {self.message}"

    def to_json(self) -> dict[str, Any]:
        values = {"old": self.old, "new": self.new}
        return asdict(self) | {key: None if n is None else hex(n) for key, n in values.items()}


def known_rules(names: Iterable[str]) -> frozenset[str]:
    """Each of `names` is a rule, or several with commas between."""
    listed = [names] if isinstance(names, str) else names
    rules = frozenset(rule.strip() for name in listed for rule in name.split(","))
    if unknown := rules - RULES.keys():
        raise UsageError(f"there is no rule {min(unknown)!r}", f"They are {', '.join(RULES)}.")
    return rules
