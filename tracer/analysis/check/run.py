"""Checks a run: feeds the shadow machine, answers its questions, and collects the bugs."""

from dataclasses import dataclass, replace
from signal import SIGBUS, SIGSEGV
from typing import TYPE_CHECKING, Any

from tracer.analysis.check import crashes
from tracer.analysis.check._machine import NOTE_SIZE, Shadow
from tracer.analysis.check.exemptions import Run, is_exempt
from tracer.analysis.check.forms import CONSTANT, Forms
from tracer.analysis.check.functions import FunctionFacts
from tracer.analysis.check.library import argument_modes
from tracer.analysis.check.meanings import Meaning, meaning_of
from tracer.analysis.check.members import array_at
from tracer.analysis.check.model import Bug, Reason, Style
from tracer.errors import UsageError
from tracer.record.events import Batch
from tracer.record.executions import Execution
from tracer.record.recording import Function, Recording
from tracer.trace.processes import PerExecution, Processes
from tracer.trace.program import Program
from tracer.trace.state import State

if TYPE_CHECKING:
    from tracer.analysis.check.contents import Inspector
    from tracer.analysis.layout.layouts import Layouts

_LONGEST_FORMAT = 1024


@dataclass
class _Entry:
    bug: Bug
    counted: tuple[int, Reason] | None
    """The instruction and reason under which the machine counts it, if it does."""
    needs_fault: bool = False
    needs_return: bool = False
    execution: Execution | None = None


