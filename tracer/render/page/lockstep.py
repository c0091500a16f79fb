"""Matches the source lines that two builds ran, so that a page can step both at once."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

_LOOKAHEAD = 32


def align(
    left: Sequence[Hashable], right: Sequence[Hashable]
) -> Iterator[tuple[int | None, int | None]]:
    """Every index of both, in order: in pairs where they match, and otherwise with None.

    It takes the nearest match, since the best one overall would take quadratic time.
    """
    in_left, in_right = _positions(left), _positions(right)
    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] == right[j]:
            yield i, j
            i, j = i + 1, j + 1
            continue
        skips = _nearest(left, i, in_right, j), _nearest(right, j, in_left, i)[::-1]
        skip_left, skip_right = min(skips, key=sum)
        if skip_left + skip_right > len(left) + len(right):
            skip_left = skip_right = _LOOKAHEAD
        yield from ((n, None) for n in range(i, min(i + skip_left, len(left))))
        yield from ((None, n) for n in range(j, min(j + skip_right, len(right))))
        i, j = i + skip_left, j + skip_right
    yield from ((n, None) for n in range(i, len(left)))
    yield from ((None, n) for n in range(j, len(right)))


def _positions(items: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    positions = defaultdict(list)
    for position, item in enumerate(items):
        positions[item].append(position)
    return positions


def _nearest(
    items: Sequence[Hashable], start: int, other: dict[Hashable, list[int]], other_start: int
) -> tuple[int, int]:
    """How many to skip on this side and on the other to reach a match; endless if there is none."""
    best = 1 << 62, 0
    for skipped in range(min(_LOOKAHEAD, len(items) - start)):
        if skipped >= sum(best):
            break
        positions = other.get(items[start + skipped], ())
        found = bisect_left(positions, other_start)
        if found < len(positions):
            best = min(best, (skipped, positions[found] - other_start), key=sum)
    return best
