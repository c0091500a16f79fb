"""Sentences on how two runs behaved unalike, and on what limits their comparison."""

from bisect import bisect_left
from collections.abc import Iterator

from tracer.analysis.diff.compare import pair_programs
from tracer.analysis.diff.outputs import KEPT, STREAMS, Output
from tracer.analysis.diff.side import Side
from tracer.linux.world import Outcome
from tracer.text import decode

NOTHING_RAN = "Nothing ran: each frame is read from the code, and covers all of its paths."

_QUOTED = 48


def output_differences(left: Output, right: Output, labels: tuple[str, str]) -> Iterator[str]:
    for descriptor, name in STREAMS.items():
        one, other = left.streams[descriptor], right.streams[descriptor]
        if one.hash.digest() == other.hash.digest():
            continue
        if one.start == other.start:
            yield f"The outputs differ, after the first {KEPT:,} bytes of {name}."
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


def cautions(left: Side, right: Side, labels: tuple[str, str]) -> Iterator[str]:
    for old, new in pair_programs(left, right):
        if alone := (None if old and new else old or new):
            name, label = alone.program.header.program, labels[alone is new]
            yield f"Only {label} ran the program {name}, so its functions are not compared."
    first, second = list(_troubles(left)), list(_troubles(right))
    for trouble in dict.fromkeys(first + second):
        if trouble in first and trouble in second:
            yield f"On both sides, {trouble}."
        else:
            yield f"With {labels[0] if trouble in first else labels[1]}, {trouble}."


def _troubles(side: Side) -> Iterator[str]:
    if side.run and side.run.outcome.reason != "exited":
        yield "the run was cut short: " + side.run.outcome.message.partition("\n")[0]
    if any(program.stripped for program in side.programs):
        yield "the program is stripped, so only functions with the very same code are matched"
    elif not all(program.lists_variables for program in side.programs):
        yield "there is no debug information on variables"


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
