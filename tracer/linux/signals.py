"""Which signals are pending, which thread takes each, and what the program wants done."""

import signal
from collections.abc import Callable
from signal import Signals
from typing import NamedTuple

from tracer.linux.threads import PID, Scheduler, Thread
from tracer.linux.userspace import layout

UID = 1000
LAST_SIGNAL = 64
SIG_DFL, SIG_IGN = 0, 1
SA_SIGINFO, SA_RESTORER, SA_ONSTACK = 4, 0x0400_0000, 0x0800_0000
SA_RESTART, SA_NODEFER, SA_RESETHAND = 0x1000_0000, 0x4000_0000, 0x8000_0000
SI_USER, SI_KERNEL, SI_TIMER, SI_TKILL = 0, 0x80, -2, -6
SS_ONSTACK, SS_DISABLE, SS_AUTODISARM = 1, 2, 1 << 31
SIGINFO_SIZE = 128
MOST_QUEUED = 4096

_FIRST_REAL_TIME = 32
STOPPING = frozenset({signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})
_HARMLESS = frozenset({signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH, signal.SIGCONT})


def bit(number: int) -> int:
    return 1 << number - 1


UNBLOCKABLE = bit(signal.SIGKILL) | bit(signal.SIGSTOP)


def name_of(number: int) -> str:
    return Signals(number).name if number < _FIRST_REAL_TIME else f"signal {number}"


class Action(NamedTuple):
    handler: int = SIG_DFL
    flags: int = 0
    restorer: int = 0
    mask: int = 0


class Pending(NamedTuple):
    number: int
    code: int = SI_USER
    details: bytes = layout("ii", 4).pack(PID, UID)
    """The union that ends `siginfo_t`."""
    cause: str = ""
    """In words, for when it is fatal."""
    address: int | None = None
    """The address whose access faulted."""
    trap: tuple[int, int] = (0, 0)
    """The processor's vector and error code."""

    def siginfo(self, word: int) -> bytes:
        head = layout("iii", word).pack(self.number, 0, self.code) + bytes(word - 4)
        return (head + self.details).ljust(SIGINFO_SIZE, b"\0")


class SignalState:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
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

    def discard(self, unwanted: Callable[[Pending], bool]) -> None:
        for queue in (self.shared, *(t.pending for t in self._scheduler.threads.values())):
            queue[:] = [pending for pending in queue if not unwanted(pending)]

    def send(self, pending: Pending, thread: Thread | None = None) -> bool:
        """Queue a signal for one thread or for the process. False if the queue is full."""
        if pending.number == signal.SIGCONT:
            self.discard(lambda queued: queued.number in STOPPING)
        elif pending.number in STOPPING:
            self.discard(lambda queued: queued.number == signal.SIGCONT)
        queue = thread.pending if thread else self.shared
        takers = [thread] if thread else list(self._scheduler.threads.values())
        willing = next((t for t in takers if not t.mask & bit(pending.number)), None)
        if willing and self.is_ignored(pending.number):
            return True
        merges = pending.number < _FIRST_REAL_TIME and pending.code != SI_TIMER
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

    def would_interrupt(self, thread: Thread) -> bool:
        """Whether a handler is due to run in a thread."""
        return any(
            not thread.mask & bit(pending.number) and self.actions[pending.number].handler > SIG_IGN
            for pending in (*thread.pending, *self.shared)
        )

    def take(self, thread: Thread, wanted: int) -> Pending | None:
        """Dequeue the first of a set: a fault, or else the lowest number."""
        for queue in (thread.pending, self.shared):
            if found := [pending for pending in queue if wanted & bit(pending.number)]:
                first = min(found, key=lambda pending: (not pending.cause, pending.number))
                queue.remove(first)
                return first
        return None
