"""Every function of the interface takes a trace, or else whatever `tracer.run` takes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tracer import launch
from tracer.api.options import Options, StrPath, host_for, request_for
from tracer.errors import UsageError
from tracer.record.events import Detail
from tracer.record.recording import Recording
from tracer.trace.processes import AnyFold, Processes
from tracer.trace.trace import Trace

Target = Trace | StrPath


def resolve(targets: Sequence[Target], options: Options) -> Trace | launch.Request:
    if not any(isinstance(target, Trace) for target in targets):
        return request_for(paths_among(targets), options)
    if len(targets) > 1 or options or not isinstance(targets[0], Trace):
        raise UsageError(
            "a trace cannot be built or run another way", "Give it alone, with no options."
        )
    return targets[0]


def paths_among(targets: Sequence[Target]) -> tuple[Path, ...]:
    return tuple(Path(target) for target in targets if not isinstance(target, Trace))


def trace_of(
    targets: Sequence[Target],
    options: Options,
    detail: Detail,
    purpose: str,
    gains_by_steps: launch.StepsTest | None = None,
) -> Trace:
    source = resolve(targets, options)
    if isinstance(source, Trace):
        source.require(detail, purpose)
        return source
    return launch.trace_of(source.with_detail(detail, gains_by_steps), host_for(options), purpose)


def fold(
    targets: Sequence[Target],
    options: Options,
    detail: Detail,
    start: Callable[[Processes], AnyFold],
    purpose: str,
    finds_sources: bool = True,
    objects: bool = False,
) -> tuple[AnyFold, Recording]:
    """As `trace_of`, for an analysis that needs only one pass: nothing is kept."""
    source = resolve(targets, options)
    if isinstance(source, Trace):
        source.require(detail, purpose)
        return source.feed(start(source.processes)), source.recording
    request = replace(source.with_detail(detail), finds_sources=finds_sources)
    return launch.fold(request, host_for(options), start, purpose, objects)
