"""The moments that a reader can jump to: the peak, the findings and the end."""

from collections.abc import Iterator
from typing import Literal, TypedDict

import numpy as np

from tracer.analysis.check.run import check
from tracer.analysis.usage.measure import usage_of
from tracer.analysis.usage.moment import peak_step
from tracer.render.page.captions import as_sentence
from tracer.render.page.packing import Columns
from tracer.text import counted, printable
from tracer.trace.trace import Trace


class Mark(TypedDict):
    kind: Literal["peak", "finding", "crash", "end"]
    moment: int
    name: str
    text: str


def marks_of(trace: Trace, moments: Columns, ends: bool) -> Iterator[Mark]:
    """`ends` says whether the last moment is the run's end."""
    steps = moments["step"]
    yield _peak(trace, moments, ends)
    for finding in check(trace):
        if steps[0] <= finding.step and (finding.step <= steps[-1] or ends):
            moment = min(int(np.searchsorted(steps, finding.step)), len(steps) - 1)
            text = printable(f"{finding.message}.")
            yield Mark(kind="finding", moment=moment, name=finding.rule, text=text)
    if ends:
        yield _ending(trace, len(steps) - 1)


def _ending(trace: Trace, moment: int) -> Mark:
    outcome = trace.outcome
    text = printable(f"{as_sentence(outcome.message)} {outcome.fix}".strip())
    if outcome.reason == "signal":
        return Mark(kind="crash", moment=moment, name="Crash", text=text)
    if outcome.reason == "exited":
        text = f"The program exits with status {outcome.status}."
    name = "End" if outcome.reason == "exited" else "Cut short"
    return Mark(kind="end", moment=moment, name=name, text=text)


def _peak(trace: Trace, moments: Columns, ends: bool) -> Mark:
    steps, peak = moments["step"], usage_of(trace).deepest
    step = peak_step(trace, peak) if peak and (ends or trace.outcome.reason != "limit") else -1
    if peak is None or not steps[0] <= step <= steps[-1]:
        moment = int(moments["depth"].argmax())
        text = "deepest on this page"
        return Mark(kind="peak", moment=moment, name="Peak", text=text)
    moment = int(np.searchsorted(steps, step))
    in_library = bool(moments["between"][moment] and not peak.path[-1].user and moment)
    # The page does not go into a library: it stops where the call begins.
    moment -= in_library
    text = f"peak{', within this call' * in_library}: {counted(peak.peak, 'byte')}"
    return Mark(kind="peak", moment=moment, name="Peak", text=text)
