from collections.abc import Iterable
from typing import Protocol, final, type_check_only

from tracer.analysis.snapshot._tracks import Place, Track
from tracer.analysis.snapshot.places import Places
from tracer.record.events import Batch
from tracer.trace.program import Program

@final
class Part:
    """A variable or a piece of one, `start` bytes into the piece that holds it.

    With a `track` it is a leaf. With a `stride` it is an array of its one member.
    A leaf's value is taken for `__LINE__` if it is among `lines`.
    """

    @property
    def start(self) -> int: ...
    @property
    def size(self) -> int: ...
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

@final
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

@final
class Routine:
    """A function. A user's has `orders`, for its calls and for those with its writes.

    `slots` names its frame's bytes by their first offsets, up to `top`.
    `realignment` is the `top`, `start` and `alignment` of its model's.
    """

    def __init__(
        self,
        index: int,
        orders: tuple[Track, Track] | None = None,
        slots: dict[int, Place] | None = None,
        top: int = 0,
        realignment: tuple[int, int, int] = (0, 0, 0),
    ) -> None: ...

@type_check_only
class Host(Protocol):
    """Is asked once about each function, call site, and variable that an instruction writes."""

    places: Places
    def routine(self, function: int) -> Routine: ...
    def edge(self, caller: Routine, callee: Routine, via: int, pc: int) -> Track | None: ...
    def span(
        self, writer: int, pc: int, frame: tuple[int, int, bool] | None, offset: int
    ) -> Span: ...

@final
class TrackFold:
    """Follows one execution. It shares what an `earlier` one of its program has learnt."""

    def __init__(
        self,
        host: Host,
        root: Routine,
        program: Program,
        with_writes: bool,
        earlier: TrackFold | None = None,
    ) -> None: ...
    def feed(self, batch: Batch) -> None: ...

# These are used from compiled code alone.
@final
class Call: ...

@final
class Site: ...
