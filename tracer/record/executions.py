"""The parts of a run: each is one program in one process."""

from dataclasses import dataclass, field
from typing import Literal

from tracer.arch import Arch
from tracer.record.recording import Catalog, Recording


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
    ending: Recording | None = None
    """Set when it ends, with no notices: those are the run's."""
