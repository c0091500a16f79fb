"""Folds what repeats in a sequence, such as the recursion in a call path."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

_LONGEST_CYCLE = 12


def fold_repeats(items: Sequence[T], at_least: int = 3) -> list[tuple[Sequence[T], int]]:
    """Cut `items` into cycles, each with its number of turns. An item in no cycle stands alone."""
    folded: list[tuple[Sequence[T], int]] = []
    start = 0
    while start < len(items):
        length, turns = 1, 1
        for tried in range(1, _LONGEST_CYCLE + 1):
            end = start + tried
            while end < len(items) and items[end] == items[end - tried]:
                end += 1
            if (end - start) // tried >= at_least:
                length, turns = tried, (end - start) // tried
                break
        folded.append((items[start : start + length], turns))
        start += length * turns
    return folded
