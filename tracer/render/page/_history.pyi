from collections.abc import Iterable
from typing import final

from tracer.analysis.layout.layouts import Layouts
from tracer.render.page.calls import Call, Calls
from tracer.render.page.packing import Pools, Table
from tracer.render.page.shapes import Shape, Shapes
from tracer.trace.state import State

NONE: int
FREE_WORDS: int
"""How many words are shown below the innermost frame."""

@final
class Watchers:
    """Used from compiled code alone."""

    def __init__(self) -> None: ...

@final
class History:
    """Is told what has changed; `record` then reads those rows from the state."""

    table: Table
    shapes: Shapes
    is_due: bool
    def __init__(self, layouts: Layouts, state: State, calls: Calls, pools: Pools) -> None: ...
    def reshape(self, call: Call, shape: Shape) -> None: ...
    def close(self, call: Call) -> None: ...
    def touch(self, calls: Iterable[Call], low: int, high: int) -> None:
        """These bytes have been written, or reserved."""
    def record(self, moment: int) -> None: ...
    def record_free(self, floor: int, moment: int) -> None:
        """The words below `floor`, as far as the stack goes."""
