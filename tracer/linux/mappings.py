"""Where things go in the address space, and which of its ranges show files."""

import errno
from collections.abc import Callable, Iterator
from copy import copy
from fcntl import F_SEAL_GROW, F_SEAL_SHRINK, F_SEAL_WRITE
from itertools import pairwise
from mmap import PROT_READ, PROT_WRITE
from typing import NamedTuple

from tracer.errors import UsageError
from tracer.linux.fs.nodes import File
from tracer.linux.userspace import failure
from tracer.machine.arena import SharedPages
from tracer.machine.memory import PAGE, Memory, Share, page_down, page_up
from tracer.notices import Notice, Topic

MOST_WRITABLE = 4 << 30
"""Bytes of writable memory, besides the threads' stacks."""

MOST_VIEWS = 4096

_STACK_ENDS = {4: 0xC000_0000, 8: 0x7FFF_FFFF_F000}
_STACK_SIZES = range(16 << 10, (1 << 30) + 1)
SEALS_WRITING = F_SEAL_WRITE | 0x10
"""With F_SEAL_FUTURE_WRITE."""
_CHUNK = 1 << 20
_STACK_GAP = 120 << 20


class View(NamedTuple):
    """A range that was mapped from a file."""

    start: int
    end: int
    file: File
    offset: int
    protection: int
    shared: bool = False
    may_write: bool = True
    """Whether it may ever be made writable."""
    was_writable: bool = False
    pages: SharedPages | None = None
    """The host's own pages of the file, if it shows those and not a copy."""

    @property
    def writes_back(self) -> bool:
        return self.shared and self.was_writable and not self.pages

    def allowing(self, protection: int) -> "View":
        was_writable = self.was_writable or bool(protection & PROT_WRITE)
        return self._replace(protection=protection, was_writable=was_writable)

    def address_of(self, offset: int) -> int:
        return self.start + offset - self.offset

    def cut(self, start: int, end: int) -> "View":
        start, end = max(start, self.start), min(end, self.end)
        return self._replace(start=start, end=end, offset=self.offset + start - self.start)


class Ranges:
    """A set of addresses."""

    def __init__(self) -> None:
        self._ranges: list[tuple[int, int]] = []

    def add(self, start: int, end: int) -> None:
        self._ranges = sorted([*self.outside(start, end), (start, end)])

    def remove(self, start: int, end: int) -> None:
        self._ranges = self._ranges and self.outside(start, end)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter(self._ranges)

    def inside(self, start: int, end: int) -> list[tuple[int, int]]:
        parts = ((max(low, start), min(high, end)) for low, high in self._ranges)
        return [(low, high) for low, high in parts if low < high]

    def outside(self, start: int, end: int) -> list[tuple[int, int]]:
        return self.inside(0, start) + self.inside(end, 1 << 64)


