"""The ranges of memory that are stacks."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from mmap import PROT_WRITE

from tracer.machine.memory import Memory
from tracer.record._hooks import Hooks
from tracer.record.events import Kind

_CHUNK_BITS = 16
_GROWTH = 256


@dataclass(eq=False)
class Stack:
    handle: int
    """The address of its twin in the compiled hooks."""
    start: int
    end: int


class Stacks:
    """Stacks may nest, as when a coroutine's is a local array: the newest one holds an address."""

    def __init__(self, memory: Memory, hooks: Hooks) -> None:
        self._memory = memory
        self._hooks = hooks
        self._by_range: dict[tuple[int, int], Stack] = {}
        self._by_chunk: dict[int, list[Stack]] = defaultdict(list)
        self._by_host: dict[int, list[Stack]] = defaultdict(list)
        self._bounds = array("Q")
        self.all: list[Stack] = []
        self.current: Stack | None = None

    def add(self, start: int, end: int) -> Stack:
        """A stack of known range, which may be in use again."""
        stack = self._by_range.get((start, end)) or self._new(grows=False)
        self._by_range[start, end] = stack
        self._place(stack, start, end)
        if host := self._hooks.host_frame(start, end):
            self._by_host[host].append(stack)
        self.announce(start, end)
        return stack

    def host_left(self, frame: int) -> None:
        """The stacks that were locals of this frame are gone."""
        for stack in self._by_host.pop(frame, ()):
            self._unlist(stack)

    def holding(self, sp: int) -> Stack | None:
        """The stack that `sp` is in. Any other writable memory becomes one."""
        for stack in reversed(self._by_chunk.get(sp >> _CHUNK_BITS, ())):
            if stack.start < sp <= stack.end:
                break
        else:
            if not self._memory.allows(sp - 1, 1, PROT_WRITE):
                return None
            stack = self._new(grows=True)
            self._place(stack, sp - 1, sp)
            self.announce(sp - 1, sp)
        self.current = stack
        return stack

    def grow(self, lowest: int, highest: int) -> None:
        """Widen the current stack, whose true range nobody stated, over what it is about to use."""
        assert self.current is not None
        stack, writable = self.current, self._memory.allows
        start, end = stack.start, stack.end
        while start > lowest and writable(start - 1, 1, PROT_WRITE):
            start = (start - 1) & -_GROWTH
        if highest > end and writable(end, highest - end, PROT_WRITE):
            end = highest
        gained = (start, stack.start), (stack.end, end)
        self._place(stack, start, end)
        for low, high in gained:
            if low < high:
                self.announce(low, high)

    def announce(self, start: int, end: int) -> None:
        """Record a range and what it holds, and watch it from now on."""
        self.record(start, end, self._memory.held(start, end))
        self._memory.watch(start, end - start)
        self._mark(start, end, is_stack=True)

    def record(self, start: int, end: int, held: bytes) -> None:
        """Record that a range ends in `held`, and is zero below that."""
        most = self._hooks.largest_payload
        while len(held) > most:
            self._hooks.note(Kind.STACK, 0, end - most, most, held[-most:])
            held, end = held[:-most], end - most
        self._hooks.note(Kind.STACK, 0, start, end - start, held)

    def zeroed(self, start: int, end: int) -> None:
        """The kernel dropped these pages' contents."""
        first = bisect_right(self._bounds, start) & ~1
        for index in range(first, bisect_left(self._bounds, end), 2):
            self.record(max(start, self._bounds[index]), min(end, self._bounds[index + 1]), b"")

    def unmapped(self, start: int, end: int) -> None:
        """Whatever is mapped here next is no stack, until it is used as one."""
        self.zeroed(start, end)
        self._mark(start, end, is_stack=False)
        nearby = {stack for chunk in _chunks(start, end) for stack in self._by_chunk.get(chunk, ())}
        for stack in nearby:
            if start < stack.end <= end:
                self._unlist(stack)

    def _mark(self, start: int, end: int, is_stack: bool) -> None:
        """Replace every bound within the range, so that ranges which touch become one."""
        low, high = bisect_left(self._bounds, start), bisect_right(self._bounds, end)
        edges = [edge for edge, at in ((start, low), (end, high)) if at & 1 != is_stack]
        self._bounds[low:high] = array("Q", edges)
        self._hooks.set_ranges(*self._bounds.buffer_info())

    def _new(self, grows: bool) -> Stack:
        self.all.append(Stack(self._hooks.new_stack(grows), 0, 0))
        return self.all[-1]

    def _place(self, stack: Stack, start: int, end: int) -> None:
        self._unlist(stack)
        stack.start, stack.end = start, end
        self._hooks.place_stack(stack.handle, start, end)
        for chunk in _chunks(start, end):
            self._by_chunk[chunk].append(stack)

    def _unlist(self, stack: Stack) -> None:
        for chunk in _chunks(stack.start, stack.end):
            if stack in self._by_chunk[chunk]:
                self._by_chunk[chunk].remove(stack)


def _chunks(start: int, end: int) -> range:
    return range(start >> _CHUNK_BITS, (end >> _CHUNK_BITS) + 1)
