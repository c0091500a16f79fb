"""Threads, what they wait for, and the fixed order in which they run."""

import heapq
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from tracer.linux.clock import Clock
from tracer.linux.signals import Pending

PROCESSORS = 2
MOST_THREADS = 1024
_QUANTUM = 20_000
_SHORTEST_QUANTUM = 50


class Wait(Exception):
    """Raised by a system call that cannot finish yet.

    The wait ends at `Scheduler.wake`, once `ready` holds, or at the time `until`. Then `finish`
    gives the call's result, or raises as the call itself may.
    """

    def __init__(
        self,
        what: str,
        finish: Callable[[], int],
        *,
        ready: Callable[[], object] | None = None,
        until: int | None = None,
        restartable: bool = False,
        abandon: Callable[[], int | None] | None = None,
    ) -> None:
        self.what = what
        self.finish = finish
        self.ready = ready
        self.until = until
        self.restartable = restartable
        """Whether a handler with SA_RESTART repeats the call, which otherwise gives EINTR."""
        self.always_restarts = False
        """Whether any handler does."""
        self.abandon = abandon
        """Called if a signal ends the wait. It may give a result in place of EINTR."""
        self.over = False


class Attributes(NamedTuple):
    """What a new thread takes from its creator. Scheduling is stored, and changes no turn."""

    name: bytes = b""
    policy: int = 0
    niceness: int = 0
    processors: int = (1 << PROCESSORS) - 1


class Thread:
    def __init__(self, number: int, tid: int, mask: int = 0, pid: int = 0) -> None:
        self.number = number
        self.tid = tid
        self.pid = pid or self.tid
        self.attributes = Attributes()
        self.busy = 0
        """The processor time of its finished turns."""
        self.context = b""
        """Its registers, while another thread runs."""
        self.wait: Wait | None = None
        self.asleep = False
        self.mask = mask
        self.saved_mask: int | None = None
        """The mask to return to after a call that waits with another one."""
        self.pending: list[Pending] = []
        self.signal_stack = (0, 0)
        """Its start and size."""
        self.disarms_signal_stack = False
        """SS_AUTODISARM: while a handler runs, the thread has no signal stack."""
        self.stack_size = 0
        self.clear_tid = 0
        self.robust_list = 0

    def is_on_signal_stack(self, sp: int) -> bool:
        start, size = self.signal_stack
        return start < sp <= start + size and not self.disarms_signal_stack


class Scheduler:
    """Round robin. A seed other than 0 varies the order and the length of each turn."""

    def __init__(self, clock: Clock, seed: int, new_id: Callable[[], int]) -> None:
        self._clock, self._new_id = clock, new_id
        self.created = 0
        self._tickets = count()
        self.threads: dict[int, Thread] = {}
        """Those alive in any process, by tid."""
        self._runnable: deque[Thread] = deque()
        self._watching: dict[Thread, Callable[[], object]] = {}
        self._timeouts: list[tuple[int, int, Thread, Wait]] = []
        self._running: Thread | None = None
        self._turn_began = 0
        self._random = None
        if seed:
            from random import Random

            self._random = Random(seed)

    def create(self, mask: int, pid: int = 0) -> Thread:
        """With no `pid`, it is the first of a new process."""
        thread = Thread(self.created, self._new_id(), mask, pid)
        self.created += 1
        self.threads[thread.tid] = thread
        self._runnable.append(thread)
        return thread

    def remove(self, thread: Thread) -> None:
        del self.threads[thread.tid]
        self._watching.pop(thread, None)
        thread.wait, thread.asleep = None, False
        if thread in self._runnable:
            self._runnable.remove(thread)

    def admit(self, threads: list[Thread]) -> None:
        """Take back threads that `take_next` gave, and that did not run."""
        self._runnable += threads

    def has_runnable(self) -> bool:
        return bool(self._runnable)

    def quantum(self) -> int:
        """The steps in the next turn."""
        if self._random is None:
            return _QUANTUM
        return int(_SHORTEST_QUANTUM * (_QUANTUM / _SHORTEST_QUANTUM) ** self._random.random())

    def busy(self, thread: Thread) -> int:
        """The processor time that a thread has used."""
        return thread.busy + (self._clock.busy() - self._turn_began) * (thread is self._running)

    def set_aside(self, thread: Thread) -> None:
        """End a thread's turn."""
        thread.busy, self._running = self.busy(thread), None
        wait = thread.wait
        if wait is None:
            self._runnable.append(thread)
            return
        thread.asleep = True
        if wait.ready:
            self._watching[thread] = wait.ready
        if wait.until is not None:
            heapq.heappush(self._timeouts, (wait.until, next(self._tickets), thread, wait))

    def wake(self, thread: Thread) -> None:
        """End a thread's wait."""
        if thread.wait:
            thread.wait.over = True
        self.rouse(thread)

    def rouse(self, thread: Thread) -> None:
        """Give a waiting thread a turn, in which to look at its signals."""
        if thread.asleep:
            thread.asleep = False
            self._watching.pop(thread, None)
            self._runnable.append(thread)

    def wake_ready(self) -> None:
        for thread in [thread for thread, ready in self._watching.items() if ready()]:
            self.wake(thread)

    def take_next(self) -> Thread | None:
        self.wake_ready()
        while (due := self.next_timeout()) is not None and due <= self._clock.now():
            self.wake(heapq.heappop(self._timeouts)[2])
        if not self._runnable:
            return None
        if self._random:
            self._runnable.rotate(int(self._random.random() * len(self._runnable)))
        self._running, self._turn_began = self._runnable.popleft(), self._clock.busy()
        return self._running

    def next_timeout(self) -> int | None:
        if len(self._timeouts) > 2 * MOST_THREADS:
            self._timeouts = sorted(entry for entry in self._timeouts if entry[2].wait is entry[3])
        while self._timeouts and self._timeouts[0][2].wait is not self._timeouts[0][3]:
            heapq.heappop(self._timeouts)
        return self._timeouts[0][0] if self._timeouts else None
