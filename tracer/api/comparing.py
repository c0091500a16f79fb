"""`tracer.diff`."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Unpack

from tracer import launch
from tracer.analysis.diff.side import Side, SideFold
from tracer.api.options import Options, StrPath, host_for, request_for
from tracer.api.sides import Choices, Flags, name_of, requests_for
from tracer.api.targets import Target, paths_among
from tracer.errors import UsageError
from tracer.host import Host
from tracer.record.events import Detail
from tracer.render.diff.comparison import Comparison, compare, compare_sides
from tracer.render.diff.markdown import markdown_lines
from tracer.render.diff.text import text_lines
from tracer.render.terminal import Terminal
from tracer.trace.trace import Trace

_ADVICE = "To keep such calls, compare the sources with `keep_calls=True`."


@dataclass(frozen=True, repr=False)
class Diff(Comparison):
    """A comparison that prints as `tracer diff` does, and as tables in a notebook."""

    def __repr__(self) -> str:
        return "\n".join(text_lines(self, Terminal(), _ADVICE))

    def to_markdown(self) -> str:
        return "\n".join(markdown_lines(self, _ADVICE))

    _repr_markdown_ = to_markdown


def diff(
    *targets: Target,
    against: Target | Sequence[StrPath] = (),
    left: Flags | None = None,
    right: Flags | None = None,
    keep_calls: bool = False,
    **options: Unpack[Options],
) -> Diff:
    """Compare two traces, or two builds: by default, the same sources at -O0 and -O1."""
    others = [against] if isinstance(against, Trace | str | PathLike) else against
    given = [*targets, *others]
    if traces := [target for target in given if isinstance(target, Trace)]:
        if len(traces) != 2 or traces != given or left or right or keep_calls or options:
            raise UsageError("a trace is compared with one other, as it is", "Give just the two.")
        return Diff(**vars(compare(*traces)))
    choices = Choices(left, right, paths_among(others), keep_calls)
    first, second = requests_for(request_for(paths_among(targets), options), choices)
    host = host_for(options)
    names = name_of(first), name_of(second)
    return Diff(**vars(compare_sides(_side(first, host), _side(second, host), names)))


def _side(request: launch.Request, host: Host) -> Side:
    return Side(*launch.fold(request.with_detail(Detail.WRITES), host, SideFold, "diff"))
