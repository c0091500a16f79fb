"""A run's findings."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from tracer.analysis.check.crashes import cause_of_crash
from tracer.analysis.check.model import Bug, Reason
from tracer.analysis.check.run import Check
from tracer.record.recording import Recording
from tracer.render.check.finding import Finding, known_rules
from tracer.trace.processes import PerProgram, Processes
from tracer.trace.program import Program

_OF_A_REGISTER = Reason.CLOBBERED, Reason.STALE_REGISTER


class Checker(PerProgram[Check]):
    """A fold over the events of `--detail steps`."""

    def __init__(self, processes: Processes, ignore: Iterable[str] = ()) -> None:
        self._ignored = known_rules(ignore)
        super().__init__(processes, partial(Check, processes))

    def finish(self, recording: Recording | None) -> list[Finding]:
        """Findings of one rule on one line fold into the first, in whichever process."""
        folded: dict[tuple[object, ...], Finding] = {}
        bugs = [(p, bug) for p, check in self.folds.items() for bug in check.bugs(recording)]
        # An overrun is better told by its object than by the canary that it hits.
        for program, bug in sorted(bugs, key=lambda pair: pair[1].reason == Reason.CANARY):
            finding = _explain(program, bug)
            if finding.rule not in self._ignored:
                register = bug.detail if bug.reason in _OF_A_REGISTER else None
                key = finding.rule, finding.location, None if finding.line else bug.pc, register
                first = folded.get(key, finding)
                folded[key] = replace(first, count=max(first.count, finding.count))
        return sorted(folded.values(), key=lambda finding: finding.step)

    def cause_of_crash(self, recording: Recording) -> Finding | None:
        """That of the first process."""
        last = next(each for each in reversed(self.processes.executions) if not each.process)
        program = self.processes.program_of(last)
        bugs = self.folds[program].bugs(recording) if program in self.folds else []
        bug = cause_of_crash([bug for bug in bugs if not bug.process], recording)
        return _explain(program, bug) if bug else None

    def notes(self) -> list[str]:
        """What the run was not checked for."""
        names = (
            program.header.program if len(self.folds) > 1 else "the program"
            for program, check in self.folds.items()
            if program.catalog.has_user_code and not check.knows_variables
        )
        return [
            f"{name} has no debug information, so its variables were not checked; use -g."
            for name in dict.fromkeys(names)
        ]


def _explain(program: Program, bug: Bug) -> Finding:
    from tracer.render.check.explain import explain

    return replace(explain(program, bug), process=bug.process)
