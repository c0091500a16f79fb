"""What a pointer is shown as changes with its target, so cells are found by what they point at."""

from collections import defaultdict
from collections.abc import Iterator

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.values import Values
from tracer.binary.dwarf.types import Type
from tracer.render.page.calls import Call
from tracer.trace.state import OpenFrame, State

_BUCKET = 128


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


class Watchers:
    """Cells, each a call and an offset, by the address that they depend on."""

    def __init__(self) -> None:
        self._buckets: dict[int, set[tuple[int, Call, int]]] = defaultdict(set)

    def add(self, target: int, call: Call, offset: int) -> None:
        self._buckets[target // _BUCKET].add((target, call, offset))

    def take(self, low: int, high: int) -> Iterator[tuple[Call, int]]:
        """Remove those that depend on a range."""
        numbers = range(low // _BUCKET, high // _BUCKET + 1)
        few = numbers if high - low < _BUCKET * len(self._buckets) else list(self._buckets)
        for number in few:
            if number in numbers and number in self._buckets:
                for target, call, offset in self._buckets.pop(number):
                    if call.open and low <= target < high:
                        yield call, offset
                    elif call.open:
                        self.add(target, call, offset)
