"""The overview of two data directories."""

from collections.abc import Iterator

from tracer.analysis.diff.sizes import SizeChange
from tracer.analysis.diff.suites import suite_changes
from tracer.analysis.report.merge import Merged
from tracer.render.diff.labels import listed
from tracer.render.diff.overview import Overview
from tracer.text import counted


def suites_overview(left: Merged, right: Merged, labels: tuple[str, str]) -> Overview:
    changes = {each.change: each for each in suite_changes(left, right)}

    def reasons(change: SizeChange) -> list[str]:
        _, gone, new = changes[change]
        came = [f"new `{local.declaration}`" for local in new]
        went = [f"`{local.declaration}` left the stack" for local in gone]
        return came[:1] + went[:1] if change.frame_growth > 0 else went[:1] + came[:1]

    first, second = (max((t.peak or 0 for t in s.threads), default=0) for s in (left, right))
    notes = (*_cautions(left, right, labels), *_cautions(right, left, labels[::-1]))
    return Overview(labels, tuple(changes), (first, second), notes, reasons)


def _cautions(suite: Merged, other: Merged, labels: tuple[str, str]) -> Iterator[str]:
    """What may make one side's figures smaller for no change in its code."""
    label = labels[0]
    statuses = {run.program: set[int | None]() for run in other.runs}
    for run in other.runs:
        statuses[run.program].add(run.status)
    if alone := {run.program for run in suite.runs} - statuses.keys():
        yield f"Only {label} has runs of {listed(tuple(sorted(alone)))}."
    if failed := {r.program for r in suite.runs if r.status and statuses.get(r.program) == {0}}:
        yield f"Only in {label} did {listed(tuple(sorted(failed)))} fail."
    troubles = {r.program: n for r in suite.runs for n in r.notices if n.kind.status > 1}
    for program, notice in list(troubles.items())[:1]:
        count = counted(len(troubles), "program")
        yield f"In {label}, tracer did not run {count} rightly. In {program}, {notice.cause}."
    if dropped := suite.dropped.total():
        yield f"In {label}, {counted(dropped, 'run')} of earlier builds did not count."
