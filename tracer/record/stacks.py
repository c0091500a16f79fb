"""The ranges of memory that are stacks."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from mmap import PROT_WRITE

from tracer.machine.memory import PAGE, Memory
from tracer.record._hooks import Hooks
from tracer.record.events import Kind, Store
from tracer.record.extents import Extent, Overflow, StackTable

_CHUNK_BITS = 16
_GROWTH = 256
_BELOW_SP = 136
"""The red zone and a push."""
_SIGNAL_FRAME = 4096
"""No signal frame is larger."""
_RESUMED = 64
"""A switch of stacks takes up the stack pointer this close to where it was left."""
_MOST_WATCHED = 64 << 20
"""Of what one frame takes beyond its stack, writes to so many of the lowest bytes are recorded."""


@dataclass(eq=False)
class Stack:
    handle: int
    """The address of its twin in the compiled hooks."""
    start: int
    end: int
    extent: Extent | None = None
    """None if nobody stated its range, which then follows the stack pointer."""
    floor: int = 0
    """Below `start` once it has overflowed."""
    sp: int = 0
    """Where it was last left."""
    outer: "Stack | None" = None
    """The one that holds it as a local variable."""


class Stacks:
    """Stacks may nest, as when a coroutine's is a local array: the newest one holds an address."""

    def __init__(self, memory: Memory, hooks: Hooks, table: StackTable) -> None:
        self._memory, self._hooks, self._table = memory, hooks, table
        self._by_range: dict[tuple[int, int], Stack] = {}
        self._by_chunk: dict[int, list[Stack]] = defaultdict(list)
        self._by_host: dict[int, list[Stack]] = defaultdict(list)
        self._bounds = array("Q")
        self._used_up: dict[Stack, None] = {}
        self._overflowed: set[tuple[int, Extent]] = set()
        self.all: list[Stack] = []
        self.current: Stack | None = None

    def add(self, extent: Extent, top: int) -> Stack:
        """A stack of known range, which may be in use again. Its frames lie below `top`."""
        start = extent.start
        stack = self._by_range.get((start, top)) or self._new(grows=False)
        self._by_range[start, top] = stack
        self._place(stack, start, top)
        stack.extent, stack.sp, stack.outer = extent, top, None
        if host := self._hooks.host_frame(start, top):
            self._by_host[host].append(stack)
            if self.current and self.current.start <= start < top <= self.current.end:
                stack.outer = self.current
        self.announce(start, top)
        return stack

    def inherit(self, parent: "Stacks") -> dict[int, Stack]:
        """Take on another process's stacks and their contents. Gives the copies by its handles."""
        copies = {}
        for old in parent.all:
            copies[old.handle] = new = replace(old, handle=self._hooks.new_stack(not old.extent))
            self._hooks.place_stack(new.handle, new.floor, new.end)
        for new in copies.values():
            new.outer = new.outer and copies[new.outer.handle]
        self.all = list(copies.values())
        self._by_range = {key: copies[old.handle] for key, old in parent._by_range.items()}
        self._used_up = {copies[old.handle]: None for old in parent._used_up}
        for chunk, stacks in parent._by_chunk.items():
            self._by_chunk[chunk] = [copies[old.handle] for old in stacks]
        self._bounds = parent._bounds[:]
        self.resume()
        for start, end, held in self.contents():
            self.record(start, end, held)
        return copies

    def inherit_hosts(
        self, parent: "Stacks", copies: dict[int, Stack], frames: dict[int, int]
    ) -> None:
        """`frames` gives the parent's frame for each copy."""
        for new, old in frames.items():
            if old in parent._by_host:
                self._by_host[new] = [copies[stack.handle] for stack in parent._by_host[old]]

    def resume(self) -> None:
        """The hooks serve this process again."""
        self._hooks.set_ranges(*self._bounds.buffer_info())

    def contents(self) -> list[tuple[int, int, bytes]]:
        """Each range of stack memory, and its bytes as `record` takes them."""
        ranges = zip(self._bounds[::2], self._bounds[1::2], strict=True)
        return [(start, end, self._memory.held(start, end)) for start, end in ranges]

    def catch_up(self, before: list[tuple[int, int, bytes]], sp: int) -> None:
        """Record what another process, which shares the memory, has changed since `contents`."""
        for start, end, old in before:
            if (new := self._memory.held(start, end)) == old:
                continue
            low = max((end - max(len(old), len(new))) & -8, start)
            old, new = old.rjust(end - low, b"\0"), new.rjust(end - low, b"\0")
            in_use = sp if low < sp <= end else low
            if old[: in_use - low] != new[: in_use - low]:
                self.record(low, in_use, new[: in_use - low])
            for at in range(in_use - low, end - low, 4):
                if old[at : at + 4] != new[at : at + 4]:
                    self._memory.poke(low + at, old[at : at + 4])
                    self._hooks.write(low + at, new[at : at + 4], Store.KERNEL)
                    self._memory.poke(low + at, new[at : at + 4])

    def host_left(self, frame: int) -> None:
        """The stacks that were locals of this frame are gone."""
        for stack in self._by_host.pop(frame, ()):
            self._unlist(stack)

    def leave(self, sp: int) -> None:
        """Note where the current stack stands, before the stack pointer goes elsewhere."""
        stack = self.current
        if stack and stack.floor <= sp <= stack.end:
            stack.sp = sp
            if stack.extent and (sp == stack.start or stack.floor < stack.start):
                self._used_up[stack] = None

    def holding(self, sp: int) -> Stack | None:
        """The stack that `sp` is in. Any other writable memory becomes one."""
        stack = self._listed_at(sp)
        # What a stack overflows into may be another, which has it back when it resumes.
        if self._used_up and not (stack and abs(sp - stack.sp) <= _RESUMED):
            beyond = (
                s for s in self._used_up if max(s.floor, s.sp - _SIGNAL_FRAME) <= sp <= s.start
            )
            stack = min(beyond, key=lambda s: abs(sp - s.sp), default=stack)
        if stack is None:
            if not self._memory.allows(sp - 1, 1, PROT_WRITE):
                return None
            stack = self._new(grows=True)
            self._place(stack, sp - 1, sp)
            self.announce(sp - 1, sp)
        if stack is self.current and self._by_host:
            # An array of run-time size is gone before its frame is.
            for inner in [s for s in self._by_chunk[sp >> _CHUNK_BITS] if s.outer is stack]:
                if inner.start < sp:
                    self._unlist(inner)
        self.current = stack
        return stack

    def mark(self, step: int) -> None:
        """Record that the next frame is the first on the current stack."""
        extent = self.current.extent if self.current else None
        if extent and self._table.find(extent.end, step) != extent:
            self._table.add(replace(extent, step=step))
        self._hooks.note(Kind.STACK, 0, extent.end if extent else 0, 0, b"")

    def is_overrun_by_signal(self, before: int, sp: int) -> bool:
        """Whether the kernel has built a signal frame across the end of the current stack."""
        stack, other = self.current, self._listed_at(sp)
        if (
            not stack
            or not stack.extent
            or not before - _SIGNAL_FRAME < sp <= min(before, stack.floor)
        ):
            return False
        return not (other and other.extent and other.extent.kind == "signal" and before > other.end)

    def overflow(self, thread: int, step: int, pc: int, sp: int) -> None:
        """Let the current stack go on down to `sp`, whatever lies there."""
        stack = self.current
        if not stack or not stack.extent:
            return
        if sp < stack.start and (thread, stack.extent) not in self._overflowed:
            self._overflowed.add((thread, stack.extent))
            self._table.overflows.append(Overflow(stack.extent, thread, step, pc, sp))
        floor = max(sp - _BELOW_SP, 0) & -_GROWTH
        for start, end in self._unwatched(floor, min(stack.floor, floor + _MOST_WATCHED)):
            self.announce(start, end)
        stack.floor, self._used_up[stack] = floor, None
        self._hooks.place_stack(stack.handle, floor, stack.end)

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
        self._set_bounds(start, end, is_stack=True)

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
        self._set_bounds(start, end, is_stack=False)
        nearby = {stack for chunk in _chunks(start, end) for stack in self._by_chunk.get(chunk, ())}
        for stack in nearby:
            if start < stack.end <= end:
                self._unlist(stack)

    def _listed_at(self, sp: int) -> Stack | None:
        for stack in reversed(self._by_chunk.get(sp >> _CHUNK_BITS, ())):
            # The top of a local array is also where its own function's stack pointer may rest.
            is_outside = sp == stack.end and stack.outer and stack.outer is self.current
            if stack.start < sp <= stack.end and not is_outside:
                return stack
        return None

    def _unwatched(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The parts of a range that are writable, and no stack yet."""
        while start < end:
            index = bisect_right(self._bounds, start)
            stop = min(end, self._bounds[index]) if index < len(self._bounds) else end
            if index & 1:
                start = stop
            elif size := self._memory.extent(start, stop - start, PROT_WRITE):
                yield start, start + size
                start += size
            else:
                start = (start + PAGE) & -PAGE

    def _set_bounds(self, start: int, end: int, is_stack: bool) -> None:
        """Replace every bound within the range, so that ranges which touch become one."""
        low, high = bisect_left(self._bounds, start), bisect_right(self._bounds, end)
        edges = [edge for edge, at in ((start, low), (end, high)) if at & 1 != is_stack]
        self._bounds[low:high] = array("Q", edges)
        self.resume()

    def _new(self, grows: bool) -> Stack:
        self.all.append(Stack(self._hooks.new_stack(grows), 0, 0))
        return self.all[-1]

    def _place(self, stack: Stack, start: int, end: int) -> None:
        self._unlist(stack)
        stack.start, stack.end, stack.floor = start, end, start
        self._hooks.place_stack(stack.handle, start, end)
        for chunk in _chunks(start, end):
            self._by_chunk[chunk].append(stack)

    def _unlist(self, stack: Stack) -> None:
        self._used_up.pop(stack, None)
        for chunk in _chunks(stack.start, stack.end):
            if stack in self._by_chunk[chunk]:
                self._by_chunk[chunk].remove(stack)


def _chunks(start: int, end: int) -> range:
    return range(start >> _CHUNK_BITS, (end >> _CHUNK_BITS) + 1)
