"""fcntl(2) and ioctl(2): the settings of descriptors."""

import errno
import fcntl as commands
import os
import stat
from select import PIPE_BUF

from tracer.linux.fs.console import Terminal
from tracer.linux.fs.nodes import File
from tracer.linux.fs.open_files import OpenFile, OpenRegular
from tracer.linux.fs.pipes import MOST_PIPE_BYTES, PipeEnd
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, require, support
from tracer.linux.userspace import Unsupported, failure

_SETTABLE_FLAGS = os.O_APPEND | os.O_NONBLOCK | os.O_NOATIME | os.O_DIRECT
_O_LARGEFILE = 0o100000
_LOCK_COMMANDS = (5, 6, 7, 12, 13, 14, 36, 37, 38)
_F_GETOWN_EX, _F_OWNER_PID = 16, 1
_UNSUPPORTED_COMMANDS = {
    8: "F_SETOWN",
    10: "F_SETSIG",
    15: "F_SETOWN_EX",
    17: "F_GETOWNER_UIDS",
    1024: "F_SETLEASE",
    1026: "F_NOTIFY",
    1035: "F_GET_RW_HINT",
    1036: "F_SET_RW_HINT",
}
_ALL_SEALS = 0x1F
_FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX, _FIOASYNC = 0x541B, 0x5421, 0x5450, 0x5451, 0x5452
_FIOQSIZE = 0x5460
_FICLONE = 0x4004_9409
# The second byte of a request names its driver. These are terminals' and sockets'.
_NOT_FOR_FILES = (0x54, 0x89)


def fcntl(process: Process, descriptor: Int, command: Int, argument: int) -> int:
    table, file, number = process.descriptors, process.descriptors[descriptor], argument % (1 << 32)
    match command:
        case commands.F_DUPFD | commands.F_DUPFD_CLOEXEC:
            require(number < table.limit)
            closes = command == commands.F_DUPFD_CLOEXEC
            return table.install(table.lowest_free(number), file, closes)
        case commands.F_GETFD:
            return descriptor in table.close_on_exec
        case commands.F_SETFD:
            (table.close_on_exec.add if number & 1 else table.close_on_exec.discard)(descriptor)
        case commands.F_GETFL:
            is_large = process.arch.word == 8 and file.node.has_name and not file.flags & os.O_PATH
            return file.flags | _O_LARGEFILE * is_large
        case _ if file.flags & os.O_PATH:
            raise failure(errno.EBADF)
        case commands.F_SETFL:
            support(not number & os.O_ASYNC, "O_ASYNC")
            support(not number & os.O_DIRECT or isinstance(file, OpenRegular), "O_DIRECT on a pipe")
            file.set_flags(file.flags & ~_SETTABLE_FLAGS | number & _SETTABLE_FLAGS)
        case commands.F_GETPIPE_SZ | commands.F_SETPIPE_SZ:
            return _pipe_size(file, number if command == commands.F_SETPIPE_SZ else None)
        case commands.F_GET_SEALS | commands.F_ADD_SEALS:
            return _seals(process, file, number if command == commands.F_ADD_SEALS else None)
        case commands.F_GETLEASE:
            return commands.F_UNLCK
        case _ if command in _LOCK_COMMANDS:
            from tracer.linux.syscalls.locks import lock_range

            return lock_range(process, file, command, argument)
        case _ if command == _F_GETOWN_EX:
            process.user.put(argument, "ii", _F_OWNER_PID, 0)
        case _ if command in _UNSUPPORTED_COMMANDS:
            raise Unsupported(_UNSUPPORTED_COMMANDS[command])
        case _:
            require(command in (commands.F_GETOWN, commands.F_GETSIG))
    return 0


fcntl64 = fcntl


def ioctl(process: Process, descriptor: Int, request: Int, argument: int) -> int:
    file, user, request = process.descriptors.usable(descriptor), process.user, request % (1 << 32)
    if request == _FIONREAD:
        counts = file.is_outside or isinstance(file, OpenRegular | PipeEnd)
        require(counts or stat.S_ISSOCK(file.node.mode), errno.ENOTTY)
        user.put(argument, "I", file.unread() % (1 << 32))
    elif request == _FIONBIO:
        file.set_flags(file.flags & ~os.O_NONBLOCK | os.O_NONBLOCK * any(user.get(argument, "i")))
    elif request == _FIOASYNC:
        support(not any(user.get(argument, "i")), "FIOASYNC")
    elif request in (_FIOCLEX, _FIONCLEX):
        fcntl(process, descriptor, commands.F_SETFD, request == _FIOCLEX)
    elif isinstance(file.node, Terminal):
        from tracer.linux.syscalls.terminal import control

        control(process, file.node, request, argument)
    else:
        require(request != _FICLONE, errno.EOPNOTSUPP)
        is_unfit = request >> 8 & 0xFF in _NOT_FOR_FILES and request != _FIOQSIZE
        support(is_unfit or not file.node.has_name, f"the request {request:#x}", errno.ENOTTY)
        raise failure(errno.ENOTTY)
    return 0


def _pipe_size(file: OpenFile, size: int | None) -> int:
    if file.is_outside and stat.S_ISFIFO(file.node.mode):
        raise Unsupported("the capacity of a standard stream", errno.EBADF)
    if not isinstance(file, PipeEnd):
        raise failure(errno.EBADF)
    if size is not None:
        require(size <= 1 << 31)
        require(size <= MOST_PIPE_BYTES, errno.EPERM)
        pages = 1 << (max(size - 1, 0) // PIPE_BUF).bit_length()
        require(pages >= len(file.pipe.pages), errno.EBUSY)
        file.pipe.most_pages = pages
    return file.pipe.most_pages * PIPE_BUF


def _seals(process: Process, file: OpenFile, added: int | None) -> int:
    node = file.node
    require(added is None or file.writes, errno.EPERM)
    if not isinstance(node, File) or not node.is_memory or (added or 0) & ~_ALL_SEALS:
        raise failure(errno.EINVAL)
    if added is None:
        return node.seals
    require(not node.seals & commands.F_SEAL_SEAL, errno.EPERM)
    is_writable = any(v.may_write for _, v in process.mappings.everywhere(node) if v.shared)
    require(not (added & commands.F_SEAL_WRITE and is_writable), errno.EBUSY)
    node.seals |= added
    return 0
