"""The queues behind futex(2)."""

from tracer.linux.threads import Scheduler, Thread
from tracer.machine.memory import Memory

ANY_BITS = 0xFFFF_FFFF

_Word = tuple[object, int]
"""Shared pages and an offset in them, or else a process's memory and an address."""


class Queues:
    """The threads of all processes that wait at each word, in order, with their bit sets."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.by_word: dict[_Word, dict[Thread, int]] = {}
        self.awaited: dict[Thread, tuple[_Word, int]] = {}
        """Also the address by which the thread knows the word."""
        self.inheriting: set[Thread] = set()


class Futexes:
    """The queues, by the addresses of one process."""

    def __init__(self, queues: Queues, memory: Memory) -> None:
        self._scheduler, self._memory = queues.scheduler, memory
        self._queues, self._awaited = queues.by_word, queues.awaited
        self.inheriting = queues.inheriting
        """The waiters that expect to be made the owner of a priority-inheritance lock."""

    def lock_awaited_by(self, thread: Thread | None) -> int | None:
        """Its address here, if this process can reach it."""
        if thread not in self.inheriting:
            return None
        word, address = self._awaited[thread]
        return address if self._word(address) == word else None

    def waiters(self, address: int) -> list[Thread]:
        return list(self._queues.get(self._word(address), ()))

    def enqueue(self, thread: Thread, address: int, bits: int) -> None:
        word = self._word(address)
        self._queues.setdefault(word, {})[thread] = bits
        self._awaited[thread] = word, address

    def dequeue(self, thread: Thread) -> int | None:
        """The thread's bit set, if nobody has woken it."""
        if thread not in self._awaited:
            return None
        word, _ = self._awaited.pop(thread)
        self.inheriting.discard(thread)
        bits = self._queues[word].pop(thread)
        if not self._queues[word]:
            del self._queues[word]
        return bits

    def wake(self, address: int, most: int, bits: int = ANY_BITS) -> int:
        queue = self._queues.get(self._word(address), {})
        woken = [thread for thread, wanted in queue.items() if wanted & bits][: max(most, 0)]
        for thread in woken:
            self.dequeue(thread)
            self._scheduler.wake(thread)
        return len(woken)

    def rehome(self) -> None:
        """Follow the words that have just moved into shared pages."""
        for thread, ((owner, _), address) in list(self._awaited.items()):
            if owner is self._memory and self._word(address)[0] is not owner:
                inherits = thread in self.inheriting
                self.enqueue(thread, address, self.dequeue(thread) or ANY_BITS)
                self.inheriting.update([thread] * inherits)

    def _word(self, address: int) -> _Word:
        for share in self._memory.shares:
            if share.start <= address < share.end:
                return share.pages, share.offset + address - share.start
        return self._memory, address
