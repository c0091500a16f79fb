"""Where things go in the address space, and which of its ranges show files."""

import errno
from collections.abc import Iterator
from mmap import PROT_READ, PROT_WRITE
from typing import NamedTuple

from tracer.errors import UsageError
from tracer.linux.fs.nodes import File
from tracer.linux.userspace import failure
from tracer.machine.memory import PAGE, Memory, page_down, page_up

MOST_WRITABLE = 4 << 30
"""Bytes of writable memory, besides the threads' stacks."""

MOST_VIEWS = 4096

_STACK_ENDS = {4: 0xC000_0000, 8: 0x7FFF_FFFF_F000}
_STACK_SIZES = range(16 << 10, (1 << 30) + 1)
_STACK_GAP = 120 << 20


class View(NamedTuple):
    """A range that was mapped from a file."""

    start: int
    end: int
    file: File
    offset: int
    shared: bool
    writes_back: bool
    protection: int

    def cut(self, start: int, end: int) -> "View":
        start, end = max(start, self.start), min(end, self.end)
        return self._replace(start=start, end=end, offset=self.offset + start - self.start)


class Mappings:
    """A mapped file is a copy. A shared one is reconciled whenever the guest could tell."""

    def __init__(self, memory: Memory, stack_size: int) -> None:
        if stack_size not in _STACK_SIZES:
            raise UsageError(
                f"a stack of {stack_size:,} bytes is out of range", "Use from 16K to 1G."
            )
        self.memory = memory
        end = _STACK_ENDS[memory.arch.word]
        self.stack = end - page_up(stack_size), end
        self.stack_bytes = stack_size
        """What all threads' stacks take."""
        self.heap = range(0)
        self.views: list[View] = []
        self.past_end: list[View] = []
        """Their pages that the files do not reach, which may not be touched."""
        self._ceiling = self._cursor = self._floor = self.stack[0] - _STACK_GAP
        self._highest_break = 0

    @property
    def heaps(self) -> tuple[tuple[int, int], ...]:
        """All that `brk`, and `mmap` where it was free to choose, have ever handed out."""
        start = self.heap.start
        return (start, max(start, self._highest_break)), (self._floor, self._ceiling)

    def start_heap(self, address: int) -> None:
        self.heap = range(address, address)

    def move_break(self, end: int) -> None:
        """Resize the heap, if there is room."""
        old, new = page_up(self.heap.stop), page_up(end)
        if end < self.heap.start:
            return
        if new > old:
            if not self.memory.is_free(old, new - old + PAGE) or not self.affords(new - old):
                return
            self.memory.map(old, new - old, PROT_READ | PROT_WRITE)
        elif new < old:
            self.unmap(new, old - new)
        self.heap = range(self.heap.start, end)
        self._highest_break = max(self._highest_break, end)

    def affords(self, size: int) -> bool:
        return self.memory.writable_pages * PAGE + size <= MOST_WRITABLE + self.stack_bytes

    def find_room(self, size: int) -> int | None:
        """The search resumes where the last one ended, so many mappings stay cheap."""
        found = self.memory.find_free(size, self._cursor) or self.memory.find_free(
            size, self._ceiling
        )
        self._cursor = found or self._cursor
        self._floor = min(self._floor, self._cursor)
        return found

    def allocate(self, size: int, protection: int) -> int:
        address = self.find_room(size)
        if address is None:
            raise failure(errno.ENOMEM)
        self.memory.map(address, size, protection)
        return address

    def unmap(self, address: int, size: int) -> None:
        end = address + size
        if touched := list(self.views_in(address, end)):
            for view in touched:
                self.write_back(view)
            self.views = _without(self.views, address, end)
            self.past_end = _without(self.past_end, address, end)
        self.memory.unmap(address, size)
        if self._cursor < end <= self._ceiling and (end ^ self._cursor) < self.memory.size:
            self._cursor = end

    def views_in(self, start: int, end: int) -> Iterator[View]:
        return (
            view.cut(start, end) for view in self.views if view.start < end and start < view.end
        )

    def show(self, view: View) -> None:
        self.views.append(view)
        view.file.is_shown |= view.shared
        self.fill(view)
        self._withhold_past_end(view)

    def protect(self, address: int, size: int, protection: int) -> None:
        self.memory.protect(address, size, protection)
        withheld = [view.cut(address, address + size) for view in self.past_end]
        self.past_end = _without(self.past_end, address, address + size)
        for view in withheld:
            self._withhold_past_end(view._replace(protection=protection))

    def resized(self, file: File) -> None:
        """Open the pages that a file has grown into."""
        for view in [view for view in self.past_end if view.file is file]:
            self.protect(view.start, view.end - view.start, view.protection)
            self.fill(view)

    def _withhold_past_end(self, view: View) -> None:
        part = view.cut(view.start + page_up(view.file.size) - view.offset, view.end)
        if part.start < part.end:
            self.memory.protect(part.start, part.end - part.start, 0)
            self.past_end.append(part)

    def fill(self, view: View) -> None:
        with self.memory.window(view.start, view.end - view.start) as window:
            view.file.read_into(window, view.offset)

    def write_back(self, view: View) -> None:
        size = min(view.end - view.start, view.file.size - view.offset)
        if view.writes_back and size > 0:
            data = self.memory.peek(view.start, size)
            if data != view.file.read(view.offset, size):
                view.file.write(view.offset, data)

    def shared_views(self, file: File, offset: int, size: int) -> list[View]:
        """The parts of shared mappings that show a range of a file."""
        parts = []
        for view in self.views if file.is_shown else ():
            start = view.start + offset - view.offset
            part = view.cut(start, start + size)
            if view.shared and view.file is file and part.start < part.end:
                parts.append(part)
        return parts

    def describe(self) -> Iterator[str]:
        """The lines of /proc/self/maps."""
        names = {self.stack[0]: "[stack]", page_down(self.heap.start): "[heap]"}
        for start, end, protection in self.memory.regions():
            rights = "".join(c if protection >> n & 1 else "-" for n, c in enumerate("rwx"))
            yield f"{start:08x}-{end:08x} {rights}p 00000000 00:00 0 {names.get(start, '')}\n"


def _without(views: list[View], start: int, end: int) -> list[View]:
    parts = (part for view in views for part in (view.cut(0, start), view.cut(end, view.end)))
    return [part for part in parts if part.start < part.end]
