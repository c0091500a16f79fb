"""A pointer is shown by its target, so the page notes what each cell points at."""

from collections.abc import Callable

from tracer.analysis.addresses import CallStack, Description
from tracer.analysis.layout.layouts import Layouts
from tracer.binary.dwarf.types import UnionChoice
from tracer.render.values import Values
from tracer.trace.state import State


class NotingValues(Values):
    """Notes the stack addresses that it looks into, and whether a user frame holds each."""

    def __init__(self, layouts: Layouts, state: State, stack: Callable[[], CallStack]) -> None:
        super().__init__(layouts, state, stack)
        self.targets: dict[int, bool] = {}

    def describe(self, address: int, size: int = 1, unions: UnionChoice = "whole") -> Description:
        found = super().describe(address, size, unions)
        if self.addresses.is_on_a_stack(address):
            self.targets[address] = found.owner is not None
        return found
