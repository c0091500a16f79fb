"""The call tree of a run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tracer.record.events import Batch, Kind, Via
from tracer.record.recording import Function
from tracer.trace.metadata import DamagedTrace
from tracer.trace.processes import Processes


@dataclass(eq=False, slots=True)
class Call:
    """One frame, from its `enter` event to its `leave`."""

    function: Function = field(repr=False)
    name: str
    frame: int
    thread: int
    cfa: int
    entered: int
    """The step that entered it."""
    entered_via: str
    left: int = 0
    left_via: str = ""
    size: int = 0
    """Its CFA minus the lowest stack pointer while it ran."""
    parent: "Call | None" = field(default=None, repr=False)
    children: "list[Call]" = field(default_factory=list, repr=False)
    process: int = 0
    inherited: bool = False
    """Whether it is a forked child's copy of a frame, and so no call of its own."""

    @property
    def user(self) -> bool:
        return self.function.user

    def walk(self) -> Iterator["Call"]:
        """This call and all below it, in the order in which they were entered."""
        pending = [self]
        while pending:
            yield (call := pending.pop())
            pending += reversed(call.children)


def read_calls(batches: Iterable[Batch], processes: Processes) -> list[Call]:
    """Every call, in the order in which they were entered."""
    calls: list[Call] = []
    running: dict[int, Call] = {}
    vias = [via.name.lower() for via in Via]
    for batch in batches:
        execution = processes.executions[batch.execution]
        rows = np.flatnonzero(np.isin(np.asarray(batch.kind), (Kind.ENTER, Kind.LEAVE)))
        names = "kind", "flag", "step", "thread", "frame", "addr", "value", "old"
        columns = (np.asarray(getattr(batch, name))[rows].tolist() for name in names)
        for kind, via, step, thread, frame, cfa, value, index in zip(*columns, strict=True):
            if kind == Kind.ENTER:
                function, parent = execution.catalog.functions[index], running.get(value)
                call = Call(function, function.name, frame, thread, cfa, step, vias[via])
                call.process, call.inherited = execution.process, frame in execution.inherited
                if parent:
                    call.parent = parent
                    parent.children.append(call)
                calls.append(running.setdefault(frame, call))
            elif left := running.pop(frame, None):
                left.left, left.left_via, left.size = step, vias[via], value
            else:
                raise DamagedTrace(f"step {step} leaves a frame that is not open")
    return calls