class Check:
    """A fold over the events of `--detail steps`, for the processes of one program."""

    shadow: Shadow
    """That of the process which ran last."""

    def __init__(self, processes: Processes, program: Program) -> None:
        self.program, self._forms = program, Forms(program)
        self.places = self._forms.places
        self._shadows = PerExecution(processes, self._start, self._end)
        self._execution: Execution | None = None
        self._layouts: Layouts | None = None
        self._facts: dict[tuple[int | None, int], FunctionFacts] = {}
        self._entries: list[_Entry] = []
        self._written: dict[int, list[_Entry]] = {}
        """The entries that draw a write into an open frame, by that frame's id."""
        self._overflows = 0
        self.endings: dict[tuple[Execution | None, int], Bug] = {}
        """Where each thread stood as it ended."""
        self.failure: BaseException | None = None
        self.operations: list[int] = []
        """The machine's record of each instruction, by its address in host memory."""

    def feed(self, batch: Batch) -> None:
        start, (execution, self._state, shadow) = 0, self._shadows.of(batch)
        if self._execution not in (None, execution):
            shadow.take_over(self.shadow)
        self._execution, self.shadow = execution, shadow
        for overflow in self.program.catalog.stacks.overflows[self._overflows :]:
            row = crashes.first_use(batch, start, overflow)
            if row is None:
                break
            self.shadow.advance(batch, start, row)
            bug = crashes.overflow(self.program, self.shadow.overflow(), overflow.stack)
            self._add(_Entry(replace(bug, pc=bug.pc or overflow.pc), None))
            start, self._overflows = row, self._overflows + 1
        self.shadow.advance(batch, start, len(batch))

    def _start(self, execution: Execution) -> tuple[Execution, State, Shadow]:
        state = State(self.program.arch, self.program.functions, note_size=NOTE_SIZE)
        shadow = Shadow(self.program.target, state, self)
        if execution.via == "fork":
            if execution.parent not in self._shadows.running:
                raise UsageError(
                    "a forked process cannot be checked without its parent", "Check the whole run."
                )
            shadow.inherit(self._shadows.running[execution.parent][2], execution.inherited)
        return execution, state, shadow

    def _end(self, execution: Execution, ended: tuple[Execution, State, Shadow]) -> None:
        if execution.shares_memory and execution.parent in self._shadows.running:
            ended[2].give_back(self._shadows.running[execution.parent][2])

    def bugs(self, recording: Recording | None) -> list[Bug]:
        """In the order in which they were seen. Without `recording`, the run was interrupted."""
        found = []
        for entry in self._entries:
            count = self.shadow.count(*entry.counted) if entry.counted else 1
            ending = entry.execution.ending if recording and entry.execution else None
            if (
                count
                and not entry.needs_return
                and (not entry.needs_fault or _faulted(entry.bug, ending))
            ):
                found.append(replace(entry.bug, count=count))
        return found

    @property
    def knows_variables(self) -> bool:
        """Whether any user function is described, or has no variables because it is assembly."""
        users = (self.facts(function) for function in self.program.functions if function.user)
        return any(facts.subprogram or facts.style == Style.ASSEMBLY for facts in users)

    def facts(self, function: Function) -> FunctionFacts:
        key = function.module, function.start
        if key not in self._facts:
            self._facts[key] = FunctionFacts(self.program, function)
        return self._facts[key]

    # The machine's questions.

    def facts_at(self, index: int) -> FunctionFacts:
        return self.facts(self.program.functions[index])

    def describe_function(self, index: int) -> tuple[dict[str, int], list[dict[str, int]]]:
        facts = self.facts_at(index)
        return facts.traits(self.places, CONSTANT), facts.entries

    def describe_instruction(self, pc: int, function: int) -> tuple[dict[str, Any], dict[str, int]]:
        """`Form` and `Meaning` of _model.pxd."""
        facts, instruction = self.facts_at(function), self.program.instruction_at(pc)
        is_plain = facts.style == Style.UNOPTIMIZED
        meaning = meaning_of(facts, instruction) if instruction and is_plain else Meaning()
        return vars(self._forms.at(pc)), meaning._asdict()

    def describe_arguments(self, index: int, format: int) -> bytes:
        text = self.program.read(format, _LONGEST_FORMAT) if format else b""
        symbol = self.program.functions[index].symbol
        return argument_modes(symbol, text.partition(b"\0")[0], self.program.arch.word).encode()

    def text_end(self, function: int, variable: int, offset: int) -> int:
        """The end of the character array at an offset in a variable, or 0 if there is none."""
        array = array_at(self.facts_at(function).locals[variable].variable.type, offset)
        return array.end if array and array.type.inner.plain.character and not array.is_last else 0

    def consider(self, bug: Bug) -> None:
        if bug.reason in (Reason.HANDLED_FAULT, Reason.END):
            self._consider_fault(bug)
        elif not is_exempt(Run(self.program, self.facts, self.shadow), bug):
            # Coroutines that share a stack have their frames copied away, and back before they run.
            owner = bug.referent.frame if bug.referent and bug.reason <= Reason.CANARY else None
            is_waiting = bool(owner) and owner not in bug.frames
            self._add(_Entry(bug, (bug.pc, bug.reason), needs_return=is_waiting))

    def close_frame(self, id: int, returns: bool) -> None:
        for entry in self._written.pop(id, ()):
            if contents := entry.bug.contents:
                entry.bug = replace(
                    entry.bug, contents=self._inspector.completed(entry.bug, contents)
                )
                slot = contents.at(entry.bug.detail) if entry.needs_return and returns else None
                if slot and self._state.read(slot.start, len(slot.before)) != slot.before:
                    entry.needs_return = False

    def _consider_fault(self, fault: Bug) -> None:
        is_last, has_extents = fault.reason == Reason.END, self.program.catalog.stacks.by_end
        if is_last:
            self.endings[self._execution, fault.thread] = fault
        stack = None if has_extents else crashes.unrecorded_stack(fault, self._state.stacks)
        if stack:
            self._add(_Entry(crashes.overflow(self.program, fault, stack), None))
        elif is_last and (bug := crashes.faulting_access(self.program, fault)):
            self._add(_Entry(bug, None, needs_fault=True))

    def _add(self, entry: _Entry) -> None:
        assert self._execution is not None
        entry.bug = replace(self._inspector.inspect(entry.bug), process=self._execution.process)
        entry.execution = self._execution
        self._entries.append(entry)
        if entry.bug.contents and entry.bug.access.writes:
            self._written.setdefault(entry.bug.contents.frame.id, []).append(entry)

    @property
    def _inspector(self) -> "Inspector":
        from tracer.analysis.check.contents import Inspector
        from tracer.analysis.layout.layouts import Layouts

        self._layouts = self._layouts or Layouts(self.program)
        return Inspector(self._layouts, self._state, self.shadow)


def _faulted(bug: Bug, recording: Recording | None) -> bool:
    is_fault = recording and recording.outcome.signal in (SIGSEGV, SIGBUS)
    return bool(recording and is_fault and (recording.pc, recording.thread) == (bug.pc, bug.thread))
