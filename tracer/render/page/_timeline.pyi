from array import array
from typing import final

from tracer.render.page.calls import Call, Calls
from tracer.render.page.history import History
from tracer.render.page.packing import Pools, Table
from tracer.render.page.window import Scope
from tracer.trace.trace import Trace

NONE: int

@final
class Act:
    """As `captions.Act` describes it."""

    step: int
    pc: int | None
    call: Call | None
    sp: int
    spans: list[tuple[int, int]]
    old: int
    loaded: tuple[int, int] | None
    entered: list[Call]
    left: list[tuple[Call, int]]
    in_thunk: bool
    switched: bool
    is_first: bool

@final
class Timeline:
    moments: Table
    """`ran` and `next` are addresses here. A moment with `between` set follows no instruction."""
    registers: array[int]
    """Triples of a register's number, a moment and a value, for at least every change."""
    ends: bool
    """Whether the last moment is the run's end."""
    calls: Calls
    history: History
    def __init__(self, trace: Trace, scope: Scope, pools: Pools) -> None: ...
