from typing import final

from tracer.analysis.addresses import CallStack
from tracer.render.page._calls import Call, Calls
from tracer.render.page.packing import Column, Columns, Pools
from tracer.render.page.shapes import Shapes
from tracer.render.page.window import Scope
from tracer.trace.trace import Trace

NONE: int

@final
class Act:
    """As `captions.Act` describes it."""

    step: int
    sp: int
    spans: list[tuple[int, int]]
    old: int
    entered: list[Call]
    left: list[tuple[Call, int]]
    switched: bool
    is_first: bool
    @property
    def loaded(self) -> tuple[int, int] | None: ...

@final
class Timeline:
    """Walks through the run as it is made. Each table can then be taken once."""

    count: int
    """How many moments there are."""
    ends: bool
    """Whether the last moment is the run's end."""
    calls: Calls
    shapes: Shapes
    pcs: list[int]
    output: list[tuple[int, int, bytes]]
    """Each piece's step and descriptor."""
    def __init__(self, trace: Trace, scope: Scope, pools: Pools) -> None: ...
    def stack(self) -> CallStack: ...
    def take(self) -> Columns:
        """The moments. `ran` and `next` index `pcs`. One with `between` follows no instruction."""
    def take_cells(self) -> tuple[Columns, Columns]:
        """The versions of the free words, and those of the frames' rows, in the order of time."""
    def take_register(self, slot: int) -> tuple[Column, Column]:
        """Moments and values, for at least every change. Slot -1 is the flags."""
