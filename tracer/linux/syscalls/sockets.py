"""Calls that make, name and connect Unix sockets. There is no network."""

import errno
import os
import socket as constants
import stat
from collections import deque
from itertools import count
from socket import AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM

from tracer.linux.fs.sockets import BUFFER, Socket, SocketName
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import MICROSECOND, Int, read_time, require, support
from tracer.linux.threads import Wait
from tracer.linux.userspace import Unsupported, failure, layout

_FLAGS = os.O_CLOEXEC | os.O_NONBLOCK
_FAMILY = AF_UNIX.to_bytes(2, "little")
_LONGEST_ADDRESS = 110
_MOST_WAITING = 4096
# These change nothing in a Unix socket, and are kept to be read back.
_SWITCHES = (constants.SO_REUSEADDR, constants.SO_KEEPALIVE, constants.SO_BROADCAST)
_BUFFERS = (constants.SO_SNDBUF, constants.SO_RCVBUF)


def socket(process: Process, family: Int, kind: Int, protocol: Int) -> int:
    return _install(process, _new(process, family, kind, protocol), kind)


def socketpair(process: Process, family: Int, kind: Int, protocol: Int, ends: int) -> int:
    one, other = (_new(process, family, kind, protocol) for _ in range(2))
    first = process.descriptors.lowest_free()
    process.user.put(ends, "ii", first, process.descriptors.lowest_free(first + 1))
    one.join(other)
    for end in (one, other):
        _install(process, end, kind)
    return 0


def bind(process: Process, descriptor: Int, address: int, size: Int) -> int:
    bound, name = socket_at(process, descriptor), _read_name(process, address, size)
    names = process.kernel.socket_names
    require(not bound.address)
    if not name:
        name = next(free for n in count() if (free := b"\0%05x" % n) not in names)
    if name[0]:
        process.tree.bind(os.fsdecode(name[:-1]), SocketName(0o777 & ~process.tree.umask, bound))
    else:
        holder = names.get(name)
        require(not holder or not holder.descriptors, errno.EADDRINUSE)
        names[name] = bound
    bound.address = name
    return 0


def listen(process: Process, descriptor: Int, most: Int) -> int:
    listener = socket_at(process, descriptor)
    require(listener.kind != SOCK_DGRAM, errno.EOPNOTSUPP)
    require(listener.address and not listener.peer)
    listener.backlog = listener.backlog or deque()
    listener.most_waiting, listener.pid = min(most % (1 << 32), _MOST_WAITING), process.pid
    return 0


def connect(process: Process, descriptor: Int, address: int, size: Int) -> int:
    client = socket_at(process, descriptor)
    listener = named(process, client, address, size)
    if client.kind == SOCK_DGRAM:
        client.peer = listener
        return 0

    def ready() -> bool:
        return len(listener.backlog or ()) <= listener.most_waiting

    def attempt() -> int:
        if listener.backlog is None or not listener.is_open:
            raise failure(errno.ECONNREFUSED)
        require(not client.peer, errno.EISCONN)
        if not ready():
            require(not client.flags & os.O_NONBLOCK, errno.EAGAIN)
            raise Wait("a socket to accept it", attempt, ready=ready, restartable=True)
        server = Socket(client.kind, 0, listener.pid)
        server.address, client.pid = listener.address, process.pid
        server.join(client)
        listener.backlog.append(server)
        listener.arrivals += 1
        return 0

    return attempt()


def accept4(process: Process, descriptor: Int, address: int, size: int, flags: Int) -> int:
    require(not flags & ~_FLAGS)
    listener = socket_at(process, descriptor)
    require(listener.kind != SOCK_DGRAM, errno.EOPNOTSUPP)
    until = listener.timeout and process.clock.now() + listener.timeout

    def ready() -> object:
        return listener.backlog or not listener.may_receive

    def attempt() -> int:
        require(listener.backlog is not None and listener.may_receive)
        if not listener.backlog:
            is_late = until is not None and process.clock.now() >= until
            require(not listener.flags & os.O_NONBLOCK and not is_late, errno.EAGAIN)
            raise Wait("a connection", attempt, ready=ready, until=until, restartable=not until)
        server = listener.backlog[0]
        server.flags |= flags & os.O_NONBLOCK
        offer_name(process, address, size, server.peer.address if server.peer else b"")
        accepted = _install(process, server, flags)
        listener.backlog.popleft()
        return accepted

    return attempt()


def accept(process: Process, descriptor: Int, address: int, size: int) -> int:
    return accept4(process, descriptor, address, size, 0)


def shutdown(process: Process, descriptor: Int, how: Int) -> int:
    end = socket_at(process, descriptor)
    require(how in (constants.SHUT_RD, constants.SHUT_WR, constants.SHUT_RDWR))
    end.shut_down(how != constants.SHUT_WR, how != constants.SHUT_RD)
    return 0


