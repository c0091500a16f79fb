"""The report on the tests that ran under `tracer exec`."""

import os
from typing import Unpack

from tracer.analysis.report.limits import LimitOptions, Limits
from tracer.analysis.report.merge import merge
from tracer.analysis.report.store import data_directory
from tracer.analysis.report.suite import Report, report_on
from tracer.api.assertions import require
from tracer.config import find_config
from tracer.errors import refuse_unknown
from tracer.render.report.suite import failure_lines
from tracer.render.terminal import Terminal


def report(data: str | os.PathLike[str] | None = None, **options: Unpack[LimitOptions]) -> Report:
    """Each function's peak over a suite. `Report.status` is what `tracer report` would give."""
    refuse_unknown(options, LimitOptions.__annotations__, "a report")
    config = find_config()
    limits = Limits.of(options, config, config.top)
    return report_on(merge(data_directory(data)), limits)


def assert_report(
    data: str | os.PathLike[str] | None = None, **options: Unpack[LimitOptions]
) -> None:
    """Raise AssertionError unless `tracer report` would pass."""
    __tracebackhide__ = True
    require_passed(report(data, **options), "pass update=True")


def require_passed(result: Report, accept: str) -> None:
    __tracebackhide__ = True
    require(result.verdict, failure_lines(result, accept, Terminal()))
