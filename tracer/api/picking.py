"""Chooses the detail and the process for a command that shows one stack."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from tracer import launch
from tracer.analysis.moment import Where
from tracer.errors import TracerError
from tracer.host import Host
from tracer.record.events import Detail
from tracer.trace.trace import Trace

Shown = TypeVar("Shown")

SHORT_RUN = 10_000_000
"""The steps of a run whose heap and globals are recorded unasked."""


def trace_for(source: Trace | launch.Request, host: Host, where: Where, purpose: str) -> Trace:
    """Objects come with steps, which cost too much for a long run. That is recorded again."""
    if isinstance(source, Trace):
        source.require(where.detail, purpose)
        return source
    if not source.is_stored and where.detail is not Detail.STEPS:
        limit = source.settings.max_steps
        short = SHORT_RUN if limit is None else min(limit, SHORT_RUN)
        settings = replace(source.settings, detail=Detail.STEPS, max_steps=short)
        trace = launch.trace_of(replace(source, settings=settings), host, purpose)
        if trace.outcome.reason != "limit" or limit == short:
            return trace
        host = replace(host, diagnose=lambda _: None)
    return launch.trace_of(source.with_detail(where.detail, where.gains_by_steps), host, purpose)


def in_a_process(
    trace: Trace, where: Where | None, show: Callable[[Trace], Shown]
) -> tuple[Trace, Shown]:
    """The first execution that has the moment, and what `show` makes of it."""
    if len(trace.executions) == 1:
        return trace, show(trace)
    failures = []
    for part in map(trace.part, _candidates(trace, where)):
        try:
            return part, show(part)
        except TracerError as error:
            failures.append(error)
    raise failures[0]


def _candidates(trace: Trace, where: Where | None) -> list[int]:
    kind, executions = where and where.kind, list(enumerate(trace.executions))
    own = [index for index, each in executions if each.catalog.has_user_code] or [0]
    if where and kind == "step":
        return [trace.execution_at(where.number)]
    if kind == "end":
        return [trace.processes.find(0)]
    if kind == "peak":
        from tracer.analysis.usage.measure import usage_of

        deepest = usage_of(trace).deepest
        return [deepest.execution] if deepest else own
    crashed = [i for i, e in executions if e.ending and e.ending.outcome.reason == "signal"]
    crashed.sort(key=lambda index: (index not in own, trace.executions[index].process))
    if kind == "crash":
        return crashed[:1] or own[:1]
    return own if kind else list(dict.fromkeys(crashed + own))
