"""`tracer.check` and `tracer.why`."""

from collections.abc import Iterable
from functools import partial
from typing import Unpack

from tracer.analysis.moment import parse_where
from tracer.api.options import Options
from tracer.api.picking import in_a_process
from tracer.api.targets import Target, fold, trace_of
from tracer.record.events import Detail
from tracer.render.check.checker import Checker
from tracer.render.check.finding import Finding, known_rules
from tracer.render.why import DEFAULT_LIMIT, History, history_of


def check(
    *targets: Target, ignore: Iterable[str] = (), **options: Unpack[Options]
) -> list[Finding]:
    """The stack bugs of a run, in order. `ignore` names rules. A trace needs `detail="steps"`."""
    start = partial(Checker, ignore=known_rules(ignore))
    checker, recording = fold(targets, options, Detail.STEPS, start, "checking for stack bugs")
    return checker.finish(recording)


def why(
    target: Target,
    of: str | int,
    at: str | None = None,
    limit: int = DEFAULT_LIMIT,
    **options: Unpack[Options],
) -> History:
    """Who wrote a variable or an address, latest first. `of` and `at` are as --of and --at."""
    where = None if at is None else parse_where(at)
    detail, test = (where.detail, where.gains_by_steps) if where else (Detail.WRITES, None)
    trace = trace_of([target], options, detail, "why", test)
    return in_a_process(trace, where, lambda part: history_of(part, of, where, limit))[1]
