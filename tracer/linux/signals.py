"""Signals: their numbers and flags, what comes with one, and what the program wants done."""

import signal
from signal import Signals
from typing import NamedTuple

from tracer.linux.userspace import layout

LAST_SIGNAL = 64
SIG_DFL, SIG_IGN = 0, 1
SA_NOCLDSTOP, SA_NOCLDWAIT = 1, 2
SA_SIGINFO, SA_RESTORER, SA_ONSTACK = 4, 0x0400_0000, 0x0800_0000
SA_RESTART, SA_NODEFER, SA_RESETHAND = 0x1000_0000, 0x4000_0000, 0x8000_0000
SI_USER, SI_KERNEL, SI_TIMER, SI_TKILL = 0, 0x80, -2, -6
SS_ONSTACK, SS_DISABLE, SS_AUTODISARM = 1, 2, 1 << 31
SIGINFO_SIZE = 128
MOST_QUEUED = 4096

FIRST_REAL_TIME = 32
STOPPING = frozenset({signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})


def bit(number: int) -> int:
    return 1 << number - 1


UNBLOCKABLE = bit(signal.SIGKILL) | bit(signal.SIGSTOP)


def name_of(number: int) -> str:
    return Signals(number).name if number < FIRST_REAL_TIME else f"signal {number}"


class Action(NamedTuple):
    handler: int = SIG_DFL
    flags: int = 0
    restorer: int = 0
    mask: int = 0


class Pending(NamedTuple):
    number: int
    code: int = SI_USER
    details: bytes = b""
    """The union that ends `siginfo_t`."""
    cause: str = ""
    """In words, for when it is fatal."""
    address: int | None = None
    """The address whose access faulted."""
    trap: tuple[int, int] = (0, 0)
    """The processor's vector and error code."""

    def siginfo(self, word: int) -> bytes:
        head = layout("iii", word).pack(self.number, 0, self.code) + bytes(word - 4)
        return (head + self.details).ljust(SIGINFO_SIZE, b"\0")
