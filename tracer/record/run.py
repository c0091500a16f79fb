"""What all the executions of a run share: its settings, its limits and its stream of batches."""

from collections import deque
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from itertools import count
from typing import Protocol

from tracer.errors import LimitError
from tracer.linux.monitor import Program
from tracer.machine.memory import Memory
from tracer.notices import Notice, Notices
from tracer.record._hooks import Hooks
from tracer.record.buffers import Buffer
from tracer.record.events import BATCHES_KEPT, Detail, Sink
from tracer.record.executions import Execution
from tracer.record.family import Family
from tracer.record.probe import Probe
from tracer.record.recording import Catalog, Function, Recording

DEFAULT_MAX_STEPS = 2_000_000_000
UNKEPT_MAX_STEPS = 10 * DEFAULT_MAX_STEPS
"""The default where no trace is kept."""
UNLIMITED = 1 << 62
SYSTEM_CALL_STEPS = 200
"""A system call takes at least as long as this many steps."""

_EXECUTION_STEPS = 100_000
"""Likewise, a fork or an exec."""
_FEWEST_SYSTEM_CALLS, _FEWEST_EXECUTIONS = 1_000_000, 2_000
_MOST_IDLE = 8
"""The engines that are kept for programs which may run again."""
_SLICE = 1 << 20
"""Steps between two looks at the progress line and at Ctrl-C."""


@dataclass(frozen=True)
class Settings:
    """What to record."""

    detail: Detail = Detail.WRITES
    max_steps: int | None = None
    user: tuple[str, ...] = ()
    """Patterns for the functions or libraries that count as user code too."""
    not_user: tuple[str, ...] = ()
    objects: bool = True
    """Whether steps come with the flags, the vector registers, the heap and the globals."""
    probe: Probe | None = None
    """It cannot be combined with `objects`, since a call has only one watcher."""


class Writer(Protocol):
    """Whoever is adding events."""

    failure: BaseException | None

    def step_aside(self) -> None:
        """Hand on the events so far."""


class Run:
    """Sends events to `sink`. `poll` is called often, and may end the run."""

    hooks: Hooks
    """Those that ran last, and so have the counts of steps and frames."""

    def __init__(
        self,
        settings: Settings,
        executions: list[Execution],
        sink: Sink,
        poll: Callable[[int], None],
    ) -> None:
        self.settings = settings
        self._limit = DEFAULT_MAX_STEPS if settings.max_steps is None else settings.max_steps
        self.current: Writer | None = None
        self.notices: dict[Notice, None] = {}
        self.next_pause = self.system_calls = 0
        self.next_process = count(1).__next__
        self._executions, self._sink, self._poll = executions, sink, poll
        # Besides those that a sink may keep, one is being filled and one is being handed on.
        self._buffers = deque(Buffer(will_fill=n > 0) for n in range(BATCHES_KEPT + 2))
        self._families: list[Family] = []
        self._catalogs: dict[object, Catalog] = {}
        self._indices: dict[int, dict[Function, int]] = {}

    def add(self, execution: Execution) -> int:
        self._executions.append(execution)
        self.next_pause -= _EXECUTION_STEPS
        return len(self._executions) - 1

    def new_family(self, execution: Execution) -> Family:
        catalog, detail = execution.catalog, self.settings.detail
        idle = [other for other in self._families if other.is_wanted_again and not other.memories]
        if family := next((other for other in idle if other.catalog is catalog), None):
            family.restart()
        else:
            for oldest in idle[:-_MOST_IDLE]:
                oldest.close()
            indices = self._indices.setdefault(id(catalog), {})
            family = Family(Memory(execution.arch), detail, catalog, indices)
            family.hooks.limit = self._limit
            if detail is Detail.FRAMES and any(catalog is c for c in self._catalogs.values()):
                family.keep_for_restart()
        if not self._executions:
            self.hooks = family.hooks
        kept = (f for f in self._families if f is not family and (f.memories or f.is_wanted_again))
        self._families = [*kept, family]
        return family

    def catalog_for(self, program: Program) -> Catalog:
        """A catalog knows code by its address, so only runs with the same libraries share one."""
        image = program.image
        if program.user and b"dlopen" in image.data:
            return Catalog()
        choices = tuple(entry for entry in program.environment if entry.startswith("LD_"))
        return self._catalogs.setdefault((image, program.file, choices), Catalog())

    def hand_to(self, writer: Writer, hooks: Hooks) -> tuple[int, int, int]:
        """Gives the arguments of `Hooks.go_on_from`."""
        if self.current:
            self.current.step_aside()
        steps, last_id = self.hooks.progress()
        self.current, self.hooks = writer, hooks
        return steps, last_id, self._buffers[0].address

    def hand_on(self, rows: int, payload_size: int, execution: int) -> int:
        """Send the buffer that was being filled, and give the address of the next."""
        if rows:
            self._sink(self._buffers[0].batch(rows, payload_size, execution))
            self._buffers.rotate()
        return self._buffers[0].address

    def pause(self) -> None:
        steps, limit = self.hooks.steps, self._limit
        self._poll(steps)
        self.next_pause = steps + _SLICE
        # An endless loop of system calls would take hours to reach the limit on steps.
        if self.system_calls > (most := max(limit // SYSTEM_CALL_STEPS, _FEWEST_SYSTEM_CALLS)):
            raise endless(f"{most:,} system calls")
        if len(self._executions) > (most := max(limit // _EXECUTION_STEPS, _FEWEST_EXECUTIONS)):
            raise endless(f"{most:,} forks and execs")

    def recording(self, notices: list[Notice]) -> Recording:
        """How the first process ended, once all have."""
        overflows = Notices()
        for catalog in {id(e.catalog): e.catalog for e in self._executions}.values():
            for overflow in catalog.stacks.overflows:
                overflows.add(*astuple(overflow.notice))
        ending = next(e.ending for e in reversed(self._executions) if not e.process)
        assert ending is not None
        return replace(ending, notices=(*notices, *self.notices, *overflows))

    def close(self) -> None:
        for family in self._families:
            family.close()
        vars(self).clear()


def endless(after: str) -> LimitError:
    return LimitError(
        f"the program was still running after {after}",
        "If it is meant to run that long, raise --max-steps.",
    )
