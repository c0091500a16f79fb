"""The call path that reached a peak, and its short form."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from tracer.analysis.repeats import fold_repeats

if TYPE_CHECKING:
    from tracer.record.recording import Function

LAZY_RESOLVER = "_dl_runtime_resolve"


class PathFrame(NamedTuple):
    name: str
    user: bool
    share: int
    """Its bytes of the peak: down to the next frame's CFA, or to the peak itself."""
    function: "Function"


class PathRow(NamedTuple):
    frame: PathFrame
    times: int = 1
    """The turns of the recursion that it is part of. Its share is that of one turn."""
    is_total: bool = False
    """Whether the share takes in the library frames below it."""


def folded(path: Iterable[PathFrame], unfold_libraries: bool = False) -> list[PathRow]:
    """The path, with each library call as one row and each recursion as one turn.

    The lazy resolver keeps a row of its own, since it runs for the first call alone.
    """
    rows: list[PathRow] = []
    for frame, same in groupby(path):
        count = len(list(same))
        if frame.user or unfold_libraries:
            rows += [PathRow(frame)] * count
        elif rows and not rows[-1].frame.user and frame.name != LAZY_RESOLVER:
            first = rows.pop().frame
            rows.append(PathRow(first._replace(share=first.share + count * frame.share), 1, True))
        else:
            rows.append(PathRow(frame._replace(share=count * frame.share), 1, count > 1))
    return [row._replace(times=turns) for cycle, turns in fold_repeats(rows) for row in cycle]
