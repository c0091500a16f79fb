"""The extent of each stack, from the ranges that a trace announces."""

from bisect import bisect_right, insort

_SMALLEST = 1024
"""A stack whose extent nobody stated is announced in smaller pieces, as it grows."""
_MOST_NESTED = 64


class Stacks:
    def __init__(self) -> None:
        self._ends: list[int] = []
        self._starts: dict[int, int] = {}

    def add(self, start: int, end: int) -> None:
        if end - start < _SMALLEST:
            return
        if end not in self._starts:
            insort(self._ends, end)
        self._starts[end] = min(start, self._starts.get(end, start))

    def holding(self, address: int) -> range | None:
        """The innermost stack that holds an address. Ranges that touch may be one stack."""
        position = bisect_right(self._ends, address)
        for end in self._ends[position : position + _MOST_NESTED]:
            if (start := self._starts[end]) <= address:
                while start in self._starts:
                    start = self._starts[start]
                return range(start, end)
        return None
