"""Calls on open descriptors: reading, writing, seeking and closing."""

import errno
import os
import stat
from collections.abc import Callable
from functools import partial
from itertools import starmap
from mmap import PROT_READ, PROT_WRITE
from select import POLLERR, POLLHUP, POLLIN, POLLOUT
from signal import SIGPIPE, SIGTTIN

from tracer.linux import jobs
from tracer.linux.fs.console import Terminal
from tracer.linux.fs.open_files import OpenDirectory, OpenFile, OpenRegular, Seekable
from tracer.linux.fs.pipes import MOST_PIPE_BYTES, EventCounter, Pipe, PipeEnd
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Halves, Int, Long, Offset, require, support
from tracer.linux.threads import Wait
from tracer.linux.userspace import Unsupported, failure

Span = tuple[int, int]
"""An address and a size."""

_MOST_BYTES = 0x7FFF_F000
_MOST_SPANS = 1024
_MOST_COPIED = 16 << 20
_CLOSE_RANGE_UNSHARE, _CLOSE_RANGE_CLOEXEC = 2, 4
_EFD_SEMAPHORE = 1
_RWF_NOWAIT, _RWF_APPEND, _RWF_ALL = 8, 16, 31
_LAST_ADVICE = 5


def read(process: Process, descriptor: Int, buffer: int, size: int) -> int:
    file = process.descriptors[descriptor]
    return _read(process, file, file.read, [(buffer, size)])


def write(process: Process, descriptor: Int, buffer: int, size: int) -> int:
    file = process.descriptors[descriptor]
    return _write(process, file, file.write, gather(process, file, [(buffer, size)]))


def readv(process: Process, descriptor: Int, vector: int, count: Int) -> int:
    file = process.descriptors[descriptor]
    return _read(process, file, file.read, read_spans(process, vector, count))


def writev(process: Process, descriptor: Int, vector: int, count: Int) -> int:
    file = process.descriptors[descriptor]
    return _write(
        process, file, file.write, gather(process, file, read_spans(process, vector, count))
    )


def pread64(process: Process, descriptor: Int, buffer: int, size: int, offset: Offset) -> int:
    return _read_at(process, descriptor, [(buffer, size)], offset)


def pwrite64(process: Process, descriptor: Int, buffer: int, size: int, offset: Offset) -> int:
    return _write_at(process, descriptor, [(buffer, size)], offset)


def preadv(process: Process, descriptor: Int, vector: int, count: Int, offset: Offset) -> int:
    return _read_at(process, descriptor, read_spans(process, vector, count), offset)


def pwritev(process: Process, descriptor: Int, vector: int, count: Int, offset: Offset) -> int:
    return _write_at(process, descriptor, read_spans(process, vector, count), offset)


def preadv2(
    process: Process, descriptor: Int, vector: int, count: Int, offset: Halves, flags: Int
) -> int:
    _require_plain(flags)
    if offset == -1:
        return readv(process, descriptor, vector, count)
    return preadv(process, descriptor, vector, count, offset)


def pwritev2(
    process: Process, descriptor: Int, vector: int, count: Int, offset: Halves, flags: Int
) -> int:
    _require_plain(flags)
    if offset == -1:
        return writev(process, descriptor, vector, count)
    return pwritev(process, descriptor, vector, count, offset)


def sendfile(
    process: Process, target: Int, source: Int, offset: int, size: int, *, field: str = "w"
) -> int:
    sink, file = process.descriptors[target], process.descriptors[source]
    require(file.reads and sink.writes, errno.EBADF)
    require(not sink.flags & os.O_APPEND)
    if not isinstance(file, OpenRegular):
        raise Unsupported("a source that is not a regular file")
    start = process.user.get(offset, field)[0] if offset else file.position
    require(start >= 0)

    def send(data: bytes) -> int:
        count = sink.write(data)
        process.user.offer(offset, field, start + count)
        file.position += 0 if offset else count
        return count

    return _write(process, sink, send, file.read_at(start, min(size, _MOST_COPIED)), whole=False)


sendfile64 = partial(sendfile, field="q")


