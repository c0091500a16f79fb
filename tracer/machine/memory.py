"""The guest's address space: one host arena, and a page table that the CPU consults.

A guest address, cut to its low bits, is an offset into the arena. The bits that were cut are the
page's tag. Mapping memory therefore never calls Unicorn, whose own regions get slow in numbers.
"""

import mmap
import re
from collections.abc import Callable, Iterator
from functools import cache
from mmap import PROT_EXEC, PROT_READ, PROT_WRITE
from typing import NamedTuple

from tracer.arch import Arch
from tracer.machine.arena import Arena, SharedPages, require_addresses

PAGE_BITS = 12
PAGE = 1 << PAGE_BITS
LOWEST_ADDRESS = 0x1_0000
"""Linux's usual `mmap_min_addr`."""

# A page's flags: its PROT_* bits, and these.
MAPPED = 8
WATCHED = 16
"""Part of the page is a stack, so stores to it go through the recorder."""
EXECUTED = 32
"""The CPU may hold translated code from the page."""
USED = 64
"""The CPU or the kernel has had the page, so it may hold more than zeros."""
SHARED = 128
"""The page is part of a `Share`."""

_SMALLEST_LENT = 16 * PAGE
_ARENA_BITS = {4: 32, 8: 34}
_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC
_AS_IF_RUN = bytes(flags | EXECUTED if flags & PROT_EXEC else flags for flags in range(256))


class BadAddress(Exception):
    """The guest named memory that it may not access in this way."""

    def __init__(self, address: int) -> None:
        super().__init__(hex(address))
        self.address = address


class Share(NamedTuple):
    """A range whose stores show wherever else its pages do."""

    start: int
    end: int
    pages: SharedPages
    offset: int

    def cut(self, start: int, end: int) -> "Share":
        start, end = max(start, self.start), min(end, self.end)
        return Share(start, end, self.pages, self.offset + start - self.start)


def page_down(address: int) -> int:
    return address & -PAGE


def page_up(address: int) -> int:
    return (address + PAGE - 1) & -PAGE


def _zeros(size: int) -> mmap.mmap:
    require_addresses(size)
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)


def ignore(*_: object) -> None:
    pass


