"""The queues behind futex(2)."""

from tracer.linux.threads import Scheduler, Thread

ANY_BITS = 0xFFFF_FFFF


class Futexes:
    """The threads that wait at each address, in order, with their bit sets."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._queues: dict[int, dict[Thread, int]] = {}
        self._addresses: dict[Thread, int] = {}
        self.inheriting: set[Thread] = set()
        """The waiters that expect to be made the owner of a priority-inheritance lock."""

    def lock_awaited_by(self, thread: Thread | None) -> int | None:
        return self._addresses[thread] if thread in self.inheriting else None

    def waiters(self, address: int) -> list[Thread]:
        return list(self._queues.get(address, ()))

    def enqueue(self, thread: Thread, address: int, bits: int) -> None:
        self._queues.setdefault(address, {})[thread] = bits
        self._addresses[thread] = address

    def dequeue(self, thread: Thread) -> int | None:
        """The thread's bit set, if nobody has woken it."""
        if thread not in self._addresses:
            return None
        address = self._addresses.pop(thread)
        self.inheriting.discard(thread)
        bits = self._queues[address].pop(thread)
        if not self._queues[address]:
            del self._queues[address]
        return bits

    def wake(self, address: int, most: int, bits: int = ANY_BITS) -> int:
        queue = self._queues.get(address, {})
        woken = [thread for thread, wanted in queue.items() if wanted & bits][: max(most, 0)]
        for thread in woken:
            self.dequeue(thread)
            self._scheduler.wake(thread)
        return len(woken)
