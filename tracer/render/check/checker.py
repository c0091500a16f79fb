"""A run's findings."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from tracer.analysis.check.crashes import cause_of_crash
from tracer.analysis.check.model import Bug, Reason
from tracer.analysis.check.run import Check
from tracer.config import find_config
from tracer.record.events import Batch
from tracer.record.executions import Execution
from tracer.record.recording import Recording
from tracer.render.check.finding import Finding, known_rules
from tracer.render.check.switches import switches_in
from tracer.text import counted
from tracer.trace.processes import PerProgram, Processes
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.analysis.check.entry import EntryReturn

_OF_A_REGISTER = Reason.CLOBBERED, Reason.STALE_REGISTER


class Checker(PerProgram[Check]):
    """A fold over the events of `--detail steps`."""

    def __init__(self, processes: Processes, ignore: Iterable[str] = ()) -> None:
        self._ignored, self._config = known_rules(ignore), find_config()
        self._switches, self._switched_off = switches_in(self._config), 0
        self._entry: EntryReturn | None = None
        if processes.program.header.entry:
            from tracer.analysis.check import entry

            self._entry = entry.EntryReturn(processes.program)
        super().__init__(processes, partial(Check, processes))

    def feed(self, batch: Batch) -> None:
        super().feed(batch)
        if self._entry:
            self._entry.feed(batch)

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
        found = [
            *folded.values(),
            *(f for f in self._breaches(recording) if f.rule not in self._ignored),
        ]
        kept = [f for f in found if not any(each.covers(f) for each in self._switches)]
        self._switched_off = len(found) - len(kept)
        return sorted(kept, key=lambda finding: finding.step)

    def _breaches(self, recording: Recording | None) -> list[Finding]:
        """The shadow machine follows the usual callee-saved registers, and says more of them."""
        returned, program = recording and recording.outcome.returned, self.processes.program
        if not (returned and returned.breaches and self._entry and (place := self._entry.place)):
            return []
        from tracer.render.check.calls import breach

        others = (b for b in returned.breaches if b.register not in program.arch.callee_saved)
        return [breach(program, place, returned, each) for each in others]

    def cause_of_crash(self, recording: Recording) -> Finding | None:
        """That of the first process."""
        program = self.processes.program_of(self._first_process)
        bugs = self.folds[program].bugs(recording) if program in self.folds else []
        bug = cause_of_crash([bug for bug in bugs if not bug.process], recording)
        return _explain(program, bug) if bug else None

    def crash(self, recording: Recording, findings: list[Finding]) -> Finding | None:
        """Where a signal ended the first process, unless one of `findings` tells why. No rule."""
        if recording.outcome.reason != "signal" or recording.interrupted:
            return None
        cause = self.cause_of_crash(recording)
        if cause and any(cause.location == finding.location for finding in findings):
            return None
        from tracer.render.check.places import finding

        program = self.processes.program_of(self._first_process)
        endings = self.folds[program].endings if program in self.folds else {}
        end = endings.get((self._first_process, recording.thread))
        message = "the program crashed here, and no finding explains it"
        return finding(program, end, "", message) if end else None

    @property
    def _first_process(self) -> Execution:
        return next(each for each in reversed(self.processes.executions) if not each.process)

    def notes(self) -> list[str]:
        """What the run was not checked for."""
        names = (
            program.header.program if len(self.folds) > 1 else "the program"
            for program, check in self.folds.items()
            if program.catalog.has_user_code and not check.knows_variables
        )
        switched = f"{self._config.path} switches off {counted(self._switched_off, 'finding')}."
        return [switched] * bool(self._switched_off) + [
            f"{name} has no debug information, so its variables were not checked; use -g."
            for name in dict.fromkeys(names)
        ]


def _explain(program: Program, bug: Bug) -> Finding:
    from tracer.render.check.explain import explain

    return replace(explain(program, bug), process=bug.process)
