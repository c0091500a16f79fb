"""Unix sockets, which lead only to others of the guest: see unix(7)."""

import errno
import os
import stat
from collections import deque
from select import POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDHUP
from socket import SOCK_DGRAM, SOCK_STREAM
from typing import NamedTuple

from tracer.linux.fs.descriptors import let_go
from tracer.linux.fs.open_files import OpenFile, Special
from tracer.linux.userspace import failure

BUFFER = 212_992
"""Linux's usual `wmem_default`."""

_OVERHEAD = 768
"""About what Linux counts for each message besides its bytes."""


class Message(NamedTuple):
    data: bytes
    sender: bytes = b""
    files: tuple[OpenFile, ...] = ()


class SocketName(Special):
    """What `bind` makes."""

    def __init__(self, mode: int, socket: "Socket") -> None:
        super().__init__(stat.S_IFSOCK | mode)
        self.socket = socket


class Socket(OpenFile):
    after_patience = -errno.EAGAIN

    def __init__(self, kind: int, flags: int, pid: int) -> None:
        super().__init__(Special(stat.S_IFSOCK | 0o777), os.O_RDWR | flags & os.O_NONBLOCK)
        self.kind, self.pid = kind, pid
        self.writes_whole = kind == SOCK_STREAM
        self.address = b""
        """Its `sun_path`, once it is bound."""
        self.peer: Socket | None = None
        self.backlog: deque[Socket] | None = None
        """The connections that it has yet to accept, if it listens."""
        self.most_waiting = 0
        self.may_receive = self.may_send = self.is_open = True
        self.error = 0
        self.timeout: int | None = None
        self.options: dict[int, int] = {}
        self.arrivals = self._departures = 0
        self._inbox: deque[Message] = deque()
        self._held = 0

    def join(self, peer: "Socket") -> None:
        self.peer, peer.peer = peer, self

    def shut_down(self, receiving: bool, sending: bool) -> None:
        self._shut(receiving, sending)
        if self.peer and self.kind != SOCK_DGRAM:
            self.peer._shut(sending, receiving)

    def has_room(self) -> bool:
        return self._held < BUFFER or not self.is_open

    def send(self, message: Message, target: "Socket | None" = None) -> int:
        if (target := target or self.peer) is None:
            raise failure(errno.ENOTCONN)
        if not self.may_send or (target.is_open and not target.may_receive):
            raise failure(errno.EPIPE)
        if not target.is_open:
            raise failure(errno.ECONNREFUSED)
        if self.kind == SOCK_STREAM and not message.data:
            return 0
        if self.kind != SOCK_STREAM and len(message.data) > BUFFER:
            raise failure(errno.EMSGSIZE)
        if not target.has_room():
            raise failure(errno.EAGAIN)
        data = bytes(message.data[: BUFFER - target._held * (self.kind == SOCK_STREAM)])
        for file in message.files:
            file.descriptors += 1
        target._inbox.append(Message(data, self.address, message.files))
        target._held += len(data) + _OVERHEAD
        target.arrivals += 1
        return len(data)

    def receive(self, size: int, peeks: bool = False) -> Message:
        """A datagram comes whole. The caller must `let_go` of the files."""
        if self.kind != SOCK_DGRAM and not self.peer:
            raise failure(errno.EINVAL if self.kind == SOCK_STREAM else errno.ENOTCONN)
        if not self._inbox:
            if error := self.take_error():
                raise failure(error)
            if self.may_receive and (size or self.kind != SOCK_STREAM):
                raise failure(errno.EAGAIN)
            return Message(b"")
        parts: list[bytes] = []
        for message in self._inbox:
            parts.append(message.data[:size] if self.kind == SOCK_STREAM else message.data)
            size -= len(parts[-1])
            if self.kind != SOCK_STREAM or message.files or not size:
                break
        if peeks:
            for file in message.files:
                file.descriptors += 1
        else:
            self._consume(parts)
        return message._replace(data=b"".join(parts))

    def take_error(self) -> int:
        error, self.error = self.error, 0
        return error

    def read(self, size: int) -> bytes:
        message = self.receive(size) if size else Message(b"")
        for file in message.files:
            let_go(file)
        return message.data[:size]

    def write(self, data: bytes) -> int:
        return self.send(Message(data))

    def events(self, wanted: int) -> int:
        if self.backlog is not None:
            return POLLIN * bool(self.backlog)
        is_alone = self.kind != SOCK_DGRAM and not self.peer
        return (
            POLLIN * bool(self._inbox)
            | (POLLIN | POLLRDHUP) * (not self.may_receive)
            | POLLOUT * (not self.peer or self.peer.has_room() or not self.may_send)
            | POLLHUP * (is_alone or not (self.may_receive or self.may_send))
            | POLLERR * bool(self.error)
        )

    def edges(self, wanted: int) -> object:
        return self.arrivals, self.peer and wanted & POLLOUT and self.peer._departures

    def unread(self) -> int:
        if self.kind == SOCK_DGRAM:
            return len(self._inbox[0].data) if self._inbox else 0
        return self._held - _OVERHEAD * len(self._inbox)

    def patience(self) -> int | None:
        return self.timeout

    def close(self) -> None:
        self.is_open = False
        self.shut_down(True, True)
        if self.peer and self._inbox and self.kind != SOCK_DGRAM:
            self.peer.error = errno.ECONNRESET
        while self._inbox:
            for file in self._inbox.popleft().files:
                let_go(file)
        while self.backlog:
            self.backlog.popleft().close()

    def _shut(self, receiving: bool, sending: bool) -> None:
        self.may_receive &= not receiving
        self.may_send &= not sending
        self.arrivals += 1

    def _consume(self, parts: list[bytes]) -> None:
        for part in parts:
            message = self._inbox.popleft()
            self._held -= len(part)
            if len(part) < len(message.data):
                self._inbox.appendleft(Message(message.data[len(part) :], message.sender))
            else:
                self._held -= _OVERHEAD
                self._departures += 1
