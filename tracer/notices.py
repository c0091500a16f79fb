"""What a user should know of a run, above all what tracer changed in it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

_MOST_OF_A_KIND = 24


class Topic(StrEnum):
    """The kinds of notice. Each is stored in traces and shown in JSON by its value."""

    SYSTEM_CALL = "system-call"
    """Refused, or served otherwise than Linux would. The subject is its name."""
    FILE = "file"
    """It exists on the host, and the program was told that it does not."""
    LIBRARY = "library"
    """It did not load."""
    DEBUG_INFO = "debug-info"
    """It exists, and could not be read. The subject is the module."""
    NO_USER_CODE = "no-user-code"
    ERROR = "error"
    LIMIT = "limit"
    SIGNAL = "signal"
    EXIT_STATUS = "exit-status"
    OVERFLOW = "stack-overflow"
    """The subject is the stack."""
    SOURCE = "source"
    """A source file is not the one that was compiled, and is not used."""
    REMARK = "remark"

    @property
    def status(self) -> int:
        """What a gate exits with, unless something worse happened too."""
        return _STATUSES.get(self, 125)


_STATUSES = {
    Topic.LIMIT: 124,
    **dict.fromkeys((Topic.SIGNAL, Topic.EXIT_STATUS, Topic.OVERFLOW), 1),
    **dict.fromkeys((Topic.SOURCE, Topic.REMARK), 0),
}


@dataclass(frozen=True)
class Notice:
    kind: Topic
    subject: str
    cause: str
    """A clause with no full stop: `the program was refused ../in.txt`."""
    fix: str = ""
    """Likewise, with the option that settles it: `--allow-read PATH lets it in`."""

    def __str__(self) -> str:
        # The fix of an error is whole sentences.
        joint = ". " if self.fix.endswith(".") else "; "
        return joint.join(filter(None, (self.cause, self.fix.removesuffix(".")))) + "."


class Notices:
    """Keeps each notice once, and only the first few of each kind."""

    def __init__(self) -> None:
        self._kept: dict[Notice, None] = {}
        self._counts = Counter[Topic]()

    def __iter__(self) -> Iterator[Notice]:
        return iter(self._kept)

    def add(self, kind: Topic, subject: str, cause: str, fix: str = "") -> None:
        notice = Notice(kind, subject, cause, fix)
        if notice in self._kept:
            return
        self._counts[kind] += 1
        if self._counts[kind] > _MOST_OF_A_KIND:
            # It stands for the rest, which must still fail a gate that expects the first few.
            notice = Notice(kind, "*", f"more notices of the kind `{kind}` are left out")
        self._kept[notice] = None
