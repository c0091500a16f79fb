"""Calls about the pages of existing mappings: advice, locking and saving."""

import errno
from enum import IntEnum
from mmap import PROT_READ, PROT_WRITE

from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, require
from tracer.linux.syscalls.memory import mapped
from tracer.machine.memory import PAGE, USED, page_down


class _Advice(IntEnum):
    """Those that do more than steer the kernel's paging."""

    DONTNEED = 4
    FREE = 8
    REMOVE = 9
    DONTFORK = 10
    DOFORK = 11
    WIPEONFORK = 18
    KEEPONFORK = 19
    COLD = 20
    PAGEOUT = 21
    POPULATE_READ = 22
    POPULATE_WRITE = 23
    DONTNEED_LOCKED = 24


_KNOWN_ADVICE = frozenset((*range(5), *range(8, 26)))
_PRIVILEGED_ADVICE = (100, 101)
_NOT_WHEN_LOCKED = (_Advice.DONTNEED, _Advice.FREE, _Advice.REMOVE, _Advice.COLD, _Advice.PAGEOUT)
_MS_ASYNC, _MS_INVALIDATE, _MS_SYNC = 1, 2, 4
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4
_MLOCK_ONFAULT = 1
_MEMBARRIER_COMMANDS = 0x7F


def madvise(process: Process, address: int, size: int, advice: Int) -> int:
    require(advice not in _PRIVILEGED_ADVICE, errno.EPERM)
    require(advice in _KNOWN_ADVICE)
    mappings, memory, size = process.mappings, process.memory, mapped(process, address, size)
    if not size:
        return 0
    end = address + size
    views = list(mappings.views_in(address, end))
    shared = mappings.shared_anonymous.inside(address, end)
    require(advice not in _NOT_WHEN_LOCKED or not mappings.locked.inside(address, end))
    match advice:
        case _Advice.DONTNEED | _Advice.DONTNEED_LOCKED:
            # Shared pages keep their contents. Private ones start again, from zero or their file.
            kept = sorted(shared + [(view.start, view.end) for view in views if view.shared])
            for low, high in (*kept, (end, end)):
                if address < low:
                    memory.drop(address, low - address)
                address = high
            for view in views:
                if not view.shared:
                    mappings.save(view.file, view.offset, view.end - view.start)
                    mappings.fill(view)
        case _Advice.FREE | _Advice.WIPEONFORK:
            require(not views and not shared)
            if advice == _Advice.WIPEONFORK:
                mappings.wiped_on_fork.add(address, end)
        case _Advice.KEEPONFORK:
            mappings.wiped_on_fork.remove(address, end)
        case _Advice.DONTFORK:
            mappings.not_forked.add(address, end)
        case _Advice.DOFORK:
            mappings.not_forked.remove(address, end)
        case _Advice.REMOVE:
            parts = shared + [(view.start, view.end) for view in views]
            require(sum(high - low for low, high in parts) == size)
            require(all(view.shared and view.may_write for view in views), errno.EACCES)
            for low, high in shared:
                memory.drop(low, high - low)
            for view in views:
                mappings.erase(view.file, view.offset, view.end - view.start)
        case _Advice.POPULATE_READ | _Advice.POPULATE_WRITE:
            is_past_end = any(v.start < end and address < v.end for v in mappings.past_end)
            require(not is_past_end, errno.EFAULT)
            access = PROT_READ if advice == _Advice.POPULATE_READ else PROT_WRITE
            require(memory.allows(address, size, access))
            memory.window(address, size)
    return 0


def msync(process: Process, address: int, size: int, flags: Int) -> int:
    require(flags & ~_MS_INVALIDATE in (0, _MS_ASYNC, _MS_SYNC))
    mappings, end = process.mappings, address + mapped(process, address, size)
    require(not (flags & _MS_INVALIDATE and mappings.locked.inside(address, end)), errno.EBUSY)
    for view in mappings.views_in(address, end):
        mappings.save(view.file, view.offset, view.end - view.start)
    return 0


def mincore(process: Process, address: int, size: int, result: int) -> int:
    """Nothing is swapped out, so a page is resident once it has been touched."""
    memory, pages = process.memory, range(address, address + mapped(process, address, size), PAGE)
    memory.write(result, bytes(bool(memory.flags_at(page) & USED) for page in pages))
    return 0


def mlock2(process: Process, address: int, size: int, flags: Int) -> int:
    require(not flags & ~_MLOCK_ONFAULT)
    start, end = _pages(process, address, size)
    process.mappings.locked.add(start, end)
    if start < end and not flags:
        process.memory.window(start, end - start)
    return 0


def mlock(process: Process, address: int, size: int) -> int:
    return mlock2(process, address, size, 0)


def munlock(process: Process, address: int, size: int) -> int:
    process.mappings.locked.remove(*_pages(process, address, size))
    return 0


def mlockall(process: Process, flags: Int) -> int:
    require(flags & ~_MCL_ONFAULT in (_MCL_CURRENT, _MCL_FUTURE, _MCL_CURRENT | _MCL_FUTURE))
    process.mappings.locks_future = bool(flags & _MCL_FUTURE)
    for start, end, _ in process.memory.regions() if flags & _MCL_CURRENT else ():
        process.mappings.locked.add(start, end)
    return 0


def munlockall(process: Process) -> int:
    process.mappings.locks_future = False
    process.mappings.locked.remove(0, process.arch.mask)
    return 0


def membarrier(process: Process, command: Int, flags: Int) -> int:
    """One thread runs at a time, so memory is always in order. Command 0 lists the others."""
    require(not flags and not command & ~_MEMBARRIER_COMMANDS and command.bit_count() <= 1)
    return 0 if command else _MEMBARRIER_COMMANDS


def _pages(process: Process, address: int, size: int) -> tuple[int, int]:
    start = page_down(address)
    return start, start + mapped(process, start, size + address % PAGE)
