"""`check` as a gate."""

from collections.abc import Iterable, Sequence

from tracer.analysis.verdict import Expectation, ExpectedStatus, Verdict, verdict_of
from tracer.api.assertions import require
from tracer.notices import Notice, Topic
from tracer.record.events import Detail
from tracer.record.recording import Recording
from tracer.render.check.checker import Checker
from tracer.render.check.finding import Finding
from tracer.render.findings import draw_crash, draw_findings
from tracer.trace.trace import Trace


def checked(checker: Checker, recording: Recording, run: Verdict) -> tuple[list[Finding], Verdict]:
    """The findings, and the verdict on the run with them."""
    findings = checker.finish(None if recording.interrupted else recording)
    notes = [Notice(Topic.REMARK, "", note.removesuffix(".")) for note in checker.notes()]
    run = run.after_reading(checker.processes)
    if any(notice.kind in (Topic.NO_USER_CODE, Topic.DEBUG_INFO) for notice in run.notices):
        # The checker knows only that it lacked something, and these say why.
        notes = []
    return findings, run.noting(notes).finding(findings)


def assert_no_bugs(
    trace: Trace,
    ignore: Iterable[str] = (),
    *,
    expect_status: ExpectedStatus | None = None,
    expect_refused: str | Sequence[str] = (),
) -> None:
    """Raise AssertionError unless `tracer check` would pass. The trace needs `detail="steps"`."""
    __tracebackhide__ = True
    expected, checker = (
        Expectation.of(expect_status, expect_refused),
        Checker(trace.processes, ignore),
    )
    trace.require(Detail.STEPS, "checking for stack bugs")
    findings, verdict = checked(trace.feed(checker), trace.recording, verdict_of(trace, expected))
    crash = checker.crash(trace.recording, findings)
    require(verdict, draw_findings(findings) + (draw_crash(crash) if crash else []))
