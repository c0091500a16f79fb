"""Calls that shape the address space."""

import errno
import os
from mmap import MAP_ANONYMOUS, MAP_POPULATE, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_WRITE
from pathlib import Path

from tracer.binary.debugfiles import with_debug_files
from tracer.binary.elf import MAGIC
from tracer.binary.libraries import is_system_library
from tracer.errors import TracerError
from tracer.linux.fs.open_files import OpenRegular
from tracer.linux.loader import image_of
from tracer.linux.mappings import MOST_VIEWS, MOST_WRITABLE, SEALS_WRITING, View
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Long, require, support
from tracer.linux.userspace import Unsupported
from tracer.machine.memory import LOWEST_ADDRESS, PAGE, page_down, page_up
from tracer.notices import Topic

_MAP_TYPE, _MAP_FIXED, _MAP_32BIT, _MAP_FIXED_NOREPLACE = 0xF, 0x10, 0x40, 0x10_0000
_MAP_GROWSDOWN, _MAP_LOCKED, _MAP_NORESERVE, _MAP_HUGETLB = 0x100, 0x2000, 0x4000, 0x4_0000
_MAP_SHARED_VALIDATE, _VALID_FLAGS = 3, 0x7C07_F9F3
_PROT_GROWSDOWN, _PROT_KNOWN = 0x0100_0000, 0x0100_000F
_MREMAP_MAYMOVE, _MREMAP_FIXED, _MREMAP_DONTUNMAP = 1, 2, 4
_COPY_CHUNK = 1 << 20
# About the most that Linux finds room for in one piece.
_LARGEST_MAPPING = {4: 0xA000_0000, 8: 1 << 46}


def brk(process: Process, end: int) -> int:
    mappings = process.mappings
    mappings.move_break(end)
    # malloc turns to mmap, which is refused in its turn if it must be.
    calls = process.monitor.library_calls() if end > mappings.heap.stop else []
    if calls[-1:] in (["sbrk"], ["brk"]) and _linux_has_room(process, end - mappings.heap.stop):
        process.note(Topic.SYSTEM_CALL, "brk", "brk failed: tracer's heap has no more room")
    return mappings.heap.stop


def mmap(
    process: Process, hint: int, size: int, access: Int, flags: Int, descriptor: Int, offset: Long
) -> int:
    mappings, size = process.mappings, page_up(size)
    file = None if flags & MAP_ANONYMOUS else process.descriptors.usable(descriptor)
    require(size and not offset % PAGE and offset >= 0 and 1 <= flags & _MAP_TYPE <= 3)
    if flags & _MAP_TYPE == _MAP_SHARED_VALIDATE:
        require(file)
        require(not flags & ~_VALID_FLAGS, errno.EOPNOTSUPP)
    support(not flags & _MAP_GROWSDOWN, "MAP_GROWSDOWN")
    # The guest's machine has set no huge pages aside.
    require(not flags & _MAP_HUGETLB, errno.EINVAL if file else errno.ENOMEM)
    is_shared = flags & (MAP_SHARED | MAP_PRIVATE) != MAP_PRIVATE
    if file:
        require(
            file.reads and (file.writes or not (is_shared and access & PROT_WRITE)), errno.EACCES
        )
        require(isinstance(file, OpenRegular) or file.node.name == "zero", errno.ENODEV)
        support(len(mappings.views) < MOST_VIEWS, f"over {MOST_VIEWS:,} mapped files", errno.ENOMEM)
    if access & PROT_WRITE:
        _require_memory(process, size, is_reserved=not file and not flags & _MAP_NORESERVE)
    if isinstance(file, OpenRegular) and not hint and not flags & (_MAP_FIXED | _MAP_32BIT):
        hint = mappings.kept_for(file.file)
    address = choose(process, hint, size, flags)
    if isinstance(file, OpenRegular):
        may_write = not is_shared or (file.writes and not file.file.seals & SEALS_WRITING)
        require(may_write or not access & PROT_WRITE, errno.EPERM)
        view = View(address, address + size, file.file, offset, access, is_shared, may_write)
        show(process, view._replace(pages=file.host_pages()) if is_shared else view)
    else:
        mappings.unmap(address, size)
        process.memory.map(address, size, access)
        if is_shared:
            mappings.shared_anonymous.add(address, address + size)
    if flags & _MAP_LOCKED or mappings.locks_future:
        mappings.locked.add(address, address + size)
    if flags & (_MAP_LOCKED | MAP_POPULATE):
        process.memory.window(address, size)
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
    require(not access & ~_PROT_KNOWN)
    size = mapped(process, address, size)
    if access & _PROT_GROWSDOWN:
        # ld.so makes the whole stack executable this way.
        require(address in range(*mappings.stack))
        address, size = mappings.stack[0], size + address - mappings.stack[0]
    if access & PROT_WRITE and not memory.allows(address, size, PROT_WRITE):
        for view in mappings.views_in(address, address + size):
            require(view.may_write, errno.EACCES)
        _require_memory(process, size)
    mappings.protect(address, size, access)
    return 0


