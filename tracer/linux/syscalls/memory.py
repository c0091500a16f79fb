"""Calls that shape the address space."""

import errno
from mmap import MADV_DONTNEED, MAP_ANONYMOUS, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_WRITE
from pathlib import Path

from tracer.binary.debugfiles import with_debug_files
from tracer.binary.elf import MAGIC, Image
from tracer.errors import TracerError
from tracer.linux.fs.open_files import OpenRegular
from tracer.linux.fs.policy import is_system_library
from tracer.linux.mappings import MOST_VIEWS, View
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Long, require
from tracer.linux.userspace import failure
from tracer.machine.memory import LOWEST_ADDRESS, PAGE, page_down, page_up
from tracer.notices import Topic

_MAP_TYPE, _MAP_FIXED, _MAP_32BIT, _MAP_FIXED_NOREPLACE = 0xF, 0x10, 0x40, 0x10_0000
_PROT_GROWSDOWN = 0x0100_0000
_MREMAP_MAYMOVE, _MREMAP_FIXED = 1, 2
_COPY_CHUNK = 1 << 20
_KNOWN_ADVICE = frozenset((*range(5), *range(8, 26)))


def brk(process: Process, end: int) -> int:
    process.mappings.move_break(end)
    return process.mappings.heap.stop


def mmap(
    process: Process, hint: int, size: int, access: Int, flags: Int, descriptor: Int, offset: Long
) -> int:
    mappings, size = process.mappings, page_up(size)
    file = None if flags & MAP_ANONYMOUS else process.descriptors[descriptor]
    require(size and not offset % PAGE and offset >= 0 and 1 <= flags & _MAP_TYPE <= 3)
    is_shared = flags & (MAP_SHARED | MAP_PRIVATE) != MAP_PRIVATE
    if file:
        require(
            file.reads and (file.writes or not (is_shared and access & PROT_WRITE)), errno.EACCES
        )
        require(isinstance(file, OpenRegular) or file.node.name == "zero", errno.ENODEV)
        require(len(mappings.views) < MOST_VIEWS, errno.ENOMEM)
    require(not access & PROT_WRITE or mappings.affords(size), errno.ENOMEM)
    address = _choose(process, hint, size, flags)
    mappings.unmap(address, size)
    if isinstance(file, OpenRegular):
        sharing = is_shared, is_shared and file.writes
        _show(process, View(address, address + size, file.file, offset, *sharing, access))
    else:
        process.memory.map(address, size, access)
    return address


def mmap2(
    process: Process, hint: int, size: int, access: Int, flags: Int, descriptor: Int, page: int
) -> int:
    return mmap(process, hint, size, access, flags, descriptor, page * PAGE)


def munmap(process: Process, address: int, size: int) -> int:
    memory, size = process.memory, page_up(size)
    require(size and not address % PAGE and memory.is_user_range(address, size))
    process.loads.unmapped(address, address + size)
    if memory.can_map(address, size):
        process.mappings.unmap(address, size)
        return 0
    for start, end, _ in list(memory.regions()):
        start, end = max(start, address), min(end, address + size)
        if start < end:
            process.mappings.unmap(start, end - start)
    return 0


def mprotect(process: Process, address: int, size: int, access: Int) -> int:
    memory, mappings = process.memory, process.mappings
    size = _mapped(process, address, size)
    if access & _PROT_GROWSDOWN:
        # ld.so makes the whole stack executable this way.
        require(address in range(*mappings.stack))
        address, size = mappings.stack[0], size + address - mappings.stack[0]
    if access & PROT_WRITE and not memory.allows(address, size, PROT_WRITE):
        views = mappings.views_in(address, address + size)
        require(all(view.writes_back for view in views if view.shared), errno.EACCES)
        require(mappings.affords(size), errno.ENOMEM)
    mappings.protect(address, size, access)
    return 0


