"""What may count in the totals of a sweep."""

from tracer.analysis.verdict import Expectation, verdict_of
from tracer.errors import TracerError

_SKIPPED = "skipped: "


def skipped(reason):
    """The result of a case that tested nothing."""
    return {_SKIPPED + reason: 1}


def tested_something(counts):
    return any(number for name, number in counts.items() if not name.startswith(_SKIPPED))


def unchanged(trace):
    """A run that tracer changed, or stopped at an instruction, shows nothing by its silence."""
    notices = verdict_of(trace, Expectation("any")).notices
    changes = [str(notice) for notice in notices if notice.kind.status == TracerError.status]
    assert not changes, f"tracer changed the run: {' '.join(changes)}"
    return trace