def getsockname(process: Process, descriptor: Int, address: int, size: int) -> int:
    return offer_name(process, address, size, socket_at(process, descriptor).address)


def getpeername(process: Process, descriptor: Int, address: int, size: int) -> int:
    if (peer := socket_at(process, descriptor).peer) is None:
        raise failure(errno.ENOTCONN)
    return offer_name(process, address, size, peer.address)


def setsockopt(
    process: Process, descriptor: Int, level: Int, option: Int, value: int, size: Int
) -> int:
    end = socket_at(process, descriptor)
    require(level == constants.SOL_SOCKET, errno.EOPNOTSUPP)
    require(size >= 4)
    if option == constants.SO_RCVTIMEO:
        end.timeout = read_time(process, value, False, MICROSECOND) or None
    else:
        support(option in _SWITCHES, f"the socket option {option}", errno.ENOPROTOOPT)
        end.options[option] = any(process.user.get(value, "i"))
    return 0


def getsockopt(
    process: Process, descriptor: Int, level: Int, option: Int, value: int, size: int
) -> int:
    end = socket_at(process, descriptor)
    require(level == constants.SOL_SOCKET, errno.EOPNOTSUPP)
    answers = {
        **dict.fromkeys(_SWITCHES, 0),
        **dict.fromkeys(_BUFFERS, BUFFER),
        constants.SO_TYPE: end.kind,
        constants.SO_DOMAIN: AF_UNIX,
        constants.SO_PROTOCOL: 0,
        constants.SO_ACCEPTCONN: end.backlog is not None,
    } | end.options
    fields: tuple[int, ...]
    if option == constants.SO_PEERCRED:
        fields = (
            (end.peer.pid, process.ids.user, process.ids.user_group) if end.peer else (0, -1, -1)
        )
    elif option == constants.SO_ERROR or option in answers:
        fields = (answers[option] if option in answers else end.take_error(),)
    else:
        raise Unsupported(f"the socket option {option}", errno.ENOPROTOOPT)
    (room,) = process.user.get(size, "i")
    require(room >= 0)
    process.memory.write(value, data := layout("i" * len(fields), 4).pack(*fields)[:room])
    process.user.put(size, "i", len(data))
    return 0


def socket_at(process: Process, descriptor: int) -> Socket:
    if not isinstance(file := process.descriptors.usable(descriptor), Socket):
        support(not stat.S_ISSOCK(file.node.mode), "this on an inherited socket", errno.ENOTSOCK)
        raise failure(errno.ENOTSOCK)
    return file


def named(process: Process, client: Socket, address: int, size: int) -> Socket:
    """The socket that an address leads to. The host's are not in the guest's tree."""
    require(name := _read_name(process, address, size))
    found: object
    if name[0]:
        node = process.tree.bound(os.fsdecode(name[:-1]))
        found = node.socket if isinstance(node, SocketName) else None
    else:
        found = process.kernel.socket_names.get(name)
    if not isinstance(found, Socket) or not found.is_open:
        raise failure(errno.ECONNREFUSED)
    require(found.kind == client.kind, errno.EPROTOTYPE if name[0] else errno.ECONNREFUSED)
    return found


def offer_name(process: Process, address: int, size: int, name: bytes | None) -> int:
    """`size` points to the room that there is, and gets the whole length."""
    if address:
        whole, (room,) = b"" if name is None else _FAMILY + name, process.user.get(size, "i")
        require(room >= 0)
        process.memory.write(address, whole[:room])
        process.user.put(size, "i", len(whole))
    return 0


def _read_name(process: Process, address: int, size: int) -> bytes:
    """A path with its terminator, or an abstract name, which begins with one."""
    require(len(_FAMILY) <= size <= _LONGEST_ADDRESS)
    whole = process.memory.read(address, size)
    require(whole.startswith(_FAMILY))
    name = whole[len(_FAMILY) :]
    return name.partition(b"\0")[0] + b"\0" if name and name[0] else name


def _new(process: Process, family: int, kind: int, protocol: int) -> Socket:
    support(family == AF_UNIX, "network sockets", errno.EAFNOSUPPORT)
    require(not kind & ~(_FLAGS | 0xF))
    require(kind & 0xF in (SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET), errno.ESOCKTNOSUPPORT)
    require(protocol in (0, AF_UNIX), errno.EPROTONOSUPPORT)
    return Socket(kind & 0xF, kind, process.pid)


def _install(process: Process, end: Socket, flags: int) -> int:
    return process.descriptors.install(process.descriptors.lowest_free(), end, flags & os.O_CLOEXEC)
