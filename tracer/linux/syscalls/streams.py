"""Calls on open descriptors: reading, writing, seeking and their settings."""

import errno
import fcntl as commands
import os
from collections.abc import Callable
from itertools import starmap
from mmap import PROT_READ, PROT_WRITE
from select import POLLERR, POLLHUP, POLLIN, POLLOUT
from signal import SIGPIPE

from tracer.linux.fs.console import Terminal
from tracer.linux.fs.open_files import (
    PIPE_CAPACITY,
    EventCounter,
    OpenFile,
    OpenRegular,
    Pipe,
    PipeEnd,
    Seekable,
)
from tracer.linux.process import Process
from tracer.linux.signals import Pending
from tracer.linux.syscalls.arguments import Int, Long, Offset, require
from tracer.linux.threads import PID, Wait
from tracer.linux.userspace import failure

Span = tuple[int, int]
"""An address and a size."""

_MOST_BYTES = 0x7FFF_F000
_MOST_SPANS = 1024
_SETTABLE_FLAGS = os.O_APPEND | os.O_NONBLOCK | os.O_ASYNC
_O_LARGEFILE = 0o100000
_GET_LOCK, _SET_LOCK = (5, 12, 36), (6, 7, 13, 14, 37, 38)
_TCGETS, _TCSETS, _TIOCGPGRP, _TIOCGWINSZ = 0x5401, (0x5402, 0x5403, 0x5404), 0x540F, 0x5413
_TERMINAL_NO_OPS = (0x5409, 0x540A, 0x540B, 0x5410, 0x5414)
_FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX = 0x541B, 0x5421, 0x5450, 0x5451


def read(process: Process, descriptor: Int, buffer: int, size: int) -> int:
    file = process.descriptors[descriptor]
    return _read(process, file, file.read, [(buffer, size)])


def write(process: Process, descriptor: Int, buffer: int, size: int) -> int:
    file = process.descriptors[descriptor]
    return _write(process, file, file.write, _gather(process, file, [(buffer, size)]))


def readv(process: Process, descriptor: Int, vector: int, count: Int) -> int:
    file = process.descriptors[descriptor]
    return _read(process, file, file.read, _spans(process, vector, count))


def writev(process: Process, descriptor: Int, vector: int, count: Int) -> int:
    file = process.descriptors[descriptor]
    return _write(process, file, file.write, _gather(process, file, _spans(process, vector, count)))


def pread64(process: Process, descriptor: Int, buffer: int, size: int, offset: Offset) -> int:
    return _read_at(process, descriptor, [(buffer, size)], offset)


def pwrite64(process: Process, descriptor: Int, buffer: int, size: int, offset: Offset) -> int:
    return _write_at(process, descriptor, [(buffer, size)], offset)


def preadv(process: Process, descriptor: Int, vector: int, count: Int, offset: Offset) -> int:
    return _read_at(process, descriptor, _spans(process, vector, count), offset)


def pwritev(process: Process, descriptor: Int, vector: int, count: Int, offset: Offset) -> int:
    return _write_at(process, descriptor, _spans(process, vector, count), offset)


def lseek(process: Process, descriptor: Int, offset: Long, whence: Int) -> int:
    return process.descriptors[descriptor].seek(offset, whence)


def _llseek(
    process: Process, descriptor: Int, high: Long, low: int, result: int, whence: Int
) -> int:
    process.user.put(result, "q", lseek(process, descriptor, high << 32 | low, whence))
    return 0


def close(process: Process, descriptor: Int) -> int:
    process.descriptors.close(descriptor)
    return 0


def close_range(process: Process, first: int, last: int, flags: Int) -> int:
    table = process.descriptors
    require(first <= last)
    for descriptor in [number for number in table.files if first <= number <= last]:
        (table.close_on_exec.add if flags & 4 else table.close)(descriptor)
    return 0


def dup(process: Process, descriptor: Int) -> int:
    return fcntl(process, descriptor, commands.F_DUPFD, 0)