class Mappings:
    """A mapped file is a copy, which is reconciled with the file whenever the guest could tell."""

    def __init__(
        self,
        memory: Memory,
        stack_size: int,
        doubt: Callable[[File], None],
        peers: "list[Mappings]",
    ) -> None:
        """`doubt` hears of a file whose private mapping may not show what it would on Linux.

        `peers` lists the mappings of all processes, and gains these.
        """
        if stack_size not in _STACK_SIZES:
            raise UsageError(
                f"a stack of {stack_size:,} bytes is out of range", "Use from 16K to 1G."
            )
        self.memory, self._doubt, self._peers = memory, doubt, peers
        peers.append(self)
        self.users = 0
        """The processes that run in it."""
        end = _STACK_ENDS[memory.arch.word]
        self.stack = end - page_up(stack_size), end
        self.stack_bytes = stack_size
        """What all threads' stacks take."""
        self.heap = range(0)
        self.views: list[View] = []
        self.past_end: list[View] = []
        """Their pages that the files do not reach, which may not be touched."""
        self.shared_anonymous, self.locked = Ranges(), Ranges()
        self.not_forked, self.wiped_on_fork = Ranges(), Ranges()
        self.locks_future = False
        self._ceiling = self._cursor = self._floor = self.stack[0] - _STACK_GAP
        self._highest_break = 0
        self._libraries: dict[object, range] = {}

    @property
    def heaps(self) -> tuple[tuple[int, int], ...]:
        """All that `brk`, and `mmap` where it was free to choose, have ever handed out."""
        start = self.heap.start
        return (start, max(start, self._highest_break)), (self._floor, self._ceiling)

    def copy(self) -> "Mappings":
        """What a fork gives the child. The two go on keeping room for the same libraries."""
        for view in self.views:
            if view.shared:
                self._share(view)
        for start, end in self.shared_anonymous:
            if not self.memory.shares_in(start, end):
                self.memory.share(Share(start, end, SharedPages(), 0))
        twin = copy(self)
        twin.memory, twin.users = self.memory.copy(), 0
        twin.views, twin.past_end = self.views.copy(), self.past_end.copy()
        twin.shared_anonymous, twin.wiped_on_fork = (
            copy(self.shared_anonymous),
            copy(self.wiped_on_fork),
        )
        twin.not_forked, twin.locked, twin.locks_future = Ranges(), Ranges(), False
        self._peers.append(twin)
        for start, end in self.not_forked:
            twin.unmap(start, end - start)
        for start, end in twin.wiped_on_fork:
            twin.memory.drop(start, end - start)
        return twin

    def release(self) -> list[Notice]:
        """One process leaves. After the last, the files get what is still to be saved."""
        self.users -= 1
        if self.users:
            return []
        notices = []
        for view in self.views:
            try:
                if view.writes_back:
                    self.save(view.file, view.offset, view.end - view.start)
            except OSError as error:
                cause = f"a mapping of {view.file.name} was not saved: {error.strerror}"
                notices.append(Notice(Topic.ERROR, view.file.name, cause))
        self._peers.remove(self)
        self.views, self.past_end = [], []
        return notices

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
        found = self._find_unused(size, self._cursor) or self._find_unused(size, self._ceiling)
        found = found or self.memory.find_free(size, self._ceiling)
        self._cursor = found or self._cursor
        self._floor = min(self._floor, self._cursor)
        return found

    def keep_for(self, library: File, start: int, end: int) -> None:
        """Give a range to nothing else, even after `dlclose`: a trace knows code by its address."""
        self._libraries[_identity(library)] = range(start, end)

    def kept_for(self, library: File) -> int:
        return self._libraries.get(_identity(library), range(0)).start

    def _find_unused(self, size: int, below: int) -> int | None:
        found = self.memory.find_free(size, below)
        for kept in sorted(self._libraries.values(), key=lambda kept: -kept.start):
            if found and kept.start - size < found < kept.stop:
                found = self.memory.find_free(size, kept.start)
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
                self.save(view.file, view.offset, view.end - view.start)
            self.views = _without(self.views, address, end)
            self.past_end = _without(self.past_end, address, end)
        for ranges in (self.shared_anonymous, self.locked, self.not_forked, self.wiped_on_fork):
            ranges.remove(address, end)
        self.memory.unmap(address, size)
        if self._cursor < end <= self._ceiling and (end ^ self._cursor) < self.memory.size:
            self._cursor = end

    def views_in(self, start: int, end: int) -> Iterator[View]:
        return (
            view.cut(start, end) for view in self.views if view.start < end and start < view.end
        )

    def views_of(self, file: File, offset: int = 0, size: int = 1 << 64) -> list[View]:
        """The parts of mappings that show a range of a file."""
        end = offset + size
        return [
            view.cut(view.address_of(offset), view.address_of(end))
            for view in (self.views if file.is_shown and size else ())
            if view.file is file
            and view.offset < end
            and offset - view.offset < view.end - view.start
        ]

    def add(self, view: View) -> None:
        """Take note of a view whose memory is mapped."""
        self.views.append(view.allowing(view.protection))
        view.file.is_shown = True
        self._withhold_past_end(view)

    def join(self, view: View) -> None:
        """Let a new shared view, and any others of the same pages, show each other's stores."""
        shown = self.everywhere(view.file, view.offset, view.end - view.start)
        if len(shared := [(peer, part) for peer, part in shown if part.shared]) > 1:
            for peer, part in shared:
                peer._share(part)

    def everywhere(self, file: File, offset: int = 0, size: int = 1 << 64) -> "list[_Shown]":
        """As `views_of`, in every process."""
        return [(peer, view) for peer in self._peers for view in peer.views_of(file, offset, size)]

    def _share(self, view: View) -> None:
        if view.pages:
            return
        file = view.file
        file.pages = file.pages or SharedPages()
        whole = Share(view.start, view.end, file.pages, view.offset)
        done = sorted(share[:2] for share in self.memory.shares_in(view.start, view.end))
        start = view.start
        for low, high in (*done, (view.end, view.end)):
            if start < low:
                self.memory.share(whole.cut(start, low))
            start = high

    def protect(self, address: int, size: int, protection: int) -> None:
        end = address + size
        self.memory.protect(address, size, protection)
        if touched := list(self.views_in(address, end)):
            self.views = _without(self.views, address, end)
            self.past_end = _without(self.past_end, address, end)
            for view in touched:
                self.add(view.allowing(protection))

    def write(self, file: File, offset: int, data: bytes) -> int:
        """Write to a file, and to its mappings."""
        if file.seals and (
            file.seals & SEALS_WRITING
            or (file.seals & F_SEAL_GROW and offset + len(data) > file.size)
        ):
            raise failure(errno.EPERM)
        if not file.is_shown:
            return file.write(offset, data)
        following = self._following(file, offset, data)
        count = file.write(offset, data)
        for peer in self._peers:
            peer._open_grown(file)
        for peer, view in following:
            peer.fill(view)
        return count

    def erase(self, file: File, offset: int, size: int) -> None:
        """Zero the part of a range that is in a file."""
        end = min(offset + size, file.size)
        for start in range(offset, end, _CHUNK):
            self.write(file, start, bytes(min(_CHUNK, end - start)))

    def truncate(self, file: File, size: int) -> None:
        old = file.size
        if size != old and file.seals & (F_SEAL_GROW if size > old else F_SEAL_SHRINK):
            raise failure(errno.EPERM)
        tails = self._following(file, size, bytes(-size % PAGE)) if size < old else []
        file.truncate(size)
        for peer, view in tails:
            peer.memory.poke(view.start, bytes(view.end - view.start))
        for peer in self._peers if size > old else ():
            peer._open_grown(file)
        # The pages past the new end are lost, even those that a private mapping has changed.
        for peer, view in self.everywhere(
            file, page_up(size), max(page_up(old) - page_up(size), 0)
        ):
            peer.memory.drop(view.start, view.end - view.start)
            peer._withhold_past_end(view)

    def _following(self, file: File, offset: int, data: bytes) -> "list[_Shown]":
        """What shows the bytes about to be written. A private page does until it is changed."""
        found = []
        for peer, view in self.everywhere(file, offset, len(data)):
            if view.pages:
                continue
            if view.shared or not view.was_writable:
                found.append((peer, view))
                continue
            for address in range(page_down(view.start), view.end, PAGE):
                part = view.cut(address, address + PAGE)
                at, size = page_down(part.offset), part.end - part.start
                page = peer.memory.peek(address, PAGE)
                is_like = at < file.size and page == file.read(at, PAGE).ljust(PAGE, b"\0")
                new = memoryview(data)[part.offset - offset :][:size]
                if is_like and new != peer.memory.peek(part.start, size):
                    # A store of the same bytes would have parted the page from the file, unseen.
                    self._doubt(file)
                    found.append((peer, part))
        return found

    def _open_grown(self, file: File) -> None:
        """Open the pages that a file has grown into."""
        for view in [view for view in self.past_end if view.file is file]:
            part = view.cut(0, view.address_of(page_up(file.size)))
            if part.start < part.end:
                self.past_end = _without(self.past_end, part.start, part.end)
                self.memory.protect(part.start, part.end - part.start, part.protection)
                self.fill(part)

    def _withhold_past_end(self, view: View) -> None:
        part = view.cut(view.address_of(page_up(view.file.size)), view.end)
        if part.start < part.end:
            self.memory.protect(part.start, part.end - part.start, 0)
            self.past_end.append(part)

    def fill(self, view: View) -> None:
        if view.pages:
            if not self.memory.shares_in(view.start, view.end):
                self.memory.attach(Share(view.start, view.end, view.pages, view.offset))
            return
        with self.memory.window(view.start, view.end - view.start) as window:
            view.file.read_into(window, view.offset)

    def save(self, file: File, offset: int = 0, size: int = 1 << 64) -> None:
        """Bring a range of a file up to date with the stores to its shared mappings."""
        for peer, view in self.everywhere(file, offset, size):
            count = view.writes_back and min(view.end - view.start, file.size - view.offset)
            if count <= 0 or (data := peer.memory.peek(view.start, count)) == file.read(
                view.offset, count
            ):
                continue
            following = [
                each for each in self._following(file, view.offset, data) if not each[1].shared
            ]
            file.write(view.offset, data)
            for other, late in following:
                self._doubt(file)
                other.fill(late)

    def describe(self, identify: Callable[[File], str]) -> Iterator[str]:
        """The lines of /proc/self/maps."""
        names = {self.stack[0]: "[stack]", page_down(self.heap.start): "[heap]"}
        for start, end, protection in self.memory.regions():
            rights = "".join(c if protection >> n & 1 else "-" for n, c in enumerate("rwx"))
            views = {view.start: view for view in self.views_in(start, end)}
            shared = dict(self.shared_anonymous.inside(start, end))
            ends = *(view.end for view in views.values()), *shared.values()
            edges = {start, end, *views, *shared, *ends}
            for low, high in pairwise(sorted(edges)):
                line = f"{low:08x}-{high:08x} {rights}"
                if view := views.get(low):
                    yield f"{line}{'ps'[view.shared]} {view.offset:08x} {identify(view.file)}\n"
                else:
                    yield f"{line}{'ps'[low in shared]} 00000000 00:00 0 {names.get(low, '')}\n"


_Shown = tuple[Mappings, View]


def nearest_stack_size(limit: int) -> int:
    return min(max(limit, _STACK_SIZES[0]), _STACK_SIZES[-1])


def _identity(file: File) -> object:
    return file.host or file, file.size, file.modified


def _without(views: list[View], start: int, end: int) -> list[View]:
    kept = []
    for view in views:
        if view.end <= start or end <= view.start:
            kept.append(view)
        else:
            kept += (p for p in (view.cut(0, start), view.cut(end, view.end)) if p.start < p.end)
    return kept
