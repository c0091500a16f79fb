"""Calls that send and receive on sockets, with the descriptors that a message may carry."""

import errno
import os
from collections.abc import Callable
from mmap import PROT_WRITE
from select import POLLERR, POLLIN
from signal import SIGPIPE
from socket import SCM_RIGHTS, SOCK_DGRAM, SOCK_STREAM, SOL_SOCKET, MsgFlag

from tracer.linux.fs.descriptors import let_go
from tracer.linux.fs.open_files import OpenFile
from tracer.linux.fs.sockets import Message, Socket
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, require, support
from tracer.linux.syscalls.sockets import named, offer_name, socket_at
from tracer.linux.syscalls.streams import Span, gather, read_spans, scatter, usable_spans
from tracer.linux.threads import Wait
from tracer.linux.userspace import failure, layout

_HEADER = "7W"
"""`struct msghdr`, in which each int is padded to a word."""
_CONTROL = "Wii"
_MOST_FILES = 253


def sendto(
    process: Process, descriptor: Int, buffer: int, size: int, flags: Int, to: int, to_size: Int
) -> int:
    end = socket_at(process, descriptor)
    return _send(
        process, end, Message(gather(process, end, [(buffer, size)])), flags, (to, to_size)
    )


def send(process: Process, descriptor: Int, buffer: int, size: int, flags: Int) -> int:
    return sendto(process, descriptor, buffer, size, flags, 0, 0)


def sendmsg(process: Process, descriptor: Int, header: int, flags: Int) -> int:
    end = socket_at(process, descriptor)
    to, to_size, vector, count, control, control_size, _ = process.user.get(header, _HEADER)
    data = gather(process, end, read_spans(process, vector, count))
    files = _read_files(process, control, control_size)
    return _send(process, end, Message(data, files=files), flags, (to, to_size & 0xFFFF_FFFF))


def recvfrom(
    process: Process, descriptor: Int, buffer: int, size: int, flags: Int, name: int, name_size: int
) -> int:
    def describe(message: Message, _: bool) -> None:
        offer_name(process, name, name_size, message.sender or None)

    return _receive(process, socket_at(process, descriptor), [(buffer, size)], flags, describe)


def recv(process: Process, descriptor: Int, buffer: int, size: int, flags: Int) -> int:
    return recvfrom(process, descriptor, buffer, size, flags, 0, 0)


def recvmsg(process: Process, descriptor: Int, header: int, flags: Int) -> int:
    end, user, word = socket_at(process, descriptor), process.user, process.arch.word
    name, _, vector, count, control, room, _ = user.get(header, _HEADER)
    head, table = layout(_CONTROL, word).size, process.descriptors

    def describe(message: Message, is_cut: bool) -> None:
        offer_name(process, name, header + word, message.sender or None)
        closes, fitting = (
            flags & MsgFlag.MSG_CMSG_CLOEXEC,
            message.files[: max(room - head, 0) // 4],
        )
        numbers = [table.install(table.lowest_free(), file, closes) for file in fitting]
        size = head + 4 * len(numbers) if numbers else 0
        if numbers:
            user.put(control, _CONTROL + "i" * len(numbers), size, SOL_SOCKET, SCM_RIGHTS, *numbers)
        lost = MsgFlag.MSG_TRUNC * is_cut | MsgFlag.MSG_CTRUNC * (fitting != message.files)
        user.put(header + 5 * word, "Wi", min(size + -size % word, room), lost | closes)

    return _receive(process, end, read_spans(process, vector, count), flags, describe)


def _read_files(process: Process, control: int, size: int) -> tuple[OpenFile, ...]:
    word, end, files = process.arch.word, control + size, list[OpenFile]()
    head = layout(_CONTROL, word).size
    while control + head <= end:
        length, level, kind = process.user.get(control, _CONTROL)
        count = (length - head) // 4
        require(head <= length <= end - control and len(files) + count <= _MOST_FILES)
        support((level, kind) == (SOL_SOCKET, SCM_RIGHTS), "other control messages than SCM_RIGHTS")
        files += map(process.descriptors.__getitem__, process.user.get(control + head, "i" * count))
        control += length + -length % word
    return tuple(files)


def _send(process: Process, end: Socket, message: Message, flags: int, to: Span) -> int:
    support(not flags & MsgFlag.MSG_OOB, "MSG_OOB", errno.EOPNOTSUPP)
    if all(to) and end.kind == SOCK_STREAM:
        raise failure(errno.EISCONN if end.peer else errno.EOPNOTSUPP)
    target = named(process, end, *to) if all(to) and end.kind == SOCK_DGRAM else end.peer
    waits = not flags & MsgFlag.MSG_DONTWAIT and not end.flags & os.O_NONBLOCK

    def attempt(done: int) -> int:
        try:
            done += end.send(Message(message.data[done:]) if done else message, target)
            if done == len(message.data) or not waits:
                return done
        except BrokenPipeError:
            if not done and end.kind == SOCK_STREAM and not flags & MsgFlag.MSG_NOSIGNAL:
                process.signals.send(process.signal(SIGPIPE), process.thread)
            return done or -errno.EPIPE
        except BlockingIOError:
            require(waits, errno.EAGAIN)
        raise Wait(
            "room to send",
            lambda: attempt(done),
            ready=lambda: not target or target.has_room() or not end.may_send,
            restartable=not done,
            abandon=lambda: done,
        )

    return attempt(0)


def _receive(
    process: Process,
    end: Socket,
    spans: list[Span],
    flags: int,
    describe: Callable[[Message, bool], None],
) -> int:
    """`describe` hears of the message, and whether it was cut."""
    support(not flags & MsgFlag.MSG_OOB, "MSG_OOB", errno.EOPNOTSUPP)
    usable, room = usable_spans(process, spans, PROT_WRITE)
    require(room or not any(size for _, size in spans), errno.EFAULT)
    peeks, got = bool(flags & MsgFlag.MSG_PEEK), bytearray()
    waits = not flags & MsgFlag.MSG_DONTWAIT and not end.flags & os.O_NONBLOCK
    wants_all = flags & MsgFlag.MSG_WAITALL and end.kind == SOCK_STREAM and not peeks
    until = end.timeout and process.clock.now() + end.timeout

    def deliver(message: Message) -> int:
        try:
            scatter(process, usable, bytes(got[:room]))
            describe(message, len(got) > room)
        finally:
            for file in message.files:
                let_go(file)
        return len(got) if flags & MsgFlag.MSG_TRUNC else min(len(got), room)

    def attempt() -> int:
        try:
            while True:
                got.extend((message := end.receive(room - len(got), peeks)).data)
                if not wants_all or len(got) == room or message.files or not message.data:
                    return deliver(message)
        except BlockingIOError:
            if not waits or (until is not None and process.clock.now() >= until):
                return interrupted() or -errno.EAGAIN
        raise Wait(
            "something to receive",
            attempt,
            ready=lambda: end.events(POLLIN) & (POLLIN | POLLERR),
            until=until,
            restartable=not got and not until,
            abandon=interrupted,
        )

    def interrupted() -> int:
        return deliver(Message(b"")) if got else 0

    return attempt()
