from array import array
from typing import final

from tracer.render.page import captions
from tracer.render.page.calls import Calls
from tracer.render.page.history import History
from tracer.render.page.packing import Pools, Table
from tracer.render.page.window import Scope
from tracer.trace.trace import Trace

NONE: int

@final
class Act(captions.Act):
    """The fields that captions read, as C attributes."""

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
