"""Records a run from its first instruction to its end, however it ends."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from tracer.binary.elf import Image
from tracer.errors import LimitError, TracerError
from tracer.interruption import terminate
from tracer.linux.runner import Runner
from tracer.linux.surroundings import Start, Surroundings
from tracer.linux.world import Console, Outcome, World
from tracer.record.events import Sink
from tracer.record.executions import Execution
from tracer.record.recorder import Recorder
from tracer.record.recording import INTERRUPTED, Catalog, Recording
from tracer.record.run import Run, Settings


class Job(NamedTuple):
    """A program, and all that its run depends on."""

    image: Image
    world: World
    console: Console
    settings: Settings
    surroundings: Surroundings = Surroundings()


def record(
    job: Job,
    catalog: Catalog,
    sink: Sink,
    poll: Callable[[int], None],
    executions: list[Execution],
) -> Recording:
    """Run a job. `poll` gets the step count from time to time, and may raise LimitError.

    `executions` starts empty, and grows ahead of the events. The first of them has `catalog`.
    """
    image, world = job.image, job.world
    interruption = _Interruption(poll)
    console = replace(job.console, wait=interruption.allowed_in(job.console.wait))
    run = Run(job.settings, executions, sink, interruption.poll)
    arguments = *world.script[1:], *world.arguments
    start, outside = Start(image, world, console), job.surroundings
    first = Execution(0, outside.pid, "start", None, image.arch, image.name, arguments, catalog)
    with closing(run), interruption.deferred():
        recorder = Recorder.of_new_program(run, first)
        recorder.begin()
        runner = Runner(start, outside, recorder, lambda: run.hooks.steps)
        with closing(runner):
            try:
                runner.run()
            except TracerError as error:
                if run.current and error is run.current.failure:
                    # Events were lost, so there is no trace to finish.
                    raise
                reason = "limit" if isinstance(error, LimitError) else "error"
                runner.abort(Outcome(reason, error.status, message=error.cause, fix=error.fix))
            except KeyboardInterrupt:
                runner.abort(interrupted_by(interruption.number or signal.SIGINT))
            return run.recording(runner.kernel.notices)


def interrupted_by(number: int) -> Outcome:
    return Outcome("signal", 128 + number, int(number), INTERRUPTED)


class _Interruption:
    """Holds Ctrl-C back until the events are whole: between two slices, or in a wait for input."""

    def __init__(self, poll: Callable[[int], None]) -> None:
        self.number = 0
        self._poll = poll
        self._allowed = False

    def poll(self, steps: int) -> None:
        if self.number:
            raise KeyboardInterrupt
        self._poll(steps)

    def allowed_in(self, wait: Callable[[float | None], bool]) -> Callable[[float | None], bool]:
        def interruptible(seconds: float | None) -> bool:
            self._allowed = True
            try:
                if self.number:
                    raise KeyboardInterrupt
                return wait(seconds)
            finally:
                self._allowed = False

        return interruptible

    @contextmanager
    def deferred(self) -> Iterator[None]:
        usual = {
            signal.SIGINT: (signal.default_int_handler,),
            signal.SIGTERM: (signal.SIG_DFL, terminate),
        }
        in_main = threading.current_thread() is threading.main_thread()
        taken = {
            number: signal.signal(number, self._note)
            for number, handlers in usual.items()
            if in_main and signal.getsignal(number) in handlers
        }
        try:
            yield
        finally:
            for number, handler in taken.items():
                spent = handler is terminate and number == self.number
                signal.signal(number, signal.SIG_IGN if spent else handler)

    def _note(self, number: int, _: object) -> None:
        self.number = number
        if self._allowed:
            raise KeyboardInterrupt
