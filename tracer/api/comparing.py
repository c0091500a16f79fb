"""`tracer.diff`, and what it shares with the command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Unpack

from tracer import launch
from tracer.analysis.diff.side import Side, SideFold
from tracer.api.options import Options, StrPath, host_for, request_for
from tracer.api.sides import Choices, Flags, data_directories, requests_for, revision_of
from tracer.api.targets import Target, paths_among
from tracer.binary.usercode import UserRules
from tracer.errors import UsageError
from tracer.record.events import Detail
from tracer.record.recording import Recording
from tracer.render.diff.comparison import Comparison, compare, compare_sides
from tracer.render.diff.forms import Extent, markdown_of, text_of
from tracer.render.diff.labels import Names
from tracer.render.diff.overview import Overview
from tracer.render.terminal import Terminal
from tracer.trace.trace import Trace

_ADVICE = "To keep such calls, compare the sources with `keep_calls=True`."

Folder = Callable[[launch.Request], tuple[SideFold, Recording] | launch.Unrun]


class _Printed:
    """Prints as `tracer diff` does, and as tables in a notebook."""

    def to_text(self, extent: Extent = "fitting") -> str:
        assert isinstance(self, Comparison | Overview)
        return text_of(self, extent, Terminal(), _ADVICE)

    def to_markdown(self, extent: Extent = "fitting") -> str:
        assert isinstance(self, Comparison | Overview)
        return markdown_of(self, extent, _ADVICE)

    def __repr__(self) -> str:
        return self.to_text()

    _repr_markdown_ = to_markdown


@dataclass(frozen=True, repr=False)
class Diff(_Printed, Comparison):
    """Two builds, compared."""


@dataclass(frozen=True, repr=False)
class DataDiff(_Printed, Overview):
    """Two data directories, compared."""


def diff(
    *targets: Target,
    against: Target | Sequence[StrPath] = (),
    left: Flags | None = None,
    right: Flags | None = None,
    keep_calls: bool = False,
    run: bool = True,
    **options: Unpack[Options],
) -> Diff:
    """Compare two traces, or two builds: by default, the same sources at -O0 and -O1."""
    others = [against] if isinstance(against, Trace | str | PathLike) else against
    given = [*targets, *others]
    if traces := [target for target in given if isinstance(target, Trace)]:
        if len(traces) != 2 or traces != given or left or right or keep_calls or options:
            raise UsageError("a trace is compared with one other, as it is", "Give just the two.")
        if run:
            return Diff(**vars(compare(*traces)))
        old, new = (Side.of_code(trace.program, UserRules()) for trace in traces)
        return Diff(**vars(compare_sides(old, new)))
    shared = replace(request_for(paths_among(targets), options), runs=run)
    choices = Choices(left, right, paths_among(others), keep_calls)
    if data_directories(shared, choices):
        raise UsageError("data directories hold no layouts", "Use `tracer.diff_data`.")
    fold = partial(launch.fold_or_read, host=host_for(options), start=SideFold, purpose="diff")
    return Diff(**vars(compare_builds(shared, choices, fold)))


def diff_data(left: StrPath, right: StrPath) -> DataDiff:
    """Compare the data directories that `tracer exec` filled for two builds."""
    from tracer.analysis.report.merge import merge
    from tracer.render.diff.suites import suites_overview

    overview = suites_overview(merge(Path(left)), merge(Path(right)), (str(left), str(right)))
    return DataDiff(**vars(overview))


def compare_builds(shared: launch.Request, choices: Choices, fold: Folder) -> Comparison:
    """`fold` builds one side, and runs it if it can."""

    def side(request: launch.Request) -> Side:
        result = fold(request.with_detail(Detail.WRITES))
        if isinstance(result, launch.Unrun):
            return Side.of_code(result.program, request.rules)
        return Side.of_run(*result, request.rules)

    if revision := revision_of(shared, choices):
        from tracer.api.revisions import side_at

        first, second = requests_for(shared, replace(choices, against=shared.targets))
        names = Names(revision.name, "work tree", always=True)
        return compare_sides(side_at(revision, first, side), side(second), names)
    first, second = requests_for(shared, choices)
    names = Names(str(first.targets[0]), str(second.targets[0]))
    return compare_sides(side(first), side(second), names)
