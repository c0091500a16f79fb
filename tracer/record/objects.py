"""The heap blocks and the globals whose writes are recorded."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from mmap import PROT_READ, PROT_WRITE

from tracer.binary.globals import own_globals
from tracer.binary.symbols import Symbols
from tracer.machine.memory import WATCHED, Memory, page_up
from tracer.record._hooks import Hooks
from tracer.record.events import Kind, Store, Via
from tracer.record.recording import Module

# What the hooks make of an object: a freed block is recorded only where user code writes it.
_FREED, _LIVE = 0, 1


class Objects:
    """Those of one execution, in order of address. A freed block stays until it is reused."""

    def __init__(self, memory: Memory, hooks: Hooks) -> None:
        self._memory, self._hooks = memory, hooks
        self._columns = self._starts, self._ends, self._states = array("Q"), array("Q"), array("Q")
        self._numbers: dict[int, int] = {}
        """By the address of each object that is not freed: its number, or 0 for a global."""
        self._last_number = self._files = 0
        self._last_seen: list[tuple[int, bytes]] = []

    def resume(self) -> None:
        """The hooks serve this process again, or its columns have moved."""
        starts, ends, states = (column.buffer_info()[0] for column in self._columns)
        self._hooks.set_objects(starts, ends, states, len(self._ends))

    def is_block(self, address: int) -> bool:
        return bool(self._numbers.get(address))

    def add_globals(self, files: list[tuple[Module, Symbols]]) -> None:
        """User code is about to run, so the loader has given these files' globals their values."""
        for module, symbols in files[self._files :]:
            for symbol in own_globals(symbols):
                start, size = symbol.start + module.bias, symbol.end - symbol.start
                if self._memory.allows(start, size, PROT_READ):
                    self._place(start, size, 0)
                    self._announce(Kind.GLOBAL, Via.START, start, size)
        self._files = len(files)

    def allocated(self, address: int, size: int, via: Via, number: int = 0) -> None:
        if self._memory.allows(address, size, PROT_WRITE):
            self._last_number += not number
            self._place(address, size, number or self._last_number)
            self._announce(Kind.ALLOC, via, address, size, size * (via is Via.CALLOC))

    def freed(self, address: int) -> None:
        index = bisect_left(self._starts, address)
        self._states[index], size = _FREED, self._ends[index] - address
        self._hooks.note(Kind.FREE, 0, address, size, b"", self._numbers.pop(address))

    def begin_move(self, address: int) -> int:
        """What `realloc` does to a block is not the program's doing. Gives the block's number."""
        self._states[bisect_left(self._starts, address)] = _FREED
        return self._numbers[address]

    def end_move(self, old: int, number: int, address: int, size: int) -> None:
        """Another thread may have been given the old address in the meantime."""
        is_held, index = self._numbers.get(old) == number, bisect_left(self._starts, old)
        if is_held and not address and size:
            self._states[index] = _LIVE
        elif is_held and address == old:
            kept = min(self._ends[index] - old, size)
            del self._numbers[old]
            self._place(old, size, number)
            self._announce(Kind.ALLOC, Via.RESIZE, old, size, kept)
        else:
            if is_held:
                self.freed(old)
            if address:
                self.allocated(address, size, Via.REALLOC, number)

    def inherit(self, parent: "Objects") -> None:
        for ours, theirs in zip(self._columns, parent._columns, strict=True):
            ours.extend(theirs)
        self._numbers, self._last_number = dict(parent._numbers), parent._last_number
        self._files = parent._files
        self.resume()
        for start, end in self._live(0, 1 << 64):
            kind = Kind.ALLOC if self._numbers[start] else Kind.GLOBAL
            self._announce(kind, Via.START, start, end - start)

    def remember(self) -> None:
        """Another process, which shares the memory, is about to run."""
        self._last_seen = self._last_seen or [
            (start, self._memory.peek(start, end - start)) for start, end in self._live(0, 1 << 64)
        ]

    def catch_up(self) -> None:
        """Record what that process has changed."""
        memory, seen, self._last_seen = self._memory, self._last_seen, []
        for start, old in seen:
            new = memory.peek(start, len(old))
            for at in range(0, len(old) * (old != new), 4):
                if old[at : at + 4] != new[at : at + 4]:
                    memory.poke(start + at, old[at : at + 4])
                    self._hooks.write(start + at, new[at : at + 4], Store.KERNEL)
                    memory.poke(start + at, new[at : at + 4])

    def zeroed(self, low: int, high: int) -> None:
        """The kernel is about to drop these pages' contents."""
        for start, end in self._live(low, high):
            end = min(end, high)
            count = len(self._held(max(start, low), end))
            self._hooks.write(end - count, bytes(count), Store.KERNEL)

    def unmapped(self, low: int, high: int) -> None:
        """A library's globals go when it is unloaded."""
        for start, _ in list(self._live(low, high)):
            self.freed(start)

    def _around(self, low: int, high: int) -> range:
        """The indexes of those that overlap a range, or start where it does."""
        first = min(bisect_right(self._ends, low), bisect_left(self._starts, low))
        return range(first, bisect_left(self._starts, max(high, low + 1)))

    def _live(self, low: int, high: int) -> Iterator[tuple[int, int]]:
        indexes = (index for index in self._around(low, high) if self._states[index] == _LIVE)
        return ((self._starts[index], self._ends[index]) for index in indexes)

    def _place(self, start: int, size: int, number: int) -> None:
        replaced = self._around(start, start + size)
        for index in replaced:
            if self._starts[index] in self._numbers:
                self.freed(self._starts[index])
        for column, value in zip(self._columns, (start, start + size, _LIVE), strict=True):
            column[replaced.start : replaced.stop] = array("Q", [value])
        self._numbers[start] = number
        self.resume()
        memory = self._memory
        if memory.allows(start, size, PROT_WRITE) and not memory.allows(start, size, WATCHED):
            memory.watch(start, size)

    def _announce(self, kind: Kind, via: Via, start: int, size: int, known: int = 0) -> None:
        """The first `known` bytes need no recording."""
        end, most = start + size, self._hooks.largest_payload
        if via is Via.RESIZE:
            data = self._memory.peek(start + known, size - known)
        else:
            data = self._held(start + known, end)
        self._hooks.note(kind, via, start, size, data[-most:], self._numbers[start])
        if len(data) > most:
            self._hooks.write(end - len(data), data[:-most], Store.KERNEL)

    def _held(self, start: int, end: int) -> bytes:
        """Without the zeros at its start. A large block's first page always has malloc's header."""
        edge = min(page_up(start), end)
        if start == end or not self._memory.allows(start, end - start, PROT_READ):
            return b""
        if any(self._memory.peek(start, edge - start)):
            return self._memory.peek(start, end - start).lstrip(b"\0")
        return self._memory.held(edge, end) if edge < end else b""
