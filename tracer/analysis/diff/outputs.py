"""Tells whether two runs behaved alike, in what they printed and how they ended."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterator

from tracer.linux.world import Outcome
from tracer.record.events import Batch, Kind
from tracer.text import decode

STREAMS = {1: "stdout", 2: "stderr"}

_KEPT = 4 << 20
_QUOTED = 48


class Stream:
    """The start of what a descriptor was sent, and a digest of all of it."""

    def __init__(self) -> None:
        self.start = bytearray()
        self.hash = hashlib.sha256()

    def add(self, data: memoryview) -> None:
        self.start += data[: _KEPT - len(self.start)]
        self.hash.update(data)


class Output:
    """A fold over a run's OUTPUT events."""

    def __init__(self) -> None:
        self.streams = {descriptor: Stream() for descriptor in STREAMS}

    def feed(self, batch: Batch) -> None:
        kinds, row = bytes(batch.kind), -1
        while (row := kinds.find(Kind.OUTPUT, row + 1)) >= 0:
            self.streams[batch.flag[row]].add(batch.payload(row))


def output_differences(left: Output, right: Output, labels: tuple[str, str]) -> Iterator[str]:
    for descriptor, name in STREAMS.items():
        one, other = left.streams[descriptor], right.streams[descriptor]
        if one.hash.digest() == other.hash.digest():
            continue
        if one.start == other.start:
            yield f"The outputs differ, after the first {_KEPT:,} bytes of {name}."
            continue
        common = one.start[: _common_length(one.start, other.start)]
        start = max(common.rfind(b"\n") + 1, len(common) - _QUOTED // 2)
        first, second = (_quote(stream.start, start) for stream in (one, other))
        line = common.count(b"\n") + 1
        yield (
            f"The outputs differ at line {line:,} of {name}: "
            f"{labels[0]} prints {first}, and {labels[1]} prints {second}."
        )


def ending_difference(left: Outcome, right: Outcome, labels: tuple[str, str]) -> Iterator[str]:
    if (left.reason, left.status) != (right.reason, right.status):
        first, second = _ending(left), _ending(right)
        yield f"The runs' exit statuses differ: {labels[0]} {first}, and {labels[1]} {second}."


def _common_length(one: bytearray, other: bytearray) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _ending(outcome: Outcome) -> str:
    return f"{'exits' if outcome.reason == 'exited' else 'is cut short'} with {outcome.status}"


def _quote(data: bytearray, start: int) -> str:
    """One line, with its end spelled out: that may be all that differs."""
    line, end, _ = bytes(data[start : start + _QUOTED]).partition(b"\n")
    text = decode(line + end).replace("\n", r"\n").replace("`", r"\x60")
    return f"`{text}`" if text else "nothing more" if start else "nothing"
