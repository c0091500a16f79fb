"""The parts of a run: each is one program in one process."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from signal import Signals
from typing import Literal

from tracer.arch import Arch
from tracer.notices import Notice, Topic
from tracer.record.recording import Catalog, Recording

_MOST_NAMED = 8


@dataclass(eq=False)
class Execution:
    """A fork starts one. An exec ends one, and starts another in the same process.

    Its events alone are a whole trace: its registers start at 0, and its frames open and close.
    Steps, thread ids and frame ids are counted over the whole run.
    """

    process: int
    """Processes are numbered as they start, from 0."""
    pid: int
    """What the guest calls the process."""
    via: Literal["start", "fork", "exec"]
    parent: int | None
    """The index of the execution that forked it, or that it replaced."""
    arch: Arch
    program: str
    arguments: tuple[str, ...]
    """What follows argv[0]."""
    catalog: Catalog
    """The executions of one program share it."""
    path: str | None = None
    """The host's file, if an exec loaded the program from one."""
    step: int = 0
    """The steps that had run when it began."""
    thread: int = 0
    """Its first thread. After an exec, that is the one which made the call."""
    inherited: dict[int, int] = field(default_factory=dict)
    """For each frame that a fork gave it, the frame of its parent that it is a copy of."""
    shares_memory: bool = False
    """Whether it ran in its parent's memory, as after a `vfork`."""
    ending: Recording | None = None
    """Set when it ends, with no notices: those are the run's."""


def signal_name(number: int) -> str:
    return next((known.name for known in Signals if known == number), f"signal {number}")


def deaths_in(executions: list[Execution]) -> Iterator[Notice]:
    """The children that a signal ended. Tests kill them on purpose, so this fails no gate."""
    victims = defaultdict(list)
    for each in executions:
        if each.process and each.ending and not each.ending.interrupted:
            outcome = each.ending.outcome
            if outcome.reason == "signal" and outcome.signal:
                victims[each.program, outcome.signal].append(str(each.process))
    for (program, number), processes in victims.items():
        who = f"process{'es' * (len(processes) > 1)} {', '.join(processes[:_MOST_NAMED])}"
        more = f" and {len(processes) - _MOST_NAMED:,} more" * (len(processes) > _MOST_NAMED)
        cause = f"{who}{more} ({program}) died of {signal_name(number)}"
        yield Notice(Topic.REMARK, f"process {processes[0]}", cause)
