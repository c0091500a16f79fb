"""`tracer.check` and `tracer.why`."""

from collections.abc import Iterable
from functools import partial
from typing import Unpack

from tracer.analysis.moment import Where, parse_where
from tracer.api.options import Options, host_for
from tracer.api.picking import in_a_process, trace_for
from tracer.api.targets import Target, fold, resolve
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
    trace = trace_for(resolve([target], options), host_for(options), where or Where("end"), "why")
    return in_a_process(trace, where, lambda part: history_of(part, of, where, limit))[1]
