"""Matches what two builds ran, so that a page can step both at once.

An optimiser reorders, splits, repeats and drops lines, so the nearest visit to the same line may
be another round of a loop. Visits are matched only by counting: where both builds come to a place
equally often between two matched visits, the nth time in one is the nth time in the other.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

_MOST_ROUNDS = 8

Pair = tuple[int, int]


class Match(IntEnum):
    """What is known of a stop. web/diff.js has the same numbers."""

    SHARED = 0
    TOGETHER = 1
    """The same call or return, from different lines."""
    ALONE = 2
    UNKNOWN = 3
    END = 4


class Visit(NamedTuple):
    place: Hashable
    """Where in the source it is, and the calls that lead there."""
    counts: bool
    """False for a piece of a line that stands for no further time at its place."""


def align(
    left: Sequence[Visit], right: Sequence[Visit]
) -> Iterator[tuple[int | None, int | None, Match]]:
    """Every index of both, in order: in pairs where they match, and otherwise with None."""
    pairs = sorted(_pairs(left, right, range(len(left)), range(len(right)), _MOST_ROUNDS))
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *pairs, (len(left), len(right))]):
        if i >= 0:
            yield i, j, Match.SHARED
        gaps = range(i + 1, next_i), range(j + 1, next_j)
        if gaps[0] or gaps[1]:
            both = {left[n].place for n in gaps[0]} & {right[n].place for n in gaps[1]}
            yield from ((n, None, _unmatched(left[n], both)) for n in gaps[0])
            yield from ((None, n, _unmatched(right[n], both)) for n in gaps[1])


def _unmatched(visit: Visit, in_both: set[Hashable]) -> Match:
    return Match.UNKNOWN if visit.place in in_both else Match.ALONE


def _pairs(
    left: Sequence[Visit],
    right: Sequence[Visit],
    lefts: Sequence[int],
    rights: Sequence[int],
    rounds: int,
) -> Iterator[Pair]:
    """Among some indexes. What is left over is counted again in each gap between the pairs."""
    ours, theirs = _by_place(left, lefts), _by_place(right, rights)
    found, doubtful = list[Pair](), set()
    for place in ours.keys() & theirs.keys():
        if len(ours[place]) == len(theirs[place]):
            found += zip(ours[place], theirs[place], strict=True)
        else:
            doubtful.add(place)
    pairs = _in_order(found)
    yield from pairs
    if not pairs or not doubtful or not rounds:
        return
    gaps: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, places in enumerate((ours, theirs)):
        edges = [pair[side] for pair in pairs]
        for index in sorted(index for place in doubtful for index in places[place]):
            gaps[bisect_left(edges, index)][side].append(index)
    for gap in gaps.values():
        if gap[0] and gap[1]:
            yield from _pairs(left, right, *gap, rounds - 1)


def _by_place(visits: Sequence[Visit], indexes: Sequence[int]) -> dict[Hashable, list[int]]:
    places = defaultdict(list)
    for index in indexes:
        if visits[index].counts:
            places[visits[index].place].append(index)
    return places


def _in_order(pairs: list[Pair]) -> list[Pair]:
    """As many as can be kept if none may cross another: a longest increasing subsequence."""
    pairs.sort()
    ends: list[int] = []
    lengths = []
    for _, right in pairs:
        lengths.append(length := bisect_left(ends, right))
        ends[length : length + 1] = [right]
    kept: list[Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(kept):
            kept.append(pair)
    return kept[::-1]