def dup2(process: Process, descriptor: Int, copy: Int) -> int:
    if descriptor == copy and process.descriptors[descriptor]:
        return copy
    return dup3(process, descriptor, copy, 0)


def dup3(process: Process, descriptor: Int, copy: Int, flags: Int) -> int:
    require(descriptor != copy and not flags & ~os.O_CLOEXEC)
    require(0 <= copy < process.descriptors.limit, errno.EBADF)
    return process.descriptors.install(copy, process.descriptors[descriptor], flags)


def fcntl(process: Process, descriptor: Int, command: Int, argument: int) -> int:
    table, file = process.descriptors, process.descriptors[descriptor]
    match command:
        case commands.F_DUPFD | commands.F_DUPFD_CLOEXEC:
            require(argument & 0xFFFF_FFFF < table.limit)
            free = table.lowest_free(argument & 0xFFFF_FFFF)
            return table.install(free, file, command == commands.F_DUPFD_CLOEXEC)
        case commands.F_GETFD:
            return descriptor in table.close_on_exec
        case commands.F_SETFD:
            (table.close_on_exec.add if argument & 1 else table.close_on_exec.discard)(descriptor)
        case commands.F_GETFL:
            is_large = process.arch.word == 8 and isinstance(file, OpenRegular)
            return file.flags | _O_LARGEFILE * is_large
        case commands.F_SETFL:
            file.flags = file.flags & ~_SETTABLE_FLAGS | argument & _SETTABLE_FLAGS
        case commands.F_GETPIPE_SZ | commands.F_SETPIPE_SZ:
            require(isinstance(file, PipeEnd), errno.EBADF)
            return PIPE_CAPACITY
        case _ if command in _GET_LOCK:
            # No other process exists to hold a lock.
            process.user.put(argument, "h", commands.F_UNLCK)
        case _:
            require(command in _SET_LOCK)
    return 0


fcntl64 = fcntl


def ioctl(process: Process, descriptor: Int, request: Int, argument: int) -> int:
    file, user = process.descriptors[descriptor], process.user
    if request == _FIONREAD:
        user.put(argument, "i", min(file.unread(), _MOST_BYTES))
    elif request == _FIONBIO:
        file.flags = file.flags & ~os.O_NONBLOCK | os.O_NONBLOCK * any(user.get(argument, "i"))
    elif request in (_FIOCLEX, _FIONCLEX):
        fcntl(process, descriptor, commands.F_SETFD, request == _FIOCLEX)
    elif not isinstance(file.node, Terminal):
        raise failure(errno.ENOTTY)
    elif request == _TCGETS:
        process.memory.write(argument, file.node.settings)
    elif request in _TCSETS:
        file.node.settings = process.memory.read(argument, len(file.node.settings))
    elif request == _TIOCGWINSZ:
        user.put(argument, "4H", 24, 80, 0, 0)
    elif request == _TIOCGPGRP:
        user.put(argument, "i", PID)
    else:
        require(request in _TERMINAL_NO_OPS, errno.ENOTTY)
    return 0


def pipe(process: Process, ends: int) -> int:
    return pipe2(process, ends, 0)


def pipe2(process: Process, ends: int, flags: Int) -> int:
    require(not flags & ~(os.O_CLOEXEC | os.O_NONBLOCK))
    table, node = process.descriptors, Pipe()
    reader = table.lowest_free()
    writer = table.lowest_free(reader + 1)
    process.user.put(ends, "ii", reader, writer)
    for descriptor, access in ((reader, os.O_RDONLY), (writer, os.O_WRONLY)):
        table.install(
            descriptor, PipeEnd(node, access | flags & os.O_NONBLOCK), flags & os.O_CLOEXEC
        )
    return 0


def eventfd2(process: Process, count: Int, flags: Int) -> int:
    file = EventCounter(count & 0xFFFF_FFFF, bool(flags & 1), os.O_RDWR | flags & os.O_NONBLOCK)
    return process.descriptors.install(
        process.descriptors.lowest_free(), file, flags & os.O_CLOEXEC
    )


