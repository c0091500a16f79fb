"""Tells which stack a frame is on."""

from bisect import bisect_left, bisect_right


class StackRanges:
    """The ranges of a run's STACK events so far."""

    def __init__(self) -> None:
        self._bounds: list[int] = []

    def add_stack(self, start: int, end: int) -> None:
        """Ranges that touch become one, since a stack may be announced in pieces."""
        low, high = bisect_left(self._bounds, start), bisect_right(self._bounds, end)
        self._bounds[low:high] = [start][low & 1 :] + [end][high & 1 :]

    def floor_of(self, cfa: int) -> int:
        """The lowest address of the stack that a frame is on."""
        position = bisect_left(self._bounds, cfa)
        return self._bounds[(position - 1) & ~1] if position else 0
