"""Which signals are pending, and which thread takes each."""

import signal
from collections.abc import Callable

from tracer.linux.signals import (
    FIRST_REAL_TIME,
    LAST_SIGNAL,
    MOST_QUEUED,
    SI_TIMER,
    SIG_DFL,
    SIG_IGN,
    STOPPING,
    UNBLOCKABLE,
    Action,
    Pending,
    bit,
)
from tracer.linux.threads import Scheduler, Thread

_HARMLESS = frozenset({signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH, signal.SIGCONT})


class SignalState:
    def __init__(self, scheduler: Scheduler, threads: dict[int, Thread]) -> None:
        self._scheduler, self._threads = scheduler, threads
        self.actions = [Action()] * (LAST_SIGNAL + 1)
        self.shared: list[Pending] = []
        """Those sent to the process, which any thread may take."""

    def is_ignored(self, number: int) -> bool:
        handler = self.actions[number].handler
        return handler == SIG_IGN or (handler == SIG_DFL and number in _HARMLESS)

    def set_action(self, number: int, action: Action) -> None:
        self.actions[number] = action._replace(mask=action.mask & ~UNBLOCKABLE)
        if self.is_ignored(number):
            self.discard(lambda pending: pending.number == number)

    def forget_handlers(self) -> None:
        """What a new program starts with: the signals that were ignored still are."""
        self.actions[:] = [Action(SIG_IGN * (a.handler == SIG_IGN)) for a in self.actions]

    def discard(self, unwanted: Callable[[Pending], bool]) -> None:
        for queue in (self.shared, *(t.pending for t in self._threads.values())):
            queue[:] = [pending for pending in queue if not unwanted(pending)]

    def send(self, pending: Pending, thread: Thread | None = None) -> bool:
        """Queue a signal for one thread or for the process. False if the queue is full."""
        if pending.number == signal.SIGCONT:
            self.discard(lambda queued: queued.number in STOPPING)
        elif pending.number in STOPPING:
            self.discard(lambda queued: queued.number == signal.SIGCONT)
        queue = thread.pending if thread else self.shared
        takers = [thread] if thread else list(self._threads.values())
        willing = next((t for t in takers if not t.mask & bit(pending.number)), None)
        if willing and self.is_ignored(pending.number):
            return True
        merges = pending.number < FIRST_REAL_TIME and pending.code != SI_TIMER
        if not merges and len(queue) >= MOST_QUEUED:
            return False
        if not (merges and any(queued.number == pending.number for queued in queue)):
            queue.append(pending)
        if willing:
            self._scheduler.rouse(willing)
        return True

    def force(self, pending: Pending, thread: Thread) -> None:
        """Raise a fault, which kills the process if it is blocked or ignored."""
        number = pending.number
        if thread.mask & bit(number) or self.is_ignored(number):
            self.actions[number] = Action()
            thread.mask &= ~bit(number)
        thread.pending.insert(0, pending)

    def waiting(self, thread: Thread) -> int:
        """The set of signals that are pending for a thread, blocked or not."""
        return sum({bit(pending.number) for pending in (*thread.pending, *self.shared)})

    def is_due(self, thread: Thread) -> bool:
        """Whether a signal is pending that a thread does not block."""
        return bool(self.waiting(thread) & ~thread.mask)

    def take(self, thread: Thread, wanted: int) -> Pending | None:
        """Dequeue the first of a set: SIGKILL, a fault, or else the lowest number."""
        for queue in (thread.pending, self.shared):
            if found := [pending for pending in queue if wanted & bit(pending.number)]:
                first = min(
                    found, key=lambda p: (p.number != signal.SIGKILL, not p.cause, p.number)
                )
                queue.remove(first)
                return first
        return None
