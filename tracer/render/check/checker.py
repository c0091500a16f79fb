"""A run's findings."""

from collections.abc import Iterable
from dataclasses import replace

from tracer.analysis.check.crashes import cause_of_crash
from tracer.analysis.check.model import Bug, Reason
from tracer.analysis.check.run import Check
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.render.check.finding import Finding, known_rules
from tracer.trace.program import Program


class Checker:
    """A fold over the events of `--detail steps`."""

    def __init__(self, program: Program, ignore: Iterable[str] = ()) -> None:
        self._program, self._ignored, self._check = program, known_rules(ignore), Check(program)

    def feed(self, batch: Batch) -> None:
        self._check.feed(batch)

    def finish(self, recording: Recording | None) -> list[Finding]:
        """Findings of one rule on one line fold into the first."""
        folded: dict[tuple[object, ...], Finding] = {}
        # An overrun is better told by its object than by the canary that it hits.
        for bug in sorted(self._check.bugs(recording), key=lambda b: b.reason == Reason.CANARY):
            finding = self._explain(bug)
            if finding.rule not in self._ignored:
                register = bug.detail if bug.reason == Reason.CLOBBERED else None
                key = finding.rule, finding.location, None if finding.line else bug.pc, register
                first = folded.get(key, finding)
                folded[key] = replace(first, count=max(first.count, finding.count))
        return sorted(folded.values(), key=lambda finding: finding.step)

    def cause_of_crash(self, recording: Recording) -> Finding | None:
        bug = cause_of_crash(self._check.bugs(recording), recording)
        return self._explain(bug) if bug else None

    def notes(self) -> list[str]:
        """What the run was not checked for."""
        if self._check.knows_variables or not any(f.user for f in self._program.functions):
            return []
        return ["the program has no debug information, so its variables were not checked; use -g."]

    def _explain(self, bug: Bug) -> Finding:
        from tracer.render.check.explain import explain

        return explain(self._program, bug)
