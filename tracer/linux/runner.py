"""Runs the processes: passes between their threads, their system calls and their signals."""

from collections.abc import Callable
from signal import SIGKILL, SIGSEGV, SIGSTOP

from tracer.errors import LimitError
from tracer.linux import jobs, lifecycle
from tracer.linux.fs.devices import install_process_files
from tracer.linux.kernel import Kernel
from tracer.linux.monitor import SYSCALL_VECTOR, Monitor
from tracer.linux.process import Process
from tracer.linux.signals import (
    SA_NODEFER,
    SA_RESETHAND,
    SA_RESTART,
    SI_KERNEL,
    SIG_DFL,
    STOPPING,
    Action,
    Pending,
    bit,
    name_of,
)
from tracer.linux.surroundings import Start, Surroundings
from tracer.linux.syscalls.dispatch import Dispatcher
from tracer.linux.threads import Thread
from tracer.linux.world import Outcome
from tracer.machine.memory import BadAddress
from tracer.machine.stops import Cause, Stop
from tracer.notices import Notice, Topic

_OUTLIVED = Outcome("outlived", 128 + SIGKILL, message="it ended with the first process")
_MOST_NAMED = 8


class Runner:
    def __init__(
        self, start: Start, outside: Surroundings, monitor: Monitor, steps: Callable[[], int]
    ) -> None:
        """`steps` counts those of all processes."""
        image, world, console = start
        self.kernel = kernel = Kernel[Process](world, console, monitor, outside.basis(steps))
        self._scheduler, self._outside = kernel.scheduler, outside
        kernel.first_program = program = outside.first_program(kernel, image)
        thread = self._scheduler.create(mask=0)
        mappings = kernel.new_address_space(monitor, world.stack_size)
        self._process = process = Process(kernel, thread, program, monitor, mappings)
        process.resume()
        process.load(world.entry)
        outside.furnish(process)
        install_process_files(process)
        self._dispatchers: dict[Process, Dispatcher] = {}
        self._take_up(process)

    def run(self) -> None:
        """Until the first process has ended, and the others with it."""
        syscall = Cause.SYSCALL
        self._next_turn()
        while True:
            process = self._process
            thread, monitor = process.thread, process.monitor
            if thread.wait or monitor.steps >= process.turn_ends:
                if process.outcome and process.pid == process.ids.first:
                    break
                self._end_turn()
            elif not ((thread.pending or process.signals.shared) and self._take_signal()):
                stop = monitor.run(process.turn_ends)
                if stop.cause is syscall:
                    self._dispatcher.system_call()
                else:
                    self._handle(stop)
        self._name_survivors()
        self.abort(_OUTLIVED)

    def abort(self, outcome: Outcome) -> None:
        """End every process, from the current one on. Some may have chosen their own ends."""
        living = self.kernel.living
        while living:
            self._switch_to(living.get(self._process.pid, next(iter(living.values()))).thread)
            self._end(self._process.outcome or outcome)

    def close(self) -> None:
        self.kernel.console.close()
        for process in self.kernel.living.values():
            process.descriptors.close_all()
        # Their parts refer back to them, and would hold files until a collection.
        self.kernel.tree.close()
        vars(self.kernel).clear()
        vars(self).clear()

    def _handle(self, stop: Stop) -> None:
        process = self._process
        if stop.number == SYSCALL_VECTOR:
            self._dispatcher.interrupt()
        elif stop.cause is not Cause.DEADLINE and not process.is_detour(stop):
            from tracer.linux.faults import signal_for

            process.signals.force(signal_for(stop, process.cpu, process.mappings), process.thread)

    def _end(self, outcome: Outcome) -> None:
        lifecycle.end(self._process, outcome)
        del self._dispatchers[self._process]

    def _name_survivors(self) -> None:
        left = [p for p in self.kernel.living.values() if p.pid != p.ids.first]
        if names := _some([f"process {p.monitor.process} ({p.program.image.name})" for p in left]):
            cause = f"the run ended with its first process, which cut short {names}"
            self.kernel.keep(Notice(Topic.REMARK, "survivors", cause))

    # Taking turns

    def _end_turn(self) -> None:
        process, thread = self._process, self._process.thread
        if process.outcome:
            self._end(process.outcome)
        elif thread.tid in process.threads:
            if program := process.successor:
                process.successor = None
                lifecycle.replace_program(process, program)
                del self._dispatchers[process]
                self._take_up(process)
            self._scheduler.set_aside(thread)
            if thread.wait and process.signals.is_due(thread):
                self._scheduler.rouse(thread)
        self._next_turn()

    def _next_turn(self) -> None:
        thread = self._next_thread()
        self._switch_to(thread)
        process = self._process
        process.monitor.thread_selected(thread.number)
        process.turn_ends = self._outside.next_look(process.monitor.steps)
        if len(self._scheduler.threads) > 1:
            process.turn_ends = process.monitor.steps + process.quantum()
        for timer in process.timers.values():
            process.heed(timer)
        if thread.wait and thread.wait.over:
            self._dispatcher.finish_wait()
        elif thread.wait:
            self._take_signal()

    def _switch_to(self, thread: Thread) -> None:
        old, process = self._process, self.kernel.living[thread.pid]
        if thread is old.thread:
            return
        if old.pid in self.kernel.living:
            old.thread.context = old.cpu.save()
        process.cpu.restore(thread.context)
        process.thread = thread
        if process is not old:
            old.suspend()
            process.resume()
            self._take_up(process)

    def _take_up(self, process: Process) -> None:
        if process not in self._dispatchers:
            self._dispatchers[process] = Dispatcher(process)
        self._process, self._dispatcher = process, self._dispatchers[process]

    def _next_thread(self) -> Thread:
        """Skip ahead in time until a thread can run. A timer that woke nobody will not again."""
        kernel = self.kernel
        clock, outside = kernel.clock, self._outside
        timers = [timer for process in kernel.living.values() for timer in process.timers.values()]
        alarms = [timer for timer in timers if timer.read == clock.now]
        while True:
            for timer in timers:
                timer.check()
            outside.look(kernel)
            while thread := self._scheduler.take_next():
                if (stopped := kernel.living[thread.pid].stopped) is None:
                    return thread
                stopped.append(thread)
            times = [self._scheduler.next_timeout(), *(timer.due for timer in alarms)]
            soonest = min((time for time in times if time is not None), default=None)
            delay = None if soonest is None else soonest - clock.now()
            if outside.wait(kernel, delay):
                continue
            if delay is None:
                raise self._deadlock()
            alarms = [timer for timer in alarms if timer.due != soonest]
            clock.sleep(delay)

    def _deadlock(self) -> LimitError:
        def state(thread: Thread) -> str:
            is_stopped = self.kernel.living[thread.pid].stopped is not None
            return (
                "is stopped" if is_stopped or not thread.wait else f"waits for {thread.wait.what}"
            )

        waits = [f"thread {t.number} {state(t)}" for t in self._scheduler.threads.values()]
        return LimitError(
            f"deadlock: {_some(waits, ' wait')}",
            "Nothing is left that could wake a thread, so the program would hang for ever.",
        )

    # Signals

    def _take_signal(self) -> bool:
        """Act on a signal that the running thread does not block, if there is one."""
        process = self._process
        signals, thread = process.signals, process.thread
        while pending := signals.take(thread, ~thread.mask):
            action = signals.actions[pending.number]
            if signals.is_ignored(pending.number):
                continue
            if action.handler != SIG_DFL:
                self._enter_handler(pending, action)
            elif pending.number not in STOPPING:
                self._die(pending)
            elif not self._stop(pending.number):
                continue
            return True
        return False

    def _stop(self, number: int) -> bool:
        process = self._process
        if number != SIGSTOP and jobs.is_orphaned(process, process.group):
            return False
        if self._outside.suspend(process):
            return False
        if len(self.kernel.living) == 1:
            cause = f"{name_of(number)} did not stop the program: nothing could continue it"
            process.note(Topic.SYSTEM_CALL, name_of(number), cause)
            return False
        jobs.stop(process, number)
        return True

    def _enter_handler(self, pending: Pending, action: Action) -> None:
        from tracer.linux import signal_frames

        thread = self._process.thread
        if thread.wait:
            self._dispatcher.abandon_wait(restart=bool(action.flags & SA_RESTART))
        mask = thread.mask if thread.saved_mask is None else thread.saved_mask
        thread.saved_mask = None
        try:
            signal_frames.push(self._process.cpu, thread, pending, action, mask)
        except BadAddress:
            if pending.number == SIGSEGV:
                self._die(pending)
            else:
                cause = f"no room on the stack for the handler of {name_of(pending.number)}"
                self._process.signals.force(Pending(SIGSEGV, SI_KERNEL, b"", cause), thread)
            return
        thread.mask |= action.mask | (0 if action.flags & SA_NODEFER else bit(pending.number))
        if action.flags & SA_RESETHAND:
            self._process.signals.actions[pending.number] = action._replace(handler=SIG_DFL)
        self._process.monitor.handler_entered()

    def _die(self, pending: Pending) -> None:
        number = int(pending.number)
        message = f"the program was killed by {name_of(number)}"
        message += f": {pending.cause}" if pending.cause else ""
        detour, address = self._process.detour, pending.address
        if detour and address and (overrun := detour.overrun_at(address)):
            message += f", {overrun}"
        outcome = Outcome("signal", 128 + number, number, message, address=pending.address)
        self._process.outcome, self._process.turn_ends = outcome, 0


def _some(parts: list[str], verb: str = "") -> str:
    more = len(parts) - _MOST_NAMED
    return ", ".join(parts[:_MOST_NAMED]) + (f", and {more:,} more{verb}" if more > 0 else "")