def mremap(process: Process, old: int, old_size: int, size: int, flags: Int, target: int) -> int:
    memory, mappings = process.memory, process.mappings
    old_size, size = page_up(old_size), page_up(size)
    require(old_size and size and not old % PAGE and flags in (0, 1, 3))
    require(memory.allows(old, old_size, 0), errno.EFAULT)
    if size <= old_size and not flags & _MREMAP_FIXED:
        if size < old_size:
            mappings.unmap(old + size, old_size - size)
        return old
    require(mappings.affords(size - old_size), errno.ENOMEM)
    access, view = memory.flags_at(old), next(mappings.views_in(old, old + old_size), None)
    if not flags & _MREMAP_FIXED and memory.is_free(old + old_size, size - old_size):
        new = old
    else:
        require(flags & _MREMAP_MAYMOVE, errno.ENOMEM)
        require(not flags & _MREMAP_FIXED or target >= old + old_size or target + size <= old)
        new = (
            _choose(process, target, size, _MAP_FIXED)
            if flags == 3
            else _choose(process, 0, size, 0)
        )
        _move(process, old, new, min(old_size, size), access)
        mappings.unmap(old, old_size)
        if view:
            mappings.views.append(view._replace(start=new, end=new + min(old_size, size)))
    if size > old_size:
        mappings.unmap(new + old_size, size - old_size)
        memory.map(new + old_size, size - old_size, access)
        if view:
            offset = view.offset + old_size
            mappings.show(view._replace(start=new + old_size, end=new + size, offset=offset))
    return new


def madvise(process: Process, address: int, size: int, advice: Int) -> int:
    require(advice in _KNOWN_ADVICE)
    size = _mapped(process, address, size)
    if advice == MADV_DONTNEED and size:
        msync(process, address, size)
        process.memory.discard(address, size)
        for view in process.mappings.views_in(address, address + size):
            process.mappings.fill(view)
    return 0


def msync(process: Process, address: int, size: int) -> int:
    for view in process.mappings.views_in(address, address + _mapped(process, address, size)):
        process.mappings.write_back(view)
    return 0


def mlock(process: Process, address: int, size: int) -> int:
    _mapped(process, page_down(address), size + address % PAGE)
    return 0


def mlockall(process: Process) -> int:
    return 0


munlock, munlockall = mlock, mlockall


def _mapped(process: Process, address: int, size: int) -> int:
    """The size, in whole pages, of a range that must be mapped."""
    require(not address % PAGE)
    require(not size or process.memory.allows(address, page_up(size), 0), errno.ENOMEM)
    return page_up(size)


def _choose(process: Process, hint: int, size: int, flags: int) -> int:
    memory = process.memory
    if flags & (_MAP_FIXED | _MAP_FIXED_NOREPLACE):
        require(not hint % PAGE)
        require(hint >= LOWEST_ADDRESS, errno.EPERM)
        require(memory.can_map(hint, size), errno.ENOMEM)
        require(not flags & _MAP_FIXED_NOREPLACE or memory.is_free(hint, size), errno.EEXIST)
        return hint
    if hint >= LOWEST_ADDRESS and memory.is_free(page_down(hint), size):
        return page_down(hint)
    low = flags & _MAP_32BIT and process.arch.word == 8
    address = memory.find_free(size, 1 << 31) if low else process.mappings.find_room(size)
    if address is None:
        raise failure(errno.ENOMEM)
    return address


def _move(process: Process, old: int, new: int, size: int, access: int) -> None:
    memory, zeros = process.memory, bytes(_COPY_CHUNK)
    process.mappings.unmap(new, size)
    memory.map(new, size, access)
    for offset in range(0, size, _COPY_CHUNK):
        chunk = memory.peek(old + offset, min(_COPY_CHUNK, size - offset))
        # Pages that were never touched should stay free of cost.
        if not zeros.startswith(chunk):
            memory.poke(new + offset, chunk)


def _show(process: Process, view: View) -> None:
    mappings, file, size = process.mappings, view.file, view.end - view.start
    for other in mappings.shared_views(file, view.offset, size):
        if view.shared and (view.writes_back or other.writes_back):
            cause = "mmap failed with ENODEV: tracer cannot share a page with itself"
            process.note(Topic.SYSTEM_CALL, "mmap", cause)
            raise failure(errno.ENODEV)
        mappings.write_back(other)
    process.memory.map(view.start, size, view.protection)
    mappings.show(view)
    if view.protection & PROT_EXEC and file.read(0, len(MAGIC)) == MAGIC:
        _announce_library(process, view)


def _announce_library(process: Process, view: View) -> None:
    try:
        image = Image(view.file.read(0, view.file.size), view.file.name)
    except TracerError:
        return
    code = next((segment for segment in image.segments if segment.protection & PROT_EXEC), None)
    if code and page_down(code.offset) == view.offset and image.arch is process.arch:
        is_own = not is_system_library(view.file.host or view.file.name)
        if is_own and view.file.host:
            image, notices = with_debug_files(image, Path(view.file.host))
            for notice in notices:
                process.note(notice.kind, notice.subject, notice.cause, notice.fix)
        process.loaded(image, view.start - page_down(code.address), is_own)
