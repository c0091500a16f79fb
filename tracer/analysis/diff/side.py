"""One side of a comparison: a run, or a program that does not run."""

from dataclasses import dataclass

from tracer.analysis.diff.outputs import Output
from tracer.analysis.diff.routines import Routines
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.usage.measure import RunUsage
from tracer.binary.usercode import UserRules
from tracer.linux.world import Outcome
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.trace.processes import PerProgram, Processes
from tracer.trace.program import Program
from tracer.trace.trace import Trace


class SideFold:
    """All that a comparison needs of a run, in one pass."""

    def __init__(self, processes: Processes) -> None:
        self.layouts, self.usage = PerProgram(processes, Layouts), RunUsage(processes)
        self.output = Output()

    def feed(self, batch: Batch) -> None:
        for fold in self.layouts, self.usage, self.output:
            fold.feed(batch)


@dataclass(frozen=True)
class Run:
    """What all the processes of a run did together."""

    output: Output
    outcome: Outcome
    peak: int


@dataclass(frozen=True)
class Side:
    programs: tuple[Routines, ...]
    """Each that has user code, in the order in which they ran."""
    run: Run | None

    @classmethod
    def of(cls, trace: Trace) -> "Side":
        return cls.of_run(trace.feed(SideFold(trace.processes)), trace.recording, UserRules())

    @classmethod
    def of_run(cls, fold: SideFold, recording: Recording, rules: UserRules) -> "Side":
        usage, folds = fold.usage.finish(recording), fold.layouts.folds
        finished = recording.outcome.reason == "exited"
        programs = [p for p in folds if p.catalog.has_user_code] or [*folds][:1]
        routines = (Routines(folds[p], rules, finished, usage.functions) for p in programs)
        return cls(tuple(routines), Run(fold.output, recording.outcome, usage.peak))

    @classmethod
    def of_code(cls, program: Program, rules: UserRules) -> "Side":
        return cls((Routines(Layouts.predicted(program, rules), rules),), None)

    @property
    def program(self) -> Program:
        return self.programs[0].program

    def without_run(self) -> "Side":
        return Side((self.programs[0].predicted,), None)
