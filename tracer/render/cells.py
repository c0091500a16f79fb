"""What each row of a frame holds."""

from dataclasses import dataclass, replace

from tracer.analysis.layout.model import Label
from tracer.analysis.rows import Row
from tracer.render.values import Values
from tracer.trace.program import Program
from tracer.trace.state import OpenFrame, State

_MOST_BYTES = 1 << 16
"""How much of a large object is looked at."""


@dataclass(frozen=True)
class Cell:
    """A row's contents."""

    row: Row
    address: int
    value: str
    stale: bool
    """None of it has been written since the frame took these bytes."""
    left_by: str | None
    """The function that wrote the stale bytes, if any did."""
    points_to: int | None
    """Its value, if that is an address on a stack or in a recorded object."""


class Cells:
    """Reads rows from a state that keeps writers."""

    def __init__(self, program: Program, state: State, values: Values) -> None:
        self._program, self._state, self._values = program, state, values

    def cell(self, row: Row, frame: OpenFrame) -> Cell:
        state, label = self._state, row.label
        address, size = frame.cfa + row.offset, min(row.size, _MOST_BYTES)
        # The caller writes the arguments before the frame opens.
        written = state.written_since(0 if row.offset >= 0 else frame.step, address, size)
        # A tail call keeps its return address, and the kernel lays out a first frame's arguments.
        stale = 1 not in written and label.role not in ("return_address", "argument")
        if row.idle or (label.start != row.offset and not label.fields):
            label = replace(label, type=None, fields=())
        value = self._values.held(frame, label, address, size, written if 1 in written else None)
        if not stale:
            number = int.from_bytes(state.read(address, size), "little")
            is_pointer = size == state.arch.word and self._is_drawn(number)
            return Cell(row, address, value, False, None, number if is_pointer else None)
        if label.role == "outgoing":
            # It is another call that passes an argument here.
            row = replace(row, label=Label("padding", None, None, None, row.offset))
        _, writer = state.last_write(address, size)
        left_by = self._program.short_name(self._program.functions[writer]) if writer >= 0 else None
        return Cell(row, address, value, True, left_by, None)

    def _is_drawn(self, address: int) -> bool:
        values = self._values
        return values.addresses.is_on_a_stack(address) or values.recorded_at(address) is not None
