"""A pointer is shown by its target, so the page notes what each cell points at."""

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.values import Values
from tracer.binary.dwarf.types import Type
from tracer.trace.state import OpenFrame, State


class NotingValues(Values):
    """Reads the frames of `chain`, and notes the stack addresses that it looks into."""

    def __init__(self, layouts: Layouts, state: State) -> None:
        super().__init__(layouts, state, lambda: self.chain)
        self.chain: list[OpenFrame] = []
        self.targets: list[int] = []

    def pointer(self, address: int, type: Type | None = None) -> str:
        self._note(address)
        return super().pointer(address, type)

    def frame_pointed_at(self, address: int) -> OpenFrame | None:
        self._note(address)
        return super().frame_pointed_at(address)

    def _note(self, address: int) -> None:
        if any(low <= address < high for low, high in self._state.stacks):
            self.targets.append(address)