def fsync(process: Process, descriptor: Int) -> int:
    require(isinstance(process.descriptors[descriptor], Seekable))
    return 0


fdatasync = fsync


def flock(process: Process, descriptor: Int) -> int:
    """Advice and locks need only a valid descriptor."""
    require(descriptor in process.descriptors.files, errno.EBADF)
    return 0


fadvise64 = fadvise64_64 = flock


def _spans(process: Process, vector: int, count: int) -> list[Span]:
    require(0 <= count <= _MOST_SPANS)
    fields = process.user.get(vector, "Ww" * count)
    require(all(size >= 0 for size in fields[1::2]))
    return list(zip(fields[::2], fields[1::2], strict=True))


def _usable(process: Process, spans: list[Span], access: int) -> tuple[list[Span], int]:
    """Linux transfers what comes before the first bad page, and fails only if that is nothing."""
    memory, usable, total = process.memory, list[Span](), 0
    for address, size in spans:
        extent = memory.extent(address, size, access)
        total += extent
        if extent < size or total > _MOST_BYTES:
            require(total and memory.is_user_range(address, size), errno.EFAULT)
            extent -= max(total - _MOST_BYTES, 0)
            return [*usable, (address, extent)], min(total, _MOST_BYTES)
        usable.append((address, size))
    return usable, total


def _gather(process: Process, file: OpenFile, spans: list[Span]) -> bytes:
    require(file.writes, errno.EBADF)
    return b"".join(starmap(process.memory.peek, _usable(process, spans, PROT_READ)[0]))


def _read(
    process: Process, file: OpenFile, source: Callable[[int], bytes], spans: list[Span]
) -> int:
    require(file.reads, errno.EBADF)
    usable, total = _usable(process, spans, PROT_WRITE)
    try:
        data = source(total)
    except BlockingIOError:
        if file.flags & os.O_NONBLOCK:
            raise
        raise Wait(
            "something to read",
            lambda: _read(process, file, source, spans),
            ready=lambda: file.events(POLLIN) & (POLLIN | POLLHUP),
            restartable=True,
        ) from None
    start = 0
    for address, size in usable:
        process.memory.write(address, data[start : start + size])
        start += size
    return len(data)


def _write(
    process: Process, file: OpenFile, sink: Callable[[bytes], int], data: bytes, done: int = 0
) -> int:
    try:
        done += sink(data[done : done + PIPE_CAPACITY] if isinstance(file, PipeEnd) else data)
        if done == len(data) or not isinstance(file, PipeEnd) or file.flags & os.O_NONBLOCK:
            return done
    except BrokenPipeError:
        process.signals.send(Pending(SIGPIPE), process.thread)
        return done or -errno.EPIPE
    except BlockingIOError:
        if file.flags & os.O_NONBLOCK:
            raise
    raise Wait(
        "room to write",
        lambda: _write(process, file, sink, data, done),
        ready=lambda: file.events(POLLOUT) & (POLLOUT | POLLERR),
        restartable=not done,
        abandon=lambda: done,
    )


def _positioned(process: Process, descriptor: int, offset: int) -> OpenFile:
    file = process.descriptors[descriptor]
    require(offset >= 0)
    if not isinstance(file, Seekable):
        file.seek(0, os.SEEK_CUR)
    return file


def _read_at(process: Process, descriptor: int, spans: list[Span], offset: int) -> int:
    file = _positioned(process, descriptor, offset)
    if not isinstance(file, OpenRegular):
        return _read(process, file, file.read, spans)
    return _read(process, file, lambda size: file.read_at(offset, size), spans)


def _write_at(process: Process, descriptor: int, spans: list[Span], offset: int) -> int:
    file = _positioned(process, descriptor, offset)
    data = _gather(process, file, spans)
    if not isinstance(file, OpenRegular):
        return file.write(data)
    # On Linux, O_APPEND wins over the offset.
    return file.write_at(file.file.size if file.flags & os.O_APPEND else offset, data)