class Memory:
    """Pages and their contents. Ranges given to the mapping methods are whole pages."""

    def __init__(self, arch: Arch) -> None:
        self.arch = arch
        self.bits = _ARENA_BITS[arch.word]
        self.size = 1 << self.bits
        self.arena = Arena(self.size + PAGE)
        self.flags = _zeros(self.size >> PAGE_BITS)
        self.tags = memoryview(_zeros(2 * (self.size >> PAGE_BITS))).cast("H")
        self.writable_pages = 0
        self._user_end = min(arch.mask + 1, 1 << 47)
        self.stale = False
        """Set when the CPU's cached view of the page table must be dropped."""
        self.shares: list[Share] = []
        self.copied = 0
        """The bytes that it took to make, if it is a copy."""
        self._lent: dict[tuple[int, int], tuple[SharedPages, int]] = {}
        """By offset and size, where forks find the read-only runs, which they need not copy."""
        self._borrowed: list[tuple[int, int]] = []
        """The runs that it got in that way."""
        self.code_changes: dict[tuple[int, int], object] | None = None
        """Once it has relatives, a token for the last change to each range of code."""
        self.before_code_change: Callable[[int, int], None] = ignore
        """Called with a range, part of which was executed, before its mapping changes."""
        self.unobserve()

    def unobserve(self) -> None:
        self.before_write: Callable[[int, bytes], None] = ignore
        """Called with the address and bytes of each `write` that touches a watched page."""
        self.before_discard: Callable[[int, int], None] = ignore
        """Called with a range, part of which is watched, before `discard` zeroes it."""
        self.before_unmap: Callable[[int, int], None] = ignore
        """The same, before `unmap` frees it."""

    def copy(self) -> "Memory":
        """What a fork makes. It costs the writable pages that have been used."""
        twin, constant = Memory(self.arch), list[tuple[int, int]]()
        for chunk in self.arena.chunks():
            pages = slice(chunk.start >> PAGE_BITS, chunk.stop >> PAGE_BITS)
            # Relatives share translations, so either may come to run what the other has.
            self.flags[pages] = twin.flags[pages] = flags = self.flags[pages].translate(_AS_IF_RUN)
            twin.tags[pages] = self.tags[pages]
            twin.arena.part(chunk.start, 0)
            constant += _runs(flags, chunk.start, USED, SHARED | PROT_WRITE)
            for offset, size in _runs(flags, chunk.start, USED | PROT_WRITE, SHARED):
                twin._take(self, offset, size)
        self._lend([run for run in constant if run[1] >= _SMALLEST_LENT])
        for offset, size in constant:
            if lent := self._lent.get((offset, size)):
                twin.arena.show(offset, size, *lent, is_private=True)
            else:
                twin._take(self, offset, size)
        twin._lent, twin._borrowed = dict(self._lent), list(self._lent)
        for share in self.shares:
            twin.attach(share)
        self.code_changes = self.code_changes or {}
        twin.code_changes, twin.writable_pages = dict(self.code_changes), self.writable_pages
        return twin

    def _take(self, source: "Memory", offset: int, size: int) -> None:
        self.arena.part(offset, size)[:] = source.arena.part(offset, size)
        self.copied += size

    def _lend(self, runs: list[tuple[int, int]]) -> None:
        self._lent = {run: self._lent[run] for run in runs if run in self._lent}
        if new := [run for run in runs if run not in self._lent]:
            pages, at = SharedPages(), 0
            for run in new:
                pages.write(at, self.arena.part(*run))
                self._lent[run], at = (pages, at), at + run[1]

    def _stop_lending(self, offset: int, size: int) -> None:
        """The range may be about to change."""
        for start, length in list(self._lent):
            if start < offset + size and offset < start + length:
                del self._lent[start, length]

    def code_unlike(self, relative: "Memory") -> list[tuple[int, int]]:
        """The ranges in which the two may hold different code."""
        ours, theirs = self.code_changes or {}, relative.code_changes or {}
        return [span for span in ours | theirs if ours.get(span) is not theirs.get(span)]

    def share(self, share: Share) -> None:
        """Move the contents of a mapped range into shared pages."""
        size, first = share.end - share.start, share.start & (self.size - 1)
        share.pages.reserve(share.offset + size)
        for offset, length in _runs(self.flags[self._span(share.start, size)], first, USED):
            share.pages.write(share.offset + offset - first, self.arena.part(offset, length))
        self.attach(share)

    def attach(self, share: Share) -> None:
        """Let a mapped range show what shared pages hold."""
        size = share.end - share.start
        self.arena.show(share.start & (self.size - 1), size, share.pages, share.offset)
        self._add_flag(share.start, size, SHARED)
        self.shares.append(share)

    def shares_in(self, start: int, end: int) -> list[Share]:
        parts = (share.cut(start, end) for share in self.shares)
        return [part for part in parts if part.start < part.end]

    def close(self) -> None:
        """Give the guest's memory back at once. Nothing may use it after this."""
        self.arena.close()
        vars(self).clear()

    def read(self, address: int, size: int) -> bytes:
        """Read as the kernel does on the guest's behalf."""
        if self.extent(address, size, PROT_READ) != size:
            raise BadAddress(address)
        return self.peek(address, size)

    def write(self, address: int, data: bytes) -> None:
        """Write as the kernel does on the guest's behalf: checked, and seen by the recorder."""
        size = len(data)
        if self.extent(address, size, PROT_WRITE) != size:
            raise BadAddress(address)
        if size and (self.flags_at(address) & WATCHED or self._any(address, size, WATCHED)):
            self.before_write(address, data)
        self.poke(address, data)

    def peek(self, address: int, size: int) -> bytes:
        """Read mapped memory, whatever its protection."""
        return self.arena.part(address & (self.size - 1), size).tobytes()

    def poke(self, address: int, data: bytes | memoryview) -> None:
        """Fill mapped memory, whatever its protection, unseen by the recorder."""
        offset = address & (self.size - 1)
        if self._lent:
            self._stop_lending(offset, len(data))
        self.arena.part(offset, len(data))[:] = data
        if offset % PAGE + len(data) > PAGE or not self.flags[offset >> PAGE_BITS] & USED:
            self._add_flag(address, len(data), USED)

    def window(self, address: int, size: int) -> memoryview:
        """Mapped memory itself, to fill as `poke` does."""
        offset = address & (self.size - 1)
        self._stop_lending(offset, size)
        self._add_flag(address, size, USED)
        return self.arena.part(offset, size)

    def held(self, start: int, end: int) -> bytes:
        """A mapped range, without the zeros at its start."""
        pages = self.flags[self._span(start, end - start)]
        first = max(start, page_up(end) - PAGE * len(pages.lstrip(_flags_without(USED))))
        return self.peek(first, max(end - first, 0)).lstrip(b"\0")

    def read_word(self, address: int) -> int:
        return int.from_bytes(self.read(address, self.arch.word), "little")

    def flags_at(self, address: int) -> int:
        """The flags of a mapped page."""
        return self.flags[(address & (self.size - 1)) >> PAGE_BITS]

    def allows(self, address: int, size: int, access: int) -> bool:
        """Whether every page of the range is mapped, with all the flags in `access`."""
        return self.extent(address, size, access) == size

    def extent(self, address: int, size: int, access: int) -> int:
        """How many bytes at the start of a range `allows` holds for."""
        offset, tag, wanted = address & (self.size - 1), address >> self.bits, access | MAPPED
        page = offset >> PAGE_BITS
        if self.flags[page] & wanted != wanted or self.tags[page] != tag:
            return 0
        if offset % PAGE + size <= PAGE:
            return size
        flags = self.flags[page : page_up(offset + size) >> PAGE_BITS]
        count = len(flags) - len(flags.lstrip(_flags_with(wanted)))
        if len(set(self.tags[page : page + count])) > 1:
            count = next(n for n in range(count) if self.tags[page + n] != tag)
        return min(size, count * PAGE - offset % PAGE)

    def is_user_range(self, address: int, size: int) -> bool:
        return 0 <= address <= self._user_end - size

    def regions(self) -> Iterator[tuple[int, int, int]]:
        """The start, end and protection of each run of like pages, by address."""
        table = bytes(flags & (MAPPED | _ACCESS) for flags in range(256))
        found = []
        for run in re.finditer(rb"(?s)([^\0])\1*+", self.flags[:].translate(table)):
            start = self.tags[run.start()] << self.bits | run.start() << PAGE_BITS
            found.append((start, start + len(run[0]) * PAGE, run[0][0] & _ACCESS))
        return iter(sorted(found))

    def can_map(self, address: int, size: int) -> bool:
        """Whether the range fits the arena, and no page of another address shares its place."""
        pages = self._pages(address, size)
        if pages is None:
            return False
        used = zip(self.flags[pages], self.tags[pages], strict=True)
        return self.is_free(address, size) or all(
            tag == address >> self.bits for flags, tag in used if flags
        )

    def is_free(self, address: int, size: int) -> bool:
        pages = self._pages(address, size)
        return pages is not None and self.flags[pages].count(0) == pages.stop - pages.start

    def find_free(self, size: int, below: int) -> int | None:
        """The highest free range that ends at or under `below` and shares its tag."""
        if size > self.size:
            return None
        top = ((below - 1) & (self.size - 1)) + 1
        count, end = size >> PAGE_BITS, top >> PAGE_BITS
        # `rfind` of all the pages at once takes quadratic time.
        while (end := self.flags.rfind(b"\0", 0, end) + 1) - count >= LOWEST_ADDRESS >> PAGE_BITS:
            from_first_used = len(self.flags[end - count : end].lstrip(b"\0"))
            if not from_first_used:
                return below - top + (end - count << PAGE_BITS)
            end -= from_first_used
        return None

    def map(self, address: int, size: int, protection: int) -> None:
        """Put zeroed pages in a range that `can_map`, in place of whatever was there."""
        self.unmap(address, size)
        # The CPU goes straight to the host's memory, so that must be there before it runs.
        self.arena.part(address & (self.size - 1), size)
        pages = self._span(address, size)
        count = pages.stop - pages.start
        self.flags[pages] = bytes([MAPPED | _effective(protection)]) * count
        self.writable_pages += count if protection & PROT_WRITE else 0
        tag = (address >> self.bits).to_bytes(2, "little")
        self.tags[pages] = memoryview(tag * count).cast("H")
        if protection & PROT_EXEC:
            self._note_code_change(address, size)

    def unmap(self, address: int, size: int) -> None:
        """Free a range that `can_map`."""
        if not self.is_free(address, size):
            if self._any(address, size, WATCHED):
                self.before_unmap(address, address + size)
            if self.shares and self._any(address, size, SHARED):
                self.arena.renew(address & (self.size - 1), size)
                self.shares = self.shares_in(0, address) + self.shares_in(address + size, 1 << 64)
            self._change_flags(address, size, keep=0, add=0)
            self.discard(address, size)

    def protect(self, address: int, size: int, protection: int) -> None:
        """Set the protection of a mapped range."""
        self._change_flags(
            address, size, keep=MAPPED | WATCHED | USED | SHARED, add=_effective(protection)
        )

    def discard(self, address: int, size: int) -> None:
        """Zero a range and give its memory back to the host."""
        if self._any(address, size, WATCHED):
            self.before_discard(address, address + size)
        offset = address & (self.size - 1)
        self.arena.zero(offset, size)
        if self._borrowed:
            self._give_back(offset, offset + size)
        for start, end, _, _ in self.shares_in(address, address + size):
            self.arena.zero_shared(start & (self.size - 1), end - start)

    def drop(self, address: int, size: int) -> None:
        """As `discard`, for a range that stays mapped: it counts as never touched."""
        self.discard(address, size)
        self._change_flags(address, size, keep=MAPPED | WATCHED | SHARED | _ACCESS, add=0)

    def watch(self, address: int, size: int) -> None:
        """Send stores to the mapped pages of any byte range through the recorder."""
        self._add_flag(address, size, WATCHED)
        self.stale = True

    def _give_back(self, start: int, end: int) -> None:
        """Zero what is borrowed in a range of offsets."""
        kept = []
        for low, size in self._borrowed:
            first, last = max(low, start), min(low + size, end)
            if first < last:
                self.arena.renew(first, last - first)
                kept += [(low, first - low), (last, low + size - last)]
            else:
                kept.append((low, size))
        self._borrowed = [run for run in kept if run[1]]

    def _add_flag(self, address: int, size: int, flag: int) -> None:
        pages = self._span(address, size)
        self.flags[pages] = self.flags[pages].translate(_change(0xFF, flag))

    def _change_flags(self, address: int, size: int, keep: int, add: int) -> None:
        if self._any(address, size, EXECUTED):
            self.before_code_change(address, address + size)
        if add & PROT_EXEC or self._any(address, size, PROT_EXEC):
            self._note_code_change(address, size)
        self._stop_lending(address & (self.size - 1), size)
        pages = self._span(address, size)
        old = self.flags[pages]
        self.flags[pages] = new = old.translate(_change(keep, add))
        self.writable_pages += _count(new, PROT_WRITE) - _count(old, PROT_WRITE)
        self.stale = True

    def _note_code_change(self, address: int, size: int) -> None:
        if self.code_changes is not None:
            self.code_changes[address, address + size] = object()

    def _any(self, address: int, size: int, flag: int) -> bool:
        return _count(self.flags[self._span(address, size)], flag) > 0

    def _span(self, address: int, size: int) -> slice:
        offset = address & (self.size - 1)
        return slice(offset >> PAGE_BITS, page_up(offset + size) >> PAGE_BITS)

    def _pages(self, address: int, size: int) -> slice | None:
        fits = self.is_user_range(address, size) and address % self.size + size <= self.size
        return self._span(address, size) if fits else None


@cache
def _flags_with(wanted: int) -> bytes:
    return bytes(flags for flags in range(256) if flags & wanted == wanted)


@cache
def _flags_without(unwanted: int) -> bytes:
    return bytes(flags for flags in range(256) if not flags & unwanted)


@cache
def _marks(wanted: int, unwanted: int) -> bytes:
    return bytes(flags & (wanted | unwanted) == wanted for flags in range(256))


def _runs(flags: bytes, start: int, wanted: int, unwanted: int = 0) -> Iterator[tuple[int, int]]:
    """The offset and size of each run of such pages, among those from the offset `start` on."""
    for run in re.finditer(b"\1+", flags.translate(_marks(wanted, unwanted))):
        yield start + run.start() * PAGE, len(run[0]) * PAGE


def _count(pages: bytes, flag: int) -> int:
    return len(pages) - len(pages.translate(None, _flags_with(flag)))


@cache
def _change(keep: int, add: int) -> bytes:
    """A table for `translate` that alters the flags of mapped pages."""
    return bytes(flags & keep | add if flags else 0 for flags in range(256))


def _effective(protection: int) -> int:
    """x86 page tables cannot grant writing or executing without reading."""
    protection &= _ACCESS
    return protection | PROT_READ if protection else 0
