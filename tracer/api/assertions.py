"""How a verdict fails an assertion."""

from collections.abc import Iterable

from tracer.analysis.verdict import Verdict
from tracer.errors import LimitError, TracerError
from tracer.render.verdict import verdict_lines


class RunChanged(TracerError, AssertionError):
    """tracer changed the run, so that it proves nothing."""


class RunTooLong(LimitError, AssertionError):
    """The run reached a limit."""


def require(verdict: Verdict, found: Iterable[str]) -> None:
    """`found` is the gate's own words, in case it fails."""
    __tracebackhide__ = True
    if verdict.status:
        failures = {error.status: error for error in (RunChanged, RunTooLong)}
        text = "\n".join([*found, *verdict_lines(verdict)])
        raise failures.get(verdict.status, AssertionError)(text)
