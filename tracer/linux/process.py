"""One process: starts it, and passes between its threads, its system calls and its signals."""

import shlex
from functools import cached_property
from signal import SIGSEGV
from typing import TYPE_CHECKING

from tracer.binary.elf import Image
from tracer.errors import LimitError, TracerError
from tracer.linux import loader
from tracer.linux.clock import Clock, Timer
from tracer.linux.dlopen import Loads, is_loading
from tracer.linux.fs.console import Link
from tracer.linux.fs.descriptors import Descriptors
from tracer.linux.fs.devices import Randomness, install_system_files
from tracer.linux.fs.nodes import File
from tracer.linux.fs.tree import Tree
from tracer.linux.mappings import Mappings
from tracer.linux.monitor import SYSCALL_VECTOR, Monitor
from tracer.linux.signals import (
    SA_NODEFER,
    SA_RESETHAND,
    SA_RESTART,
    SI_KERNEL,
    SIG_DFL,
    STOPPING,
    Action,
    Pending,
    SignalState,
    bit,
    name_of,
)
from tracer.linux.syscalls.dispatch import Dispatcher
from tracer.linux.threads import Attributes, Scheduler, Thread
from tracer.linux.userspace import Userspace
from tracer.linux.world import Console, Entry, Outcome, World
from tracer.machine.cpu import Cpu
from tracer.machine.memory import BadAddress
from tracer.machine.stops import Cause, Stop
from tracer.notices import Notice, Notices, Topic

if TYPE_CHECKING:
    from tracer.linux.entry import Detour
    from tracer.linux.syscalls.futex import Futexes

_NEVER = 1 << 63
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
        self.turn_ends = _NEVER
        """The step at which the scheduler looks again."""
        self._notices = Notices()
        self._detour: Detour | None = None
        self._dispatcher = Dispatcher(self)
        self.executable = File(0o755, self.tree.quota, data=image.data)
        install_system_files(self, world)
        self._load(image, world)

    @cached_property
    def futexes(self) -> "Futexes":
        from tracer.linux.syscalls.futex import Futexes

        return Futexes(self.scheduler)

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

    def run(self) -> Outcome:
        monitor, shared, syscall = self.monitor, self.signals.shared, Cause.SYSCALL
        try:
            self._next_turn()
            while self.outcome is None:
                thread = self.thread
                if thread.wait or monitor.steps >= self.turn_ends:
                    self._end_turn()
                elif not ((thread.pending or shared) and self._take_signal()):
                    stop = monitor.run(self.turn_ends)
                    if stop.cause is syscall:
                        self._dispatcher.system_call()
                    else:
                        self._handle(stop)
            return self.outcome
        finally:
            self._release()

    def _handle(self, stop: Stop) -> None:
        if stop.number == SYSCALL_VECTOR:
            self._dispatcher.interrupt()
        elif stop.cause is not Cause.DEADLINE and not self._is_detour(stop):
            from tracer.linux.faults import signal_for

            self.signals.force(signal_for(stop, self.cpu, self.mappings), self.thread)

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

    def _is_detour(self, stop: Stop) -> bool:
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

    def _release(self) -> None:
        self.console.close()
        for view in self.mappings.views:
            try:
                self.mappings.save(view.file, view.offset, view.end - view.start)
            except OSError as error:
                cause = f"a mapping of {view.file.name} was not saved: {error.strerror}"
                self.note(Topic.ERROR, view.file.name, cause)
        self.descriptors.close_all()

    # Taking turns

    def _end_turn(self) -> None:
        if self.thread.tid in self.scheduler.threads:
            self.scheduler.set_aside(self.thread)
            if self.thread.wait and self.signals.waiting(self.thread) & ~self.thread.mask:
                self.scheduler.rouse(self.thread)
        self._next_turn()

    def _next_turn(self) -> None:
        thread = self._next_thread()
        if thread is not self.thread:
            self.thread.context = self.cpu.save()
            self.cpu.restore(thread.context)
            self.thread = thread
        self.monitor.thread_selected(thread.number)
        self.turn_ends = _NEVER
        if len(self.scheduler.threads) > 1:
            self.turn_ends = self.monitor.steps + self.scheduler.quantum()
        for timer in self.timers.values():
            self.heed(timer)
        if thread.wait and thread.wait.over:
            self._dispatcher.finish_wait()
        elif thread.wait:
            self._take_signal()

    def heed(self, timer: Timer) -> None:
        """End the turn in time for a timer."""
        if timer.due is not None:
            self.turn_ends = min(self.turn_ends, self.clock.step_after(timer.left()))

    def _next_thread(self) -> Thread:
        """Skip ahead in time until a thread can run. A timer that woke nobody will not again."""
        alarms = [timer for timer in self.timers.values() if timer.read == self.clock.now]
        while True:
            for timer in self.timers.values():
                timer.check()
            self.console.is_awaited = False
            if thread := self.scheduler.take_next():
                return thread
            times = [self.scheduler.next_timeout(), *(timer.due for timer in alarms)]
            soonest = min((time for time in times if time is not None), default=None)
            delay = None if soonest is None else soonest - self.clock.now()
            if self.console.is_awaited and self.console.await_input(delay):
                continue
            if delay is None:
                raise self._deadlock()
            alarms = [timer for timer in alarms if timer.due != soonest]
            self.clock.sleep(delay)

    def _deadlock(self) -> LimitError:
        waits = [(t.number, t.wait.what) for t in self.scheduler.threads.values() if t.wait]
        told = ", ".join(f"thread {number} waits for {what}" for number, what in waits[:8])
        more = f", and {len(waits) - 8:,} more wait" if len(waits) > 8 else ""
        return LimitError(
            f"deadlock: {told}{more}",
            "Nothing is left that could wake a thread, so the program would hang for ever.",
        )

    # Signals

    def _take_signal(self) -> bool:
        """Act on a signal that the running thread does not block, if there is one."""
        thread = self.thread
        while pending := self.signals.take(thread, ~thread.mask):
            if self.signals.is_ignored(pending.number):
                continue
            action = self.signals.actions[pending.number]
            if action.handler == SIG_DFL and pending.number in STOPPING:
                name = name_of(pending.number)
                cause = f"{name} did not stop the program: nothing could continue it"
                self.note(Topic.SYSTEM_CALL, name, cause)
                continue
            if action.handler == SIG_DFL:
                self._die(pending)
            else:
                self._enter_handler(pending, action)
            return True
        return False

    def _enter_handler(self, pending: Pending, action: Action) -> None:
        from tracer.linux import signal_frames

        thread = self.thread
        if thread.wait:
            self._dispatcher.abandon_wait(restart=bool(action.flags & SA_RESTART))
        mask = thread.mask if thread.saved_mask is None else thread.saved_mask
        thread.saved_mask = None
        try:
            signal_frames.push(self.cpu, thread, pending, action, mask)
        except BadAddress:
            if pending.number == SIGSEGV:
                self._die(pending)
            else:
                cause = f"no room on the stack for the handler of {name_of(pending.number)}"
                self.signals.force(Pending(SIGSEGV, SI_KERNEL, b"", cause), thread)
            return
        thread.mask |= action.mask | (0 if action.flags & SA_NODEFER else bit(pending.number))
        if action.flags & SA_RESETHAND:
            self.signals.actions[pending.number] = action._replace(handler=SIG_DFL)
        self.monitor.handler_entered()

    def _die(self, pending: Pending) -> None:
        number = int(pending.number)
        message = f"the program was killed by {name_of(number)}"
        message += f": {pending.cause}" if pending.cause else ""
        self.outcome = Outcome("signal", 128 + number, number, message, address=pending.address)
