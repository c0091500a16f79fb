"""One process: its state, and how a program is loaded into it."""

import os
from collections.abc import Callable
from signal import SIGCHLD
from typing import TYPE_CHECKING, NamedTuple

from tracer.binary.elf import Image
from tracer.errors import TracerError
from tracer.linux import loader
from tracer.linux.clock import Timer
from tracer.linux.dlopen import Loads
from tracer.linux.entry.call import Entry
from tracer.linux.fs.descriptors import Descriptors
from tracer.linux.futexes import Futexes
from tracer.linux.kernel import Kernel
from tracer.linux.mappings import Mappings
from tracer.linux.monitor import Monitor, Program
from tracer.linux.signal_state import SignalState
from tracer.linux.signals import SI_USER, Pending
from tracer.linux.threads import Thread
from tracer.linux.userspace import Userspace, layout
from tracer.linux.world import Outcome
from tracer.machine.stops import Cause, Stop

if TYPE_CHECKING:
    from tracer.linux.entry.detour import Detour

NEVER = 1 << 63
_BREAKPOINT = 3
_LONE_TURNS = 10
"""A process with one thread takes so many turns at once: a change of process costs more."""


class Change(NamedTuple):
    """What a parent can wait for: a CLD_* code, and an exit status or a signal."""

    code: int
    status: int

    @property
    def encoded(self) -> int:
        """As wait(2) gives it."""
        high = self.status << 8
        forms = {os.CLD_EXITED: high, os.CLD_STOPPED: high | 0x7F, os.CLD_CONTINUED: 0xFFFF}
        return forms.get(self.code, self.status)


