from collections.abc import Callable, Sequence
from typing import Final, final, overload

from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.model import Label
from tracer.analysis.rows import Row
from tracer.render.page.packing import Columns
from tracer.trace.state import OpenFrame, State

NONE: int
NO_SHAPE: Final[Shape]

@final
class Subject:
    """Some bytes that get spelled: a row of a frame, or what an instruction writes.

    Equal bytes of one subject have the same text, if what they point to is the same too.
    """

    row: Row | None
    number: int
    """A row's number in the table of slots."""
    def __init__(
        self, label: Label | None, offset: int, size: int, row: Row | None = None, number: int = 0
    ) -> None: ...

@final
class Shape:
    """The rows of a frame, highest first. Equal shapes are one object, and so are equal rows."""

    def __init__(self, rows: list[Subject]) -> None: ...

@final
class Kind:
    """What the calls of a function share. One that realigns the stack has a kind for each CFA."""

    name: str
    fitted: FittedLayout | None
    def __init__(
        self, name: str, text: int, fitted: FittedLayout | None, is_thunk: bool
    ) -> None: ...

@final
class Call:
    number: int
    kind: Kind
    parent: Call | None
    chain: Chain
    pc: int
    """Where it is."""
    is_user: bool
    label: str
    """`add(x=3, y=5)`."""
    result: str
    """`8 in eax`."""
    @property
    def name(self) -> str: ...
    @property
    def via(self) -> int: ...
    @property
    def is_apart(self) -> bool:
        """Whether it is on another stack than its parent."""
    @property
    def frame(self) -> OpenFrame: ...

@final
class Chain(Sequence[OpenFrame]):
    """The open frames of a thread or coroutine, outermost first. Each is made when it is needed."""

    thread: int
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int, /) -> OpenFrame: ...
    @overload
    def __getitem__(self, index: slice, /) -> list[OpenFrame]: ...

@final
class Calls:
    def __init__(self, state: State, describe: Callable[[int, int, str], Kind]) -> None:
        """`describe` takes a function's index, a CFA, and a name to use if not its own."""
    def take(self) -> Columns: ...
