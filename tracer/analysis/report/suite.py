"""The report on a suite: its merged figures, how they fare, and the verdict on its runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tracer.analysis.report.figures import Figure, FunctionId, Table
from tracer.analysis.report.limits import Judgement, Limits, judge
from tracer.analysis.report.merge import Merged, Run
from tracer.analysis.verdict import Verdict
from tracer.notices import Notice, Notices, Topic
from tracer.text import clipped, counted

# Suites have skips, expected failures and helper scripts, which their build system judges.
_LEFT_TO_THE_SUITE = Topic.SIGNAL, Topic.EXIT_STATUS, Topic.NO_USER_CODE


@dataclass(frozen=True)
class Report:
    merged: Merged
    judgement: Judgement
    verdict: Verdict

    @property
    def runs(self) -> Sequence[Run]:
        return self.merged.runs

    @property
    def functions(self) -> Sequence[Figure]:
        """The public ones first, and then by peak."""
        return self.judgement.table.functions

    @property
    def never_ran(self) -> Sequence[FunctionId]:
        """The public ones first."""
        return sorted(self.judgement.table.never_ran, key=lambda f: f not in self.merged.public)

    @property
    def status(self) -> int:
        """What `tracer report` exits with."""
        return self.verdict.status

    def __repr__(self) -> str:
        counts = counted(len(self.runs), "run"), counted(len(self.functions), "function")
        return f"<Report of {', '.join(counts)}, status {self.status}>"


def report_on(merged: Merged, limits: Limits) -> Report:
    verdict = Verdict(tuple(_notices(merged.runs)))
    is_complete = all(notice.kind.status <= 1 for notice in verdict.notices)
    table = Table(
        *(merged.functions, merged.threads, merged.library, merged.never_ran, merged.inlined),
        arch=", ".join(sorted({build.arch for build in merged.builds})),
        compiler=", ".join(sorted({build.compiler for build in merged.builds} - {""})),
    )
    judgement = judge(table, limits, is_complete)
    return Report(merged, judgement, verdict.finding(merged.findings or not judgement.passed))


def _notices(runs: Sequence[Run]) -> Iterator[Notice]:
    """Each once, with the first test that had it."""
    tests, kept = defaultdict(list), Notices()
    for run in runs:
        for notice in run.notices:
            if notice.kind not in _LEFT_TO_THE_SUITE:
                tests[notice].append(run.command)
    for notice, commands in tests.items():
        others = f" and {counted(len(commands) - 1, 'other')}" if len(commands) > 1 else ""
        named = replace(notice, cause=f"`{clipped(min(commands), 60)}`{others}: {notice.cause}")
        kept.add(named.kind, named.subject, named.cause, named.fix)
    yield from kept
    if not any(run.has_user_code for run in runs):
        fix = "put `tracer exec` before the project's own programs"
        yield Notice(Topic.NO_USER_CODE, "", "no run had user code", fix)
