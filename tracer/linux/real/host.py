"""The host's system calls, and waiting for what happens on the host."""

import ctypes
import errno
import os
import select
import struct
import time
from collections.abc import Iterator
from functools import cache

from tracer.arch import X86_64
from tracer.linux.clock import SECOND
from tracer.linux.syscalls import numbers
from tracer.linux.userspace import Unsupported, failure

_MILLISECOND = SECOND // 1000
_RETRY, _LONGEST_WAIT = 5 * _MILLISECOND, 3600 * SECOND
_SIGNAL = struct.Struct("<I4xiII28xQ72x")
"""From `struct signalfd_siginfo`: the number, the code, the sender's pid and uid, and the value."""

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long


def call(name: str, *arguments: int | str | bytes | bytearray) -> int:
    """A system call for which Python has no function, or one that lacks some of its flags."""
    result: int = _libc.syscall(*map(_word, (_numbers()[name], *arguments)))
    if result < 0:
        raise failure(ctypes.get_errno())
    return result


def open_at(directory: int, path: str, flags: int, mode: int = 0) -> int:
    try:
        return os.open(path, flags, mode, dir_fd=directory)
    except OSError as error:
        if error.errno == errno.EMFILE:
            what = "so many open files in all the test's processes"
            raise Unsupported(what, errno.EMFILE, "raise the hard limit of `ulimit -n`") from None
        raise


def link_to(descriptor: int) -> str:
    """A path that leads to the same file, even if that has moved or lost its name."""
    return f"/proc/self/fd/{descriptor}"


class Watch:
    """No call of the guest's may block tracer, since its other threads must go on.

    All signals are blocked, and are read from here.
    """

    def __init__(self) -> None:
        self.awaited: dict[int, int] = {}
        """The events that the guest has looked for in vain, by the host's descriptor."""
        self.is_retrying = False
        """Whether it waits for something that no descriptor tells of."""
        self._signals = call("signalfd4", -1, b"\xff" * 8, 8, os.O_NONBLOCK | os.O_CLOEXEC)

    def clear(self) -> None:
        self.awaited, self.is_retrying = {}, False

    def events(self, descriptor: int, wanted: int) -> int:
        poll = select.poll()
        poll.register(descriptor, wanted)
        events = dict(poll.poll(0)).get(descriptor, 0)
        if not events & wanted:
            self.awaited[descriptor] = self.awaited.get(descriptor, 0) | wanted
        return events

    def signals(self) -> Iterator[tuple[int, ...]]:
        try:
            return _SIGNAL.iter_unpack(os.read(self._signals, 64 * _SIGNAL.size))
        except BlockingIOError:
            return iter(())

    def wait(self, delay: int | None) -> None:
        """Until something may have happened, or for up to so many nanoseconds."""
        longest = _RETRY if self.is_retrying else _LONGEST_WAIT
        delay = longest if delay is None else min(delay, longest)
        if delay < _MILLISECOND:
            time.sleep(max(delay, 0) / SECOND)
            return
        poll = select.poll()
        for descriptor, wanted in (self.awaited | {self._signals: select.POLLIN}).items():
            poll.register(descriptor, wanted)
        poll.poll(delay // _MILLISECOND)


@cache
def _numbers() -> dict[str, int]:
    return {name: number for number, name in numbers.names(X86_64).items()}


def _word(argument: int | str | bytes | bytearray) -> object:
    if isinstance(argument, int):
        return ctypes.c_long(argument)
    if isinstance(argument, bytearray):
        return (ctypes.c_char * len(argument)).from_buffer(argument)
    return os.fsencode(argument)
