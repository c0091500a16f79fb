"""Surroundings in which a test has what it would have had without tracer."""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from resource import RLIMIT_NOFILE
from signal import SIGCHLD, SIGPIPE, SIGSTOP, SIGXFSZ

from tracer.binary.elf import Image
from tracer.linux import jobs
from tracer.linux.clock import Clock
from tracer.linux.fs.nodes import File
from tracer.linux.fs.policy import is_system_program
from tracer.linux.ids import Ids
from tracer.linux.kernel import Basis, Kernel
from tracer.linux.monitor import Program
from tracer.linux.process import Process
from tracer.linux.randomness import Randomness
from tracer.linux.real import file_calls, other_calls
from tracer.linux.real.command import Command
from tracer.linux.real.host import Watch
from tracer.linux.real.inheritance import Inheritance
from tracer.linux.real.open_files import adopted
from tracer.linux.real.tree import RealTree
from tracer.linux.signals import LAST_SIGNAL, SI_KERNEL, SIG_IGN, STOPPING, Action, Pending, bit
from tracer.linux.surroundings import Surroundings
from tracer.linux.userspace import failure, layout

_BETWEEN_LOOKS = 1 << 20
_BETWEEN_TIMER_CHECKS = 100_000


class RealIds(Ids):
    """The first process has tracer's id. Any other has that of an idle thread of tracer's.

    Threads and processes draw on the same numbers, so no process of the host can have it too.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first, self.parent = os.getpid(), os.getppid()
        self.group, self.session = os.getpgrp(), os.getsid(0)
        self.user, self.user_group = os.geteuid(), os.getegid()
        self.other_groups = tuple(os.getgroups())
        self._holders: dict[int, threading.Event] = {}

    def _unused(self, is_in_use: Callable[[int], bool]) -> int:
        for number in [number for number in self._holders if not is_in_use(number)]:
            self._holders.pop(number).set()
        holder = threading.Thread(target=(freed := threading.Event()).wait, daemon=True)
        try:
            holder.start()
        except RuntimeError:
            raise failure(errno.EAGAIN) from None
        assert holder.native_id is not None
        self._holders[holder.native_id] = freed
        return holder.native_id


class RealClock(Clock):
    """Its `now` is the host's steady clock. Processor time is that of the emulator."""

    def __init__(self, steps: Callable[[], int]) -> None:
        super().__init__(steps)
        self._began = time.thread_time_ns()

    @property
    def epoch(self) -> int:
        return time.time_ns() - time.monotonic_ns()

    def busy(self) -> int:
        return time.thread_time_ns() - self._began

    def now(self) -> int:
        return time.monotonic_ns()

    def step_after(self, duration: int) -> int:
        """Steps say little of real time."""
        return min(super().step_after(duration), self._steps() + _BETWEEN_TIMER_CHECKS)


class RealRandomness(Randomness):
    def read(self, size: int) -> bytes:
        return os.urandom(size)


class RealSurroundings(Surroundings):
    def __init__(self, command: Command, inheritance: Inheritance) -> None:
        self.pid = os.getpid()
        self._command, self._given = command, inheritance
        self._watch = Watch()
        self._is_told_to_stop = False

    def basis(self, steps: Callable[[], int]) -> Basis:
        modules = file_calls, other_calls
        calls = {name: module.__name__ for module in modules for name in module.SERVED.split()}
        new_tree = partial(RealTree, self._watch)
        return Basis(RealIds(), RealClock(steps), RealRandomness(), new_tree, calls)

    def first_program(self, kernel: Kernel[Process], image: Image) -> Program:
        path, program, arguments = self._command
        file = kernel.tree.find(program)
        assert isinstance(file, File) and file.host
        user = not is_system_program(file.host)
        return Program(image, file, path, arguments, self._given.environment, user)

    def furnish(self, process: Process) -> None:
        given, table = self._given, process.descriptors
        for number, descriptor in given.descriptors.items():
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            table.install(number, adopted(process, descriptor, flags))
        process.limits = dict(given.limits)
        table.limit, table.ceiling = given.limits[RLIMIT_NOFILE][0], None
        process.thread.mask = given.blocked
        for number in range(1, LAST_SIGNAL + 1):
            if given.ignored & bit(number):
                process.signals.set_action(number, Action(SIG_IGN))

    def next_look(self, steps: int) -> int:
        return steps + _BETWEEN_LOOKS

    def look(self, kernel: Kernel[Process]) -> None:
        """Pass on the signals that tracer has got."""
        self._watch.clear()
        for number, code, pid, user, value in self._watch.signals():
            first = kernel.living[self.pid]
            # The kernel sends the guest these two itself.
            if number == SIGCHLD or (number == SIGPIPE and pid == self.pid):
                continue
            self._is_told_to_stop |= number in STOPPING
            if code == SI_KERNEL and number not in STOPPING:
                # A terminal signals the whole job.
                jobs.send_to_group(first, first.group, number)
                continue
            target = kernel.current if number == SIGXFSZ and pid == self.pid else first
            jobs.send(target, Pending(number, code, layout("IIQ", 8).pack(pid, user, value)))

    def wait(self, kernel: Kernel[Process], delay: int | None) -> bool:
        """There is no deadlock: a signal may always come."""
        self._watch.wait(delay)
        return True

    def suspend(self, process: Process) -> bool:
        is_outsides = self._is_told_to_stop or len(process.kernel.living) == 1
        if process.pid != self.pid or not is_outsides:
            return False
        self._is_told_to_stop = False
        os.kill(self.pid, SIGSTOP)
        return True