def copy_file_range(
    process: Process, source: Int, read_at: int, target: Int, write_at: int, size: int, flags: Int
) -> int:
    file, sink, user = process.descriptors[source], process.descriptors[target], process.user
    require(not any(isinstance(end, OpenDirectory) for end in (file, sink)), errno.EISDIR)
    if flags or not isinstance(file, OpenRegular) or not isinstance(sink, OpenRegular):
        raise failure(errno.EINVAL)
    require(file.reads and sink.writes and not sink.flags & os.O_APPEND, errno.EBADF)
    ends = (file, read_at), (sink, write_at)
    starts = [user.get(at, "q")[0] if at else end.position for end, at in ends]
    require(min(starts) >= 0)
    data = file.read_at(starts[0], min(size, _MOST_COPIED))
    require(file.node is not sink.node or abs(starts[0] - starts[1]) >= len(data))
    count = sink.write_at(starts[1], data)
    for (end, at), start in zip(ends, starts, strict=True):
        user.offer(at, "q", start + count)
        end.position += 0 if at else count
    return count


def lseek(process: Process, descriptor: Int, offset: Long, whence: Int) -> int:
    return process.descriptors.usable(descriptor).seek(offset, whence)


def _llseek(
    process: Process, descriptor: Int, high: Long, low: int, result: int, whence: Int
) -> int:
    process.user.put(result, "q", lseek(process, descriptor, high << 32 | low, whence))
    return 0


def close(process: Process, descriptor: Int) -> int:
    process.descriptors.close(descriptor)
    return 0


def close_range(process: Process, first: Int, last: Int, flags: Int) -> int:
    table, first, last = process.descriptors, first % (1 << 32), last % (1 << 32)
    require(first <= last and not flags & ~(_CLOSE_RANGE_UNSHARE | _CLOSE_RANGE_CLOEXEC))
    is_alone = len(process.threads) == 1
    support(is_alone or not flags & _CLOSE_RANGE_UNSHARE, "CLOSE_RANGE_UNSHARE among threads")
    for descriptor in [number for number in table.files if first <= number <= last]:
        (table.close_on_exec.add if flags & _CLOSE_RANGE_CLOEXEC else table.close)(descriptor)
    return 0


def dup(process: Process, descriptor: Int) -> int:
    table, file = process.descriptors, process.descriptors[descriptor]
    return table.install(table.lowest_free(), file)


def dup2(process: Process, descriptor: Int, copy: Int) -> int:
    if descriptor == copy and process.descriptors[descriptor]:
        return copy
    return dup3(process, descriptor, copy, 0)


def dup3(process: Process, descriptor: Int, copy: Int, flags: Int) -> int:
    require(descriptor != copy and not flags & ~os.O_CLOEXEC)
    require(0 <= copy < process.descriptors.limit, errno.EBADF)
    return process.descriptors.install(copy, process.descriptors[descriptor], flags)


def pipe(process: Process, ends: int) -> int:
    return pipe2(process, ends, 0)


def pipe2(process: Process, ends: int, flags: Int) -> int:
    support(not flags & os.O_DIRECT, "O_DIRECT on a pipe")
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
    require(not flags & ~(_EFD_SEMAPHORE | os.O_CLOEXEC | os.O_NONBLOCK))
    file = EventCounter(
        count & 0xFFFF_FFFF, bool(flags & _EFD_SEMAPHORE), os.O_RDWR | flags & os.O_NONBLOCK
    )
    return process.descriptors.install(
        process.descriptors.lowest_free(), file, flags & os.O_CLOEXEC
    )


def fsync(process: Process, descriptor: Int) -> int:
    file = process.descriptors.usable(descriptor)
    require(isinstance(file, Seekable))
    if isinstance(file, OpenRegular) and file.node.writes_through:
        process.mappings.save(file.file)
        with file.file.opened() as host:
            os.fsync(host)
    return 0


fdatasync = fsync


def fadvise64_64(
    process: Process, descriptor: Int, offset: Offset, size: Offset, advice: Int
) -> int:
    require(not stat.S_ISFIFO(process.descriptors.usable(descriptor).node.mode), errno.ESPIPE)
    require(size >= 0 and 0 <= advice <= _LAST_ADVICE)
    return 0


