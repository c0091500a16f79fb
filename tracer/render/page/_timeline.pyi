from array import array

from tracer.render.page._history import History
from tracer.render.page.calls import Call, Calls
from tracer.render.page.packing import Pools, Table
from tracer.render.page.window import Scope
from tracer.trace.trace import Trace

class Act:
    """What happens between two moments: one user instruction, or all that runs between two."""

    step: int
    pc: int | None
    """None for library code and the kernel."""
    call: Call | None
    """The innermost call beforehand, and below, its stack pointer."""
    sp: int
    spans: list[tuple[int, int]]
    """The bytes that were written."""
    old: int
    """What the last write replaced."""
    loaded: tuple[int, int] | None
    """The address and size of a load from a stack."""
    entered: list[Call]
    left: list[tuple[Call, int]]
    in_thunk: bool
    switched: bool
    is_first: bool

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
