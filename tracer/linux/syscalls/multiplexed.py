"""i386's two calls that stand for many: socketcall(2) and ipc(2)."""

import errno
from collections.abc import Callable

from tracer.linux.process import Process
from tracer.linux.syscalls import messages, segments, sockets
from tracer.linux.syscalls.arguments import Int, require
from tracer.linux.userspace import Unsupported

_SOCKET_CALLS: dict[int, Callable[..., int]] = {
    1: sockets.socket,
    2: sockets.bind,
    3: sockets.connect,
    4: sockets.listen,
    5: sockets.accept,
    6: sockets.getsockname,
    7: sockets.getpeername,
    8: sockets.socketpair,
    9: messages.send,
    10: messages.recv,
    11: messages.sendto,
    12: messages.recvfrom,
    13: sockets.shutdown,
    14: sockets.setsockopt,
    15: sockets.getsockopt,
    16: messages.sendmsg,
    17: messages.recvmsg,
    18: sockets.accept4,
}
_LAST_SOCKET_CALL = 20
_SHMAT, _SHMDT, _SHMGET, _SHMCTL = range(21, 25)


def socketcall(process: Process, number: Int, arguments: int) -> int:
    require(0 < number <= _LAST_SOCKET_CALL)
    if (call := _SOCKET_CALLS.get(number)) is None:
        raise Unsupported("recvmmsg or sendmmsg", errno.ENOSYS)
    names = call.__code__.co_varnames[1 : call.__code__.co_argcount]
    fields = "".join("i" if call.__annotations__.get(name) == Int else "I" for name in names)
    return call(process, *process.user.get(arguments, fields))


def ipc(process: Process, number: Int, first: Int, second: Int, third: int, pointer: int) -> int:
    number &= 0xFFFF
    if number == _SHMAT:
        process.user.put(third, "W", segments.shmat(process, first, pointer, second))
        return 0
    if number == _SHMDT:
        return segments.shmdt(process, pointer)
    if number == _SHMGET:
        return segments.shmget(process, first, second & 0xFFFF_FFFF, third)
    if number == _SHMCTL:
        return segments.shmctl(process, first, second, pointer)
    raise Unsupported("System V semaphores and message queues", errno.ENOSYS)
