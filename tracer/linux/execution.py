"""Runs a process: passes between its threads, its system calls and its signals."""

from signal import SIGSEGV

from tracer.errors import LimitError
from tracer.linux.fs.devices import install_system_files
from tracer.linux.monitor import SYSCALL_VECTOR
from tracer.linux.process import NEVER, Process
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
from tracer.linux.syscalls.dispatch import Dispatcher
from tracer.linux.threads import Thread
from tracer.linux.world import Outcome, World
from tracer.machine.memory import BadAddress
from tracer.machine.stops import Cause, Stop
from tracer.notices import Topic


class Execution:
    def __init__(self, process: Process, world: World) -> None:
        self._process, self._monitor = process, process.monitor
        self._scheduler, self._signals = process.scheduler, process.signals
        self._dispatcher = Dispatcher(process)
        install_system_files(process, world)

    def run(self) -> Outcome:
        process = self._process
        monitor, shared, syscall = self._monitor, self._signals.shared, Cause.SYSCALL
        try:
            self._next_turn()
            while process.outcome is None:
                thread = process.thread
                if thread.wait or monitor.steps >= process.turn_ends:
                    self._end_turn()
                elif not ((thread.pending or shared) and self._take_signal()):
                    stop = monitor.run(process.turn_ends)
                    if stop.cause is syscall:
                        self._dispatcher.system_call()
                    else:
                        self._handle(stop)
            return process.outcome
        finally:
            process.release()

    def _handle(self, stop: Stop) -> None:
        process = self._process
        if stop.number == SYSCALL_VECTOR:
            self._dispatcher.interrupt()
        elif stop.cause is not Cause.DEADLINE and not process.is_detour(stop):
            from tracer.linux.faults import signal_for

            self._signals.force(signal_for(stop, process.cpu, process.mappings), process.thread)

    # Taking turns

    def _end_turn(self) -> None:
        process = self._process
        if process.thread.tid in self._scheduler.threads:
            self._scheduler.set_aside(process.thread)
            if process.thread.wait and self._signals.is_due(process.thread):
                self._scheduler.rouse(process.thread)
        self._next_turn()

    def _next_turn(self) -> None:
        process = self._process
        thread = self._next_thread()
        if thread is not process.thread:
            process.thread.context = process.cpu.save()
            process.cpu.restore(thread.context)
            process.thread = thread
        self._monitor.thread_selected(thread.number)
        process.turn_ends = NEVER
        if len(self._scheduler.threads) > 1:
            process.turn_ends = self._monitor.steps + self._scheduler.quantum()
        for timer in process.timers.values():
            process.heed(timer)
        if thread.wait and thread.wait.over:
            self._dispatcher.finish_wait()
        elif thread.wait:
            self._take_signal()

    def _next_thread(self) -> Thread:
        """Skip ahead in time until a thread can run. A timer that woke nobody will not again."""
        process = self._process
        alarms = [timer for timer in process.timers.values() if timer.read == process.clock.now]
        while True:
            for timer in process.timers.values():
                timer.check()
            process.console.is_awaited = False
            if thread := self._scheduler.take_next():
                return thread
            times = [self._scheduler.next_timeout(), *(timer.due for timer in alarms)]
            soonest = min((time for time in times if time is not None), default=None)
            delay = None if soonest is None else soonest - process.clock.now()
            if process.console.is_awaited and process.console.await_input(delay):
                continue
            if delay is None:
                raise self._deadlock()
            alarms = [timer for timer in alarms if timer.due != soonest]
            process.clock.sleep(delay)

    def _deadlock(self) -> LimitError:
        waits = [(t.number, t.wait.what) for t in self._scheduler.threads.values() if t.wait]
        told = ", ".join(f"thread {number} waits for {what}" for number, what in waits[:8])
        more = f", and {len(waits) - 8:,} more wait" if len(waits) > 8 else ""
        return LimitError(
            f"deadlock: {told}{more}",
            "Nothing is left that could wake a thread, so the program would hang for ever.",
        )

    # Signals

    def _take_signal(self) -> bool:
        """Act on a signal that the running thread does not block, if there is one."""
        thread = self._process.thread
        while pending := self._signals.take(thread, ~thread.mask):
            if self._signals.is_ignored(pending.number):
                continue
            action = self._signals.actions[pending.number]
            if action.handler == SIG_DFL and pending.number in STOPPING:
                name = name_of(pending.number)
                cause = f"{name} did not stop the program: nothing could continue it"
                self._process.note(Topic.SYSTEM_CALL, name, cause)
                continue
            if action.handler == SIG_DFL:
                self._die(pending)
            else:
                self._enter_handler(pending, action)
            return True
        return False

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
                self._signals.force(Pending(SIGSEGV, SI_KERNEL, b"", cause), thread)
            return
        thread.mask |= action.mask | (0 if action.flags & SA_NODEFER else bit(pending.number))
        if action.flags & SA_RESETHAND:
            self._signals.actions[pending.number] = action._replace(handler=SIG_DFL)
        self._monitor.handler_entered()

    def _die(self, pending: Pending) -> None:
        number = int(pending.number)
        message = f"the program was killed by {name_of(number)}"
        message += f": {pending.cause}" if pending.cause else ""
        self._process.outcome = Outcome(
            "signal", 128 + number, number, message, address=pending.address
        )
