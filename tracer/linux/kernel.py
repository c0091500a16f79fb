"""What all processes share: the clock, the schedule, the files and the table of processes."""

import shlex
from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple, TypeVar

from tracer.linux.clock import Clock
from tracer.linux.dlopen import is_loading
from tracer.linux.fs.console import Link
from tracer.linux.fs.nodes import File, Segment
from tracer.linux.fs.open_files import OpenFile
from tracer.linux.fs.tree import Tree
from tracer.linux.futexes import Queues
from tracer.linux.ids import Ids
from tracer.linux.mappings import Mappings
from tracer.linux.monitor import Monitor, Program
from tracer.linux.randomness import Randomness
from tracer.linux.threads import Scheduler
from tracer.linux.world import Console, World
from tracer.notices import Notice, Notices, Topic

AnyProcess = TypeVar("AnyProcess")


class Basis(NamedTuple):
    """The parts of a kernel that its `Surroundings` choose."""

    ids: Ids
    clock: Clock
    random: Randomness
    new_tree: Callable[[World, Clock, Callable[[str, bool], None]], Tree]
    calls: Mapping[str, str]
    """The modules of the system calls that are not served as syscalls/table.py says."""


class Kernel(Generic[AnyProcess]):
    current: AnyProcess
    """The process whose turn it is."""
    first_program: Program

    def __init__(self, world: World, console: Console, monitor: Monitor, basis: Basis) -> None:
        self.world = world
        self.monitor = monitor
        """That of the current process."""
        self.ids, self.clock, self.random = basis.ids, basis.clock, basis.random
        self.calls = basis.calls
        self.scheduler = Scheduler(self.clock, world.seed, lambda: self.ids.give(self._has_id))
        self.futexes = Queues(self.scheduler)
        self.tree = basis.new_tree(world, self.clock, self._refused_file)
        self.console = Link(console, lambda *output: self.monitor.wrote_output(*output))
        self.address_spaces: list[Mappings] = []
        self.living: dict[int, AnyProcess] = {}
        """By pid."""
        self.zombies: dict[int, AnyProcess] = {}
        """Those that have ended, and that no parent has waited for yet."""
        self.socket_names: dict[bytes, OpenFile] = {}
        """The abstract ones. The others are in the tree."""
        self.segments: list[Segment | None] = []
        self.refused_forks = 0
        self._notices = Notices()

    @property
    def notices(self) -> list[Notice]:
        return [*self._notices, *self.tree.notices()]

    def note(self, kind: Topic, subject: str, cause: str, fix: str = "") -> None:
        """Tell the user once. What the C library only tried for itself fails no gate."""
        from tracer.linux.probes import asks_a_service

        if asks_a_service(self.monitor.library_calls()):
            kind = Topic.REMARK
        self._notices.add(kind, subject, cause, fix)

    def keep(self, notice: Notice) -> None:
        """As `note`, for what no running function is the cause of."""
        self._notices.add(notice.kind, notice.subject, notice.cause, notice.fix)

    def new_address_space(self, monitor: Monitor, stack_size: int) -> Mappings:
        return Mappings(monitor.memory, stack_size, self._doubt, self.address_spaces)

    def _has_id(self, number: int) -> bool:
        return number in self.scheduler.threads or number in self.living or number in self.zombies

    def _refused_file(self, path: str, allowable: bool) -> None:
        from tracer.linux.probes import is_optional

        calls = self.monitor.library_calls()
        if not is_optional(path, calls):
            kind = Topic.LIBRARY if is_loading(calls) else Topic.FILE
            fix = f"--allow-read {shlex.quote(path)} lets it in" if allowable else ""
            self.note(kind, path, f"the program was refused {path}", fix)

    def _doubt(self, file: File) -> None:
        cause = f"{file.name or 'a file'} changed under a private mapping, which tracer copies"
        self.note(Topic.SYSTEM_CALL, "mmap", cause)
