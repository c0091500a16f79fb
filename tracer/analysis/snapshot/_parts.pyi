from collections.abc import Iterable

from tracer.analysis.snapshot._tracks import Place, Track

class Part:
    """A variable or a piece of one, `start` bytes into the piece that holds it.

    With a `track` it is a leaf. With a `stride` it is an array of its one member.
    A leaf's value is taken for `__LINE__` if it is among `lines`.
    """

    start: int
    size: int
    def __init__(
        self,
        start: int,
        size: int,
        members: Iterable[Part] = (),
        stride: int = 0,
        track: Track | None = None,
        holds: int = 0,
        lines: frozenset[int] | None = None,
    ) -> None: ...

class Span:
    """The offsets of a frame that belong to a `part`, which begins at `origin`.

    A `floating` one lies wherever `alloca` has left the stack pointer. Writes to a span with no
    part are passed over. Of a value only the `own_bits` count.
    """

    def __init__(
        self,
        offsets: range,
        origin: int,
        part: Part | None,
        floating: bool = False,
        own_bits: int = -1,
    ) -> None: ...

class Routine:
    """A function. A user's has `orders`, for its calls and for those with its writes.

    `slots` names its frame's bytes by their first offsets, up to `top`.
    `realignment` is a `Walk`'s `realigned_at`, `aligned_from` and `alignment`.
    """

    def __init__(
        self,
        index: int,
        orders: tuple[Track, Track] | None = None,
        slots: dict[int, Place] | None = None,
        top: int = 0,
        realignment: tuple[int, int, int] = (0, 0, 0),
    ) -> None: ...
