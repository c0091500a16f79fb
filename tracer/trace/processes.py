"""The processes of a run, and the two ways to share its events out among analyses."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from tracer.errors import UsageError
from tracer.linux.ids import PID
from tracer.record.events import Batch
from tracer.record.executions import Execution
from tracer.record.recording import Recording
from tracer.trace.program import Program


class Fold(Protocol):
    """An analysis that sees each batch once, in order."""

    def feed(self, batch: Batch) -> None: ...


AnyFold = TypeVar("AnyFold", bound=Fold)
Kept = TypeVar("Kept")


class Processes:
    """While a run is being recorded, `executions` grows ahead of its events."""

    def __init__(
        self,
        program: Program,
        executions: list[Execution],
        describe: Callable[[Execution], Program] | None = None,
    ) -> None:
        """`describe` is asked once for each program but the first."""
        self.program = program
        """The one that the run began with."""
        self.executions = executions
        self.sizes: dict[int, int] = {}
        """How many events an execution has, known by the time that another's follow its last."""
        self._describe = describe
        self._programs = {id(program.catalog): program}

    @classmethod
    def single(cls, program: Program, ending: Recording | None = None) -> "Processes":
        """That of a run with no fork or exec."""
        header = program.header
        named = header.arch, header.program, header.arguments
        only = Execution(0, PID, "start", None, *named, program.catalog)
        only.ending = ending and replace(ending, notices=())
        return cls(program, [only])

    @property
    def programs(self) -> list[Program]:
        """Each that ran, once and in order."""
        return list(dict.fromkeys([self.program, *map(self.program_of, self.executions)]))

    def program_of(self, execution: Execution) -> Program:
        """Executions of one file share it, and so all that has been worked out about its code."""
        if id(execution.catalog) not in self._programs:
            assert self._describe is not None
            self._programs[id(execution.catalog)] = self._describe(execution)
        return self._programs[id(execution.catalog)]

    def find(self, process: int | str) -> int:
        """The index of an execution. `2.1` is the first program of process 2.

        `2` is its last program with user code, or else its last.
        """
        match = re.fullmatch(r"([0-9]{1,9})(?:\.([1-9][0-9]{0,8}))?", str(process))
        found = [n for n, e in enumerate(self.executions) if match and e.process == int(match[1])]
        if not match or not found:
            last = max(execution.process for execution in self.executions)
            raise UsageError(f"there is no process {process}", f"They go from 0 to {last}.")
        if not match[2]:
            return max(found, key=lambda n: (self.executions[n].catalog.has_user_code, n))
        if int(match[2]) > len(found):
            raise UsageError(
                f"process {match[1]} did not run so many programs",
                f"Its last is {match[1]}.{len(found)}.",
            )
        return found[int(match[2]) - 1]


class PerProgram(Generic[AnyFold]):
    """A fold for each program, to which that program's processes look like threads.

    It suits an analysis of frames. Registers and stack bytes need `PerExecution`.
    """

    def __init__(self, processes: Processes, start: Callable[[Program], AnyFold]) -> None:
        self.processes, self._start = processes, start
        self.folds = {processes.program: start(processes.program)}

    def feed(self, batch: Batch) -> None:
        self.of(batch).feed(batch)

    def of(self, batch: Batch) -> AnyFold:
        program = self.processes.program_of(self.processes.executions[batch.execution])
        if program not in self.folds:
            self.folds[program] = self._start(program)
        return self.folds[program]


class PerExecution(Generic[Kept]):
    """Keeps something for each execution, from its first batch until its last has gone by.

    When a fork's child starts, what its parent has in `running` is as of the fork.
    """

    def __init__(
        self,
        processes: Processes,
        start: Callable[[Execution], Kept],
        end: Callable[[Execution, Kept], object] = lambda *_: None,
    ) -> None:
        self.running: dict[int, Kept] = {}
        self._processes, self._start, self._end = processes, start, end
        self._seen: dict[int, int] = {}
        self._latest = 0

    def of(self, batch: Batch) -> Kept:
        """To be called once for each batch, in order."""
        index, latest = batch.execution, self._latest
        if index != latest and self._seen.get(latest) == self._processes.sizes.get(latest, -1):
            self._retire(latest)
        if index not in self.running:
            self.running[index] = self._start(self._processes.executions[index])
        self._seen[index], self._latest = self._seen.get(index, 0) + len(batch), index
        return self.running[index]

    def close(self) -> None:
        """End those that are left."""
        for index in list(self.running):
            self._retire(index)

    def _retire(self, index: int) -> None:
        del self._seen[index]
        self._end(self._processes.executions[index], self.running.pop(index))
