"""Finds each thing's counterpart on the other side."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

T = TypeVar("T")


def pair_up(
    lefts: Sequence[T], rights: Sequence[T], *keys: Callable[[T], Hashable]
) -> list[tuple[T | None, T | None]]:
    """Match by each key in turn, in order among equals.

    The pairs keep the order of `lefts`. What only `rights` has follows its neighbour there.
    """
    partners: dict[int, int] = {}
    for key in keys:
        taken, free = set(partners.values()), defaultdict[Hashable, deque[int]](deque)
        for number, right in enumerate(rights):
            if number not in taken:
                free[key(right)].append(number)
        for number, left in enumerate(lefts):
            if number not in partners and (waiting := free[key(left)]):
                partners[number] = waiting.popleft()
    left_of = {right: left for left, right in partners.items()}
    followers, neighbour = defaultdict[int, list[tuple[T | None, T | None]]](list), -1
    for number, right in enumerate(rights):
        if number in left_of:
            neighbour = left_of[number]
        else:
            followers[neighbour].append((None, right))
    pairs = followers[-1]
    for number, left in enumerate(lefts):
        pairs.append((left, rights[partners[number]] if number in partners else None))
        pairs += followers[number]
    return pairs