def fadvise64(process: Process, descriptor: Int, offset: Offset, size: Long, advice: Int) -> int:
    return fadvise64_64(process, descriptor, offset, size, advice)


def _require_plain(flags: int) -> None:
    require(not flags & ~_RWF_ALL, errno.EOPNOTSUPP)
    support(not flags & (_RWF_NOWAIT | _RWF_APPEND), "RWF_NOWAIT or RWF_APPEND", errno.EOPNOTSUPP)


def read_spans(process: Process, vector: int, count: int) -> list[Span]:
    require(0 <= count <= _MOST_SPANS)
    fields = process.user.get(vector, "Ww" * count)
    require(all(size >= 0 for size in fields[1::2]))
    return list(zip(fields[::2], fields[1::2], strict=True))


def usable_spans(process: Process, spans: list[Span], access: int) -> tuple[list[Span], int]:
    """Linux transfers what comes before the first bad page."""
    memory, usable, total = process.memory, list[Span](), 0
    for address, size in spans:
        extent = memory.extent(address, size, access)
        total += extent
        if extent < size or total > _MOST_BYTES:
            require(memory.is_user_range(address, size), errno.EFAULT)
            extent -= max(total - _MOST_BYTES, 0)
            return [*usable, (address, extent)], min(total, _MOST_BYTES)
        usable.append((address, size))
    return usable, total


def gather(process: Process, file: OpenFile, spans: list[Span]) -> bytes:
    require(file.writes, errno.EBADF)
    usable, total = usable_spans(process, spans, PROT_READ)
    if not total and any(size for _, size in spans):
        raise failure(errno.EFAULT)
    return b"".join(starmap(process.memory.peek, usable))


def scatter(process: Process, spans: list[Span], data: bytes) -> None:
    start = 0
    for address, size in spans:
        process.memory.write(address, data[start : start + size])
        start += size


def _read(
    process: Process, file: OpenFile, source: Callable[[int], bytes], spans: list[Span]
) -> int:
    require(file.reads, errno.EBADF)
    if process.group != process.console.foreground and isinstance(file.node, Terminal):
        jobs.require_foreground(process, SIGTTIN)
    usable, total = usable_spans(process, spans, PROT_WRITE)
    # A bad buffer is a fault only if there is something to put in it.
    is_bad = not total and any(size for _, size in spans)
    if is_bad and file.unread() > 0:
        raise failure(errno.EFAULT)
    try:
        data = source(total or is_bad)
    except BlockingIOError:
        if file.flags & os.O_NONBLOCK:
            raise
        patience = file.patience()

        def ready() -> int:
            return file.events(POLLIN) & (POLLIN | POLLHUP)

        raise Wait(
            "something to read",
            lambda: (
                _read(process, file, source, spans)
                if patience is None or ready()
                else file.after_patience
            ),
            ready=ready,
            until=None if patience is None else process.clock.now() + patience,
            restartable=True,
        ) from None
    if is_bad and data:
        raise failure(errno.EFAULT)
    scatter(process, usable, data)
    return len(data)


def _write(
    process: Process,
    file: OpenFile,
    sink: Callable[[bytes], int],
    data: bytes,
    done: int = 0,
    whole: bool = True,
) -> int:
    """With `whole`, a write to a pipe or a stream socket waits until all of it has gone."""
    try:
        done += sink(data[done : done + MOST_PIPE_BYTES] if done else data)
        waits = whole and file.writes_whole and not file.flags & os.O_NONBLOCK
        if done == len(data) or not waits:
            return done
    except BrokenPipeError:
        process.signals.send(process.signal(SIGPIPE), process.thread)
        return done or -errno.EPIPE
    except BlockingIOError:
        if file.flags & os.O_NONBLOCK:
            return done or -errno.EAGAIN
    raise Wait(
        "room to write",
        lambda: _write(process, file, sink, data, done, whole),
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
    data = gather(process, file, spans)
    if not isinstance(file, OpenRegular):
        return file.write(data)
    # On Linux, O_APPEND wins over the offset.
    return file.write_at(file.file.size if file.flags & os.O_APPEND else offset, data)