class Process:
    """The state that system calls work on."""

    repeat_call: Callable[[], int]
    """Makes the system call that the current thread is in once more."""

    def __init__(
        self,
        kernel: "Kernel[Process]",
        thread: Thread,
        program: Program,
        monitor: Monitor,
        mappings: Mappings,
    ) -> None:
        self.kernel, self.clock, self.scheduler = kernel, kernel.clock, kernel.scheduler
        self.tree, self.console, self.random = kernel.tree, kernel.console, kernel.random
        self.note, self.ids = kernel.note, kernel.ids
        self.pid, self.parent_pid = thread.tid, self.ids.parent
        self.group, self.session = self.ids.group, self.ids.session
        self.parent: Process | None = None
        self.children: dict[int, Process] = {}
        self.thread, self.threads = thread, {thread.tid: thread}
        self.signals = SignalState(self.scheduler, self.threads)
        self.timers: dict[int, Timer] = {}
        self.descriptors = Descriptors(self.pid)
        self.directory, self.umask = self.tree.cwd, self.tree.umask
        """The tree has these during the process's turn."""
        self.limits: dict[int, tuple[int, int]] = {}
        """Those that it has set or inherited."""
        self.options: dict[int, int] = {}
        """Likewise, those of prctl(2)."""
        self.program = program
        self.has_executed = False
        self.exit_signal: int = SIGCHLD
        self.stopped: list[Thread] | None = None
        """While it is stopped, the threads that could otherwise run."""
        self.change: Change | None = None
        """The latest one, until its parent has waited for it."""
        self.children_busy = self._busy = self._resumed_at = 0
        self.turn_ends = NEVER
        """The step at which the scheduler looks again."""
        self.outcome: Outcome | None = None
        """Set to end the process, with its turn."""
        self.successor: Program | None = None
        """Likewise, to run another program."""
        self.adopt(monitor, mappings)
        kernel.living[self.pid] = self

    def adopt(self, monitor: Monitor, mappings: Mappings) -> None:
        """Run in an address space."""
        self.monitor, self.cpu, self.arch = monitor, monitor.cpu, monitor.cpu.arch
        self.mappings, self.memory = mappings, mappings.memory
        mappings.users += 1
        self.user = Userspace(self.memory)
        self.futexes = Futexes(self.kernel.futexes, self.memory)
        self.loads = Loads(self.arch, lambda: self.monitor.library_calls())
        self.detour: Detour | None = None

    def discard(self) -> None:
        """Its parts refer back to it, and would be held until a collection."""
        for part in ("monitor", "mappings", "loads", "repeat_call", "program"):
            vars(self).pop(part, None)

    def exit(self, status: int) -> None:
        result, returned = (
            (self.detour.result, self.detour.returned) if self.detour else (None, None)
        )
        self.outcome = Outcome("exited", status & 0xFF, result=result, returned=returned)
        self.turn_ends = 0

    def signal(self, number: int, code: int = SI_USER) -> Pending:
        """One that this process sends."""
        return Pending(number, code, layout("ii", 4).pack(self.pid, self.ids.user))

    def loaded(self, image: Image, bias: int, user: bool) -> None:
        self.monitor.loaded(image, bias, user)
        self.loads.mapped(image, bias)
        if self.detour:
            self.detour.loaded(image, bias)

    # Taking turns

    def suspend(self) -> None:
        self._busy = self.busy()
        self.directory, self.umask = self.tree.cwd, self.tree.umask

    def resume(self) -> None:
        self.kernel.current, self.kernel.monitor = self, self.monitor
        self._resumed_at = self.clock.busy()
        self.tree.serve(self.pid, self.directory, self.umask)

    def busy(self) -> int:
        """The processor time that it has used."""
        return self._busy + (self.clock.busy() - self._resumed_at) * (self.kernel.current is self)

    def quantum(self) -> int:
        return self.scheduler.quantum() * (_LONE_TURNS if len(self.threads) == 1 else 1)

    def heed(self, timer: Timer) -> None:
        """End the turn in time for a timer."""
        if timer.due is not None:
            self.turn_ends = min(self.turn_ends, self.clock.step_after(timer.left()))

    # Loading

    def load(self, wanted: Entry | None = None) -> None:
        """Put the program in the empty address space, and turn the CPU to its start."""
        image, file, path, arguments, environment, user = self.program
        name = os.path.basename(path).encode(errors="replace")[:15]
        self.thread.attributes = self.thread.attributes._replace(name=name)
        bias = loader.map_image(self.mappings, image, file, is_program=True)
        interpreter, base = self._load_interpreter(image)
        self.detour = detour = None if self.has_executed else self._plan_detour(image, bias, wanted)
        entry = detour.address if detour and not detour.has_runtime else image.entry + bias
        self.cpu.sp = loader.build_stack(
            self.mappings,
            image.executable_stack,
            (arguments, environment, [path]),
            loader.auxiliary_vector(image, bias, base, entry, self.ids),
            self.random.read(16),
        )
        if detour and (wanted is None or wanted.is_plain_main):
            detour.give_main(len(arguments), self.cpu.sp + self.arch.word)
        self.cpu.pc = interpreter.entry + base if interpreter else entry
        self.loaded(image, bias, user)
        if interpreter:
            self.loaded(interpreter, base, user=False)
        stack = range(*self.mappings.stack)
        self.monitor.stack_created("main", stack, stack.stop)

    def _load_interpreter(self, image: Image) -> tuple[Image | None, int]:
        if image.interpreter is None:
            return None, 0
        try:
            file = self.tree.library(image.interpreter, is_trusted=not self.has_executed)
            interpreter = loader.image_of(file)
        except OSError as error:
            raise TracerError(
                f"{image.name} needs the loader {image.interpreter}: {error.strerror}",
                "Install its C library (for 32 bits, gcc-multilib), or link it with -static.",
            ) from error
        if interpreter.arch is not image.arch:
            raise TracerError(f"the loader {image.interpreter} is not for {image.arch.name}")
        return interpreter, loader.map_image(self.mappings, interpreter, file, is_program=False)

    def _plan_detour(self, image: Image, bias: int, entry: Entry | None) -> "Detour | None":
        if (entry is None or entry.is_plain_main) and b"__libc_start_main" in image.data:
            return None
        from tracer.linux.entry.detour import Detour, has_only_main

        if entry is None and not has_only_main(image):
            return None
        return Detour(self.cpu, self.mappings, image, bias, entry or Entry("main"))

    def is_detour(self, stop: Stop) -> bool:
        detour = self.detour
        if (
            not detour
            or stop != Stop(Cause.INTERRUPT, _BREAKPOINT)
            or not detour.takes_breakpoint()
        ):
            return False
        if detour.result is not None and not detour.has_runtime:
            self.exit(self.cpu[self.arch.registers[0]])
        return True
