"""flock(2), and the commands of fcntl(2) that lock ranges."""

import errno
import os
from contextlib import suppress
from fcntl import F_RDLCK, F_UNLCK, F_WRLCK, LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN

from tracer.linux.fs import locks
from tracer.linux.fs.descriptors import Descriptors
from tracer.linux.fs.nodes import END, Lock
from tracer.linux.fs.open_files import OpenFile
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, require
from tracer.linux.threads import Wait

_RETRY = 5_000_000
"""Nanoseconds between attempts at a lock that one of the host's processes holds."""
_TYPES = {LOCK_SH: F_RDLCK, LOCK_EX: F_WRLCK, LOCK_UN: F_UNLCK}
# Each is followed by the commands that set a lock, and that wait to set one.
_F_GETLK, _F_GETLK64, _F_OFD_GETLK = 5, 12, 36


def flock(process: Process, descriptor: Int, operation: Int) -> int:
    require(operation & ~LOCK_NB in _TYPES)
    file = process.descriptors.usable(descriptor)
    wanted = Lock(_TYPES[operation & ~LOCK_NB], file, is_flock=True)
    if locks.conflict(file.node, wanted):
        # A conversion gives up the old lock first, even if it then fails.
        locks.apply(file.node, wanted._replace(type=F_UNLCK))
    return _take(process, file, wanted, waits=not operation & LOCK_NB)


def lock_range(process: Process, file: OpenFile, command: int, address: int) -> int:
    family = max(first for first in (_F_GETLK, _F_GETLK64, _F_OFD_GETLK) if first <= command)
    is_32, owner = process.arch.word == 4, file if family == _F_OFD_GETLK else None
    require(is_32 or family != _F_GETLK64)
    fields = ("hhiii" if family == _F_GETLK else "hhqqi") if is_32 else "hh4xqqi"
    type, whence, start, length, pid = process.user.get(address, fields)
    bases = {os.SEEK_SET: 0, os.SEEK_CUR: file.position, os.SEEK_END: file.node.size}
    require(whence in bases and type in _TYPES.values() and not (owner and pid))
    start += bases[whence]
    start, end = sorted((start, start + length)) if length else (start, END)
    require(start >= 0)
    require(start < end <= END, errno.EOVERFLOW)
    wanted = Lock(type, owner or process.descriptors, start, end)
    if command != family:
        require({F_RDLCK: file.reads, F_WRLCK: file.writes}.get(type, True), errno.EBADF)
        return _take(process, file, wanted, waits=command == family + 2)
    require(type != F_UNLCK)
    if held := locks.conflict(file.node, wanted) or locks.conflict_on_host(file.node, wanted):
        require(fields != "hhiii" or held.start + held.length < 1 << 31, errno.EOVERFLOW)
        holder = held.owner.pid if isinstance(held.owner, Descriptors) else -1
        process.user.put(address, fields, held.type, os.SEEK_SET, held.start, held.length, holder)
    else:
        process.user.put(address, "h", F_UNLCK)
    return 0


def _take(process: Process, file: OpenFile, wanted: Lock, waits: bool) -> int:
    if is_free := not locks.conflict(file.node, wanted):
        with suppress(BlockingIOError):
            locks.apply(file.node, wanted)
            return 0
    require(waits, errno.EAGAIN)
    raise Wait(
        f"a lock on {file.node.name or 'a file'}",
        lambda: _take(process, file, wanted, waits),
        ready=None if is_free else lambda: not locks.conflict(file.node, wanted),
        until=process.clock.now() + _RETRY if is_free else None,
        restartable=True,
    )
