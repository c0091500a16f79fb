"""Open files that are the host's own, so their offsets and flags are shared with its processes."""

import errno
import fcntl
import os
import stat
from select import PIPE_BUF, POLLIN, POLLOUT
from termios import FIONREAD

from tracer.linux.fs.open_files import OpenDirectory, OpenFile, OpenRegular
from tracer.linux.process import Process
from tracer.linux.real.host import Watch, call
from tracer.linux.real.nodes import HostDirectory, HostFile, HostNode
from tracer.linux.real.tree import real
from tracer.linux.userspace import failure
from tracer.machine.arena import SharedPages

_MSG_DONTWAIT = 0x40
_MOST_READ = 1 << 20


class HostOpenFile(OpenFile):
    descriptor: int

    def set_flags(self, flags: int) -> None:
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, flags & ~os.O_DIRECT)
        self.flags = flags

    def seek(self, offset: int, whence: int) -> int:
        return os.lseek(self.descriptor, offset, whence)

    def close(self) -> None:
        os.close(self.descriptor)


class HostRegular(HostOpenFile, OpenRegular):
    """Only a file that the guest has mapped goes the way that keeps its mappings up to date."""

    file: HostFile

    @property
    def position(self) -> int:
        return self.seek(0, os.SEEK_CUR)

    @position.setter
    def position(self, offset: int) -> None:
        self.seek(offset, os.SEEK_SET)

    def read(self, size: int) -> bytes:
        return os.read(self.descriptor, size)

    def read_at(self, offset: int, size: int) -> bytes:
        return os.pread(self.descriptor, size, offset)

    def write(self, data: bytes) -> int:
        return super().write(data) if self.file.is_shown else os.write(self.descriptor, data)

    def write_at(self, offset: int, data: bytes) -> int:
        if self.file.is_shown:
            return super().write_at(offset, data)
        return os.pwrite(self.descriptor, data, offset)

    def set_flags(self, flags: int) -> None:
        super().set_flags(flags)
        self.offer()

    def offer(self) -> None:
        is_fit = self.reads and self.writes and not self.flags & os.O_APPEND
        (self.file.openings.add if is_fit else self.file.openings.discard)(self.descriptor)

    def host_pages(self) -> SharedPages:
        if not self.writes:
            return self.file.pages or SharedPages(self.descriptor, is_writable=False)
        self.file.pages = self.file.pages or SharedPages(self.descriptor)
        return self.file.pages

    def close(self) -> None:
        self.file.openings.discard(self.descriptor)
        super().close()


class HostStream(HostOpenFile):
    """A pipe, a terminal, another device or a socket. It is asked before any call that may wait."""

    is_outside = writes_whole = True

    def __init__(self, node: HostNode, flags: int, descriptor: int, watch: Watch) -> None:
        super().__init__(node, flags)
        self.descriptor, self._watch = descriptor, watch
        self._fills_up = stat.S_ISFIFO(node.mode) or os.isatty(descriptor)

    def events(self, wanted: int) -> int:
        return self._watch.events(self.descriptor, wanted)

    def unread(self) -> int:
        call("ioctl", self.descriptor, FIONREAD, count := bytearray(4))
        return int.from_bytes(count, "little")

    def read(self, size: int) -> bytes:
        if size and not self.flags & os.O_NONBLOCK and not self.events(POLLIN):
            raise failure(errno.EAGAIN)
        return os.read(self.descriptor, min(size, _MOST_READ) if self._fills_up else size)

    def write(self, data: bytes) -> int:
        if stat.S_ISSOCK(self.node.mode):
            return call("sendto", self.descriptor, data, len(data), _MSG_DONTWAIT, 0, 0)
        if self.flags & os.O_NONBLOCK or not self._fills_up:
            return os.write(self.descriptor, data)
        done = 0
        # A pipe that is ready has room for this much.
        while done < len(data) and self.events(POLLOUT):
            done += os.write(self.descriptor, data[done : done + PIPE_BUF])
        if data and not done:
            raise failure(errno.EAGAIN)
        return done


def adopted(process: Process, descriptor: int, flags: int) -> OpenFile:
    """The guest's open file for one of the host's descriptors, which it takes over."""
    tree = real(process.tree)
    node = tree.node_of(descriptor)
    if isinstance(node, HostDirectory) or flags & os.O_PATH:
        os.close(descriptor)
        return (
            OpenDirectory(node, flags) if isinstance(node, HostDirectory) else OpenFile(node, flags)
        )
    if not isinstance(node, HostFile):
        return HostStream(node, flags, descriptor, tree.watch)
    file = HostRegular(process.mappings, tree, node, flags)
    file.descriptor = descriptor
    file.offer()
    return file
