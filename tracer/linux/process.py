"""One process: its state, and how it is loaded and released."""

import shlex
from typing import TYPE_CHECKING

from tracer.binary.elf import Image
from tracer.errors import TracerError
from tracer.linux import loader
from tracer.linux.clock import Clock, Timer
from tracer.linux.dlopen import Loads, is_loading
from tracer.linux.fs.console import Link
from tracer.linux.fs.descriptors import Descriptors
from tracer.linux.fs.nodes import File
from tracer.linux.fs.tree import Tree
from tracer.linux.futexes import Futexes
from tracer.linux.mappings import Mappings
from tracer.linux.monitor import Monitor
from tracer.linux.randomness import Randomness
from tracer.linux.signal_state import SignalState
from tracer.linux.threads import Attributes, Scheduler
from tracer.linux.userspace import Userspace
from tracer.linux.world import Console, Entry, Outcome, World
from tracer.machine.cpu import Cpu
from tracer.machine.stops import Cause, Stop
from tracer.notices import Notice, Notices, Topic

if TYPE_CHECKING:
    from tracer.linux.entry import Detour

NEVER = 1 << 63
_BREAKPOINT = 3


class Process:
    """The state that system calls work on."""

    def __init__(
        self, image: Image, world: World, console: Console, cpu: Cpu, monitor: Monitor
    ) -> None:
        self.cpu, self.memory, self.arch = cpu, cpu.memory, cpu.arch
        self.monitor = monitor
        self.user = Userspace(cpu.memory)
        self.clock = Clock(lambda: monitor.steps)
        self.timers: dict[int, Timer] = {}
        self.random = Randomness()
        self.scheduler = Scheduler(self.clock, world.seed)
        self.signals = SignalState(self.scheduler)
        self.futexes = Futexes(self.scheduler)
        self.mappings = Mappings(cpu.memory, world.stack_size, self._doubt_mapping)
        self.tree = Tree(world, self.clock, self._refused_file)
        self.loads = Loads(self.arch, monitor.library_calls)
        self.descriptors = Descriptors()
        self.console = Link(console, monitor)
        self.limits: dict[int, tuple[int, int]] = {}
        """Those that the guest has set."""
        self.options: dict[int, int] = {}
        """Likewise, those of prctl(2)."""
        self.arguments = (f"/program/{image.name}", *world.arguments)
        self.thread = self.scheduler.create(mask=0)
        self.thread.attributes = Attributes(name=image.name.encode(errors="replace")[:15])
        self.outcome: Outcome | None = None
        """Set to end the run."""
        self.turn_ends = NEVER
        """The step at which the scheduler looks again."""
        self._notices = Notices()
        self._detour: Detour | None = None
        self.executable = File(0o755, self.tree.quota, data=image.data)
        self._load(image, world)

    @property
    def notices(self) -> list[Notice]:
        return [*self._notices, *self.loads.notices(), *self.tree.notices()]

    def note(self, kind: Topic, subject: str, cause: str, fix: str = "") -> None:
        """Tell the user once. What the C library only tried for itself fails no gate."""
        from tracer.linux.probes import asks_a_service

        if asks_a_service(self.monitor.library_calls()):
            kind = Topic.REMARK
        self._notices.add(kind, subject, cause, fix)

    def _refused_file(self, path: str, allowable: bool) -> None:
        from tracer.linux.probes import is_optional

        calls = self.monitor.library_calls()
        if not is_optional(path, calls):
            kind = Topic.LIBRARY if is_loading(calls) else Topic.FILE
            fix = f"--allow-read {shlex.quote(path)} lets it in" if allowable else ""
            self.note(kind, path, f"the program was refused {path}", fix)

    def _doubt_mapping(self, file: File) -> None:
        cause = f"{file.name or 'a file'} changed under a private mapping, which tracer copies"
        self.note(Topic.SYSTEM_CALL, "mmap", cause)

    def exit(self, status: int) -> None:
        result = self._detour.result if self._detour else None
        self.outcome = Outcome("exited", status & 0xFF, result=result)

    def loaded(self, image: Image, bias: int, user: bool) -> None:
        self.monitor.loaded(image, bias, user)
        self.loads.mapped(image, bias)
        if self._detour:
            self._detour.loaded(image, bias)

    def heed(self, timer: Timer) -> None:
        """End the turn in time for a timer."""
        if timer.due is not None:
            self.turn_ends = min(self.turn_ends, self.clock.step_after(timer.left()))

    # Starting and ending

    def _load(self, image: Image, world: World) -> None:
        bias = loader.map_image(self.mappings, image, self.executable, is_program=True)
        interpreter, base = self._load_interpreter(image)
        self._detour = detour = self._plan_detour(image, bias, world.entry)
        entry = detour.address if detour and not detour.has_runtime else image.entry + bias
        environment = [f"{name}={value}" for name, value in world.environment.items()]
        self.cpu.sp = loader.build_stack(
            self.mappings,
            image.executable_stack,
            (self.arguments, environment),
            loader.auxiliary_vector(image, bias, base, entry),
            self.random.read(16),
        )
        if detour and not (
            world.entry and (world.entry.arguments or world.entry.function != "main")
        ):
            detour.set_arguments((len(self.arguments), self.cpu.sp + self.arch.word))
        self.cpu.pc = interpreter.entry + base if interpreter else entry
        self.loaded(image, bias, user=True)
        if interpreter:
            self.loaded(interpreter, base, user=False)
        stack = range(*self.mappings.stack)
        self.monitor.stack_created("main", stack, stack.stop)

    def _load_interpreter(self, image: Image) -> tuple[Image | None, int]:
        if image.interpreter is None:
            return None, 0
        try:
            file = self.tree.library(image.interpreter)
            interpreter = Image(file.read(0, file.size), file.name)
        except OSError as error:
            raise TracerError(
                f"{image.name} needs the loader {image.interpreter}: {error.strerror}",
                "Install its C library (for 32 bits, gcc-multilib), or link it with -static.",
            ) from error
        if interpreter.arch is not image.arch:
            raise TracerError(f"the loader {image.interpreter} is not for {image.arch.name}")
        return interpreter, loader.map_image(self.mappings, interpreter, file, is_program=False)

    def _plan_detour(self, image: Image, bias: int, entry: Entry | None) -> "Detour | None":
        if entry in (None, Entry("main")) and b"__libc_start_main" in image.data:
            return None
        from tracer.linux.entry import Detour, has_only_main

        if entry is None and not has_only_main(image):
            return None
        return Detour(self.cpu, self.mappings, image, bias, entry or Entry("main"))

    def is_detour(self, stop: Stop) -> bool:
        detour = self._detour
        if (
            not detour
            or stop != Stop(Cause.INTERRUPT, _BREAKPOINT)
            or not detour.takes_breakpoint()
        ):
            return False
        if detour.result is not None and not detour.has_runtime:
            self.exit(detour.result)
        return True

    def release(self) -> None:
        self.console.close()
        for view in self.mappings.views:
            try:
                self.mappings.save(view.file, view.offset, view.end - view.start)
            except OSError as error:
                cause = f"a mapping of {view.file.name} was not saved: {error.strerror}"
                self.note(Topic.ERROR, view.file.name, cause)
        self.descriptors.close_all()
