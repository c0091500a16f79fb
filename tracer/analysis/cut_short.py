"""A run that was cut short passes no gate."""

from tracer.errors import LimitError, TracerError
from tracer.linux.world import Outcome


def cut_short(outcome: Outcome) -> str:
    """The crash that ended a run, or nothing. A run that tracer could not finish is an error."""
    if outcome.reason in ("limit", "error"):
        failure = LimitError if outcome.reason == "limit" else TracerError
        raise failure(f"the run was cut short: {outcome.message}", outcome.fix)
    return f"the run was cut short: {outcome.message}" if outcome.reason == "signal" else ""
