"""The moments that a reader can jump to: the peak, the findings and the end."""

from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict

import numpy as np

from tracer.analysis.usage.measure import usage_of
from tracer.analysis.usage.moment import peak_step
from tracer.render.check.checker import Checker
from tracer.render.check.finding import Finding
from tracer.render.page.captions import as_sentence
from tracer.render.page.packing import NONE, Columns
from tracer.text import counted, printable
from tracer.trace.trace import Trace


class Mark(TypedDict):
    kind: Literal["peak", "finding", "crash", "end"]
    moment: int
    name: str
    text: str
    change: NotRequired[str]


def findings_of(trace: Trace) -> list[Finding]:
    """Those of every process of the run that a trace is part of."""
    whole = trace.origin[0] if trace.origin else trace
    return whole.feed(Checker(whole.processes)).finish(whole.recording)


def marks_of(trace: Trace, moments: Columns, ends: bool, findings: list[Finding]) -> Iterator[Mark]:
    """`ends` says whether the last moment is the run's end."""
    steps = moments["step"]
    yield from _peaks(trace, moments, ends)
    for finding in findings:
        if finding.process != trace.executions[0].process or finding.step > trace.steps:
            continue
        if steps[0] <= finding.step and (finding.step <= steps[-1] or ends):
            moment = min(int(np.searchsorted(steps, finding.step)), len(steps) - 1)
            text, change = printable(f"{finding.message}."), _change(trace, finding)
            yield Mark(kind="finding", moment=moment, name=finding.rule, text=text, change=change)
    if ends:
        yield ending(trace, len(steps) - 1)


def _change(trace: Trace, finding: Finding) -> str:
    """`return address: was main+0x1e, is now 0x41414141`."""
    if finding.old is None or finding.new is None:
        return ""

    def spelled(value: int) -> str:
        name = trace.program.name_at(value)
        return f"{value:#x} ({name})" if name else f"{value:#x}"

    whose = f"{finding.variable}: " if finding.variable else ""
    return printable(f"{whose}was {spelled(finding.old)}, is now {spelled(finding.new)}")


def ending(trace: Trace, moment: int) -> Mark:
    outcome = trace.outcome
    text = printable(f"{as_sentence(outcome.message)} {outcome.fix}".strip())
    if outcome.reason == "signal":
        return Mark(kind="crash", moment=moment, name="Crash", text=text)
    if outcome.reason == "exited":
        text = f"The program exits with status {outcome.status}."
    if outcome.reason == "exec":
        text = "The process goes on with another program."
    name = "End" if outcome.reason in ("exited", "exec") else "Cut short"
    return Mark(kind="end", moment=moment, name=name, text=text)


def _peaks(trace: Trace, moments: Columns, ends: bool) -> Iterator[Mark]:
    """The peak of `tracer usage`. If that is in a library or off the page, the page's own too."""
    steps, peak = moments["step"], usage_of(trace).deepest
    known = peak and (ends or trace.outcome.reason != "limit")
    if peak and known and steps[0] <= (step := peak_step(trace, peak)) <= steps[-1]:
        moment, size = int(np.searchsorted(steps, step)), counted(peak.peak, "byte")
        if peak.path[-1].user:
            yield Mark(kind="peak", moment=moment, name="Peak", text=f"peak: {size}")
            return
        if moment and moments["between"][moment]:
            # The page does not go into a library: it stops where the call begins.
            text = f"peak, within this call: {size}"
            yield Mark(kind="peak", moment=moment - 1, name="Peak", text=text)
    depths = np.where(moments["next"] == NONE, 0, moments["depth"])
    first = int(depths.argmax())
    # At the end of that stretch, the deepest frame is filled in.
    moment = first + int(np.append(depths[first:] != depths[first], True).argmax()) - 1
    text = f"deepest in your code: {counted(int(moments['depth'][moment]), 'byte')}"
    yield Mark(kind="peak", moment=moment, name="Peak", text=text)