def mremap(process: Process, old: int, old_size: int, size: int, flags: Int, target: int) -> int:
    memory, mappings = process.memory, process.mappings
    old_size, size = page_up(old_size), page_up(size)
    support(not flags & _MREMAP_DONTUNMAP, "MREMAP_DONTUNMAP")
    require(size and not old % PAGE and flags in (0, 1, 3))
    require(memory.allows(old, old_size or PAGE, 0), errno.EFAULT)
    views = sorted(mappings.views_in(old, old + (old_size or PAGE)), key=lambda view: view.start)
    is_shared = mappings.shared_anonymous.inside(old, old + PAGE)
    support(old_size or not (is_shared or any(v.shared for v in views)), "mapping a page twice")
    require(old_size)
    support(size <= old_size or not is_shared, "enlarging shared anonymous memory")
    if size <= old_size and not flags & _MREMAP_FIXED:
        if size < old_size:
            mappings.unmap(old + size, old_size - size)
        return old
    access, kept = views[0].protection if views else memory.flags_at(old), min(old_size, size)
    if access & PROT_WRITE:
        _require_memory(process, size - old_size)
    marks = [r for r in (mappings.shared_anonymous, mappings.locked) if r.inside(old, old + PAGE)]
    if not flags & _MREMAP_FIXED and memory.is_free(old + old_size, size - old_size):
        new = old
    else:
        require(flags & _MREMAP_MAYMOVE, errno.ENOMEM)
        require(not flags & _MREMAP_FIXED or target >= old + old_size or target + size <= old)
        new = choose(process, *((target, size, _MAP_FIXED) if flags == 3 else (0, size, 0)))
        _move(process, old, new, kept, access)
        mappings.unmap(old, old_size)
        for view in (view.cut(old, old + kept) for view in views if view.start < old + kept):
            mappings.add(view._replace(start=view.start + new - old, end=view.end + new - old))
    if size > old_size and views:
        offset = views[-1].offset + old + old_size - views[-1].start
        show(process, views[-1]._replace(start=new + old_size, end=new + size, offset=offset))
    elif size > old_size:
        mappings.unmap(new + old_size, size - old_size)
        memory.map(new + old_size, size - old_size, access)
    for ranges in marks:
        ranges.add(new, new + size)
    return new


def mapped(process: Process, address: int, size: int) -> int:
    """The size, in whole pages, of a range that must be mapped."""
    require(not address % PAGE)
    require(not size or process.memory.allows(address, page_up(size), 0), errno.ENOMEM)
    return page_up(size)


def _linux_has_room(process: Process, size: int, is_reserved: bool = True) -> bool:
    """Linux refuses only what could never fit: see "overcommit_memory" in proc(5)."""
    installed = os.sysconf("SC_PHYS_PAGES") * PAGE
    return size <= _LARGEST_MAPPING[process.arch.word] and (size <= installed or not is_reserved)


def _require_memory(process: Process, size: int, is_reserved: bool = True) -> None:
    if not process.mappings.affords(size):
        require(_linux_has_room(process, size, is_reserved), errno.ENOMEM)
        raise Unsupported(f"over {MOST_WRITABLE >> 30} GiB of writable memory", errno.ENOMEM)


def choose(process: Process, hint: int, size: int, flags: int) -> int:
    memory = process.memory
    if flags & (_MAP_FIXED | _MAP_FIXED_NOREPLACE):
        require(not hint % PAGE)
        require(hint >= LOWEST_ADDRESS, errno.EPERM)
        require(memory.is_user_range(hint, size), errno.ENOMEM)
        support(memory.can_map(hint, size), f"a mapping at {hint:#x}", errno.ENOMEM)
        require(not flags & _MAP_FIXED_NOREPLACE or memory.is_free(hint, size), errno.EEXIST)
        return hint
    if hint >= LOWEST_ADDRESS and memory.is_free(page_down(hint), size):
        return page_down(hint)
    low = flags & _MAP_32BIT and process.arch.word == 8
    address = memory.find_free(size, 1 << 31) if low else process.mappings.find_room(size)
    if address is None:
        require(_linux_has_room(process, size, is_reserved=False), errno.ENOMEM)
        raise Unsupported("mapping so many addresses", errno.ENOMEM)
    return address


def _move(process: Process, old: int, new: int, size: int, access: int) -> None:
    memory, zeros = process.memory, bytes(_COPY_CHUNK)
    process.mappings.unmap(new, size)
    memory.map(new, size, access)
    shares = memory.shares_in(old, old + size)
    is_shared = sum(share.end - share.start for share in shares) == size
    for offset in () if is_shared else range(0, size, _COPY_CHUNK):
        chunk = memory.peek(old + offset, min(_COPY_CHUNK, size - offset))
        # Pages that were never touched should stay free of cost.
        if not zeros.startswith(chunk):
            memory.poke(new + offset, chunk)
    for share in shares:
        memory.attach(share._replace(start=share.start + new - old, end=share.end + new - old))


def show(process: Process, view: View) -> None:
    mappings, file, size = process.mappings, view.file, view.end - view.start
    mappings.save(file, view.offset, size)
    mappings.unmap(view.start, size)
    process.memory.map(view.start, size, view.protection)
    mappings.fill(view)
    mappings.add(view)
    if view.shared:
        mappings.join(view)
        process.futexes.rehome()
    if view.protection & PROT_EXEC and file.read(0, len(MAGIC)) == MAGIC:
        _announce_library(process, view)


def _announce_library(process: Process, view: View) -> None:
    try:
        image = image_of(view.file)
    except TracerError:
        return
    code = next((segment for segment in image.segments if segment.protection & PROT_EXEC), None)
    if code and page_down(code.offset) == view.offset and image.arch is process.arch:
        is_own = not is_system_library(view.file.host or view.file.name)
        if view.file.host:
            process.tree.libraries.loaded(image, view.file.host)
        if is_own and view.file.host:
            image, notices = with_debug_files(image, Path(view.file.host))
            for notice in notices:
                process.note(notice.kind, notice.subject, notice.cause, notice.fix)
        bias, last = view.start - page_down(code.address), image.segments[-1]
        start, end = page_down(image.segments[0].address), page_up(last.address + last.size)
        process.mappings.keep_for(view.file, bias + start, bias + end)
        process.loaded(image, bias, is_own)
