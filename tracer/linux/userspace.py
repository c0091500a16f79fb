"""Copies structures and strings between the kernel and the guest."""

import errno
import os
from functools import cache
from mmap import PROT_READ
from struct import Struct

from tracer.machine.memory import BadAddress, Memory

PATH_MAX = 4096


def failure(number: int) -> OSError:
    """What a system call raises to return `-number`."""
    return OSError(number, os.strerror(number))


class Unsupported(OSError):
    """A failure that is tracer's, where Linux might have succeeded. The user is told of it."""

    def __init__(
        self, what: str, number: int = errno.EINVAL, fix: str = "", call: str = ""
    ) -> None:
        """`what` completes "tracer does not support"; `fix` is a `Notice`'s.

        `call` names the system call, where the program knows it by another name than the kernel.
        """
        super().__init__(number, os.strerror(number))
        self.what, self.number, self.fix, self.call = what, number, fix, call


@cache
def layout(fields: str, word: int) -> Struct:
    """A `struct` format with two more codes: `W` is a pointer or size, and `w` a long."""
    code = "Q" if word == 8 else "I"
    return Struct("<" + fields.replace("W", code).replace("w", code.lower()))


class Userspace:
    """Every method raises BadAddress where Linux would return EFAULT."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._word = memory.arch.word

    def get(self, address: int, fields: str) -> tuple[int, ...]:
        shape = layout(fields, self._word)
        return shape.unpack(self._memory.read(address, shape.size))

    def put(self, address: int, fields: str, *values: int | bytes) -> None:
        self._memory.write(address, layout(fields, self._word).pack(*values))

    def offer(self, address: int, fields: str, *values: int | bytes) -> None:
        """As `put`, for a result that the guest declines with a null pointer."""
        if address:
            self.put(address, fields, *values)

    def path(self, address: int) -> str:
        readable = self._memory.extent(address, PATH_MAX, PROT_READ)
        text, ended, _ = self._memory.peek(address, readable).partition(b"\0")
        if not ended:
            raise BadAddress(address) if readable < PATH_MAX else failure(errno.ENAMETOOLONG)
        return os.fsdecode(text)
