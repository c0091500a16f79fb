from typing import Never, TypeAlias, final

@final
class Place:
    """A named range of addresses. With `has_offsets`, it matters where in it a pointer leads."""

    start: int
    end: int
    key: int
    """The hash of the name."""
    name: str | None
    """None if these are no addresses."""
    def __init__(
        self, start: int, end: int, key: int, name: str | None, has_offsets: bool = False
    ) -> None: ...

Kept: TypeAlias = tuple[int, int, int, int, int, Place | None]
"""A write's step, PC, position in its variable, size, value and the value's place."""

@final
class Tally:
    """One thread's part of a track."""

    count: int
    check: int
    plain: int
    weighted: int
    marks: bytes
    kept: list[Kept]
    def __init__(self, *args: Never) -> None: ...

@final
class Track:
    """Keeps each thread's first `keep` entries, and the one at index `watched`."""

    key: int
    tallies: dict[int, Tally]
    def __init__(self, key: int, keep: int, watched: int = 0) -> None: ...
