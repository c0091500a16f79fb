"""What tracer's process was started with, which it keeps for the guest."""

import binascii
import os
import resource
import signal
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, takewhile
from typing import NamedTuple

_RESOURCES = 16
_IGNORED_BY_PYTHON = {signal.SIGPIPE, signal.SIGXFSZ}


class Inheritance(NamedTuple):
    environment: tuple[str, ...]
    descriptors: dict[int, int]
    """By the number that the guest knows, the one that tracer has moved it to."""
    ignored: int
    blocked: int
    """Sets of signals, in which bit 0 is signal 1."""
    limits: dict[int, tuple[int, int]]

    def variable(self, name: str) -> str | None:
        entries = (entry.partition("=") for entry in self.environment)
        return next((value for key, _, value in entries if key == name), None)


def take() -> Inheritance:
    """From here on every signal waits for the guest, and only stderr is still tracer's too."""
    blocked = _bits(signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()))
    others = signal.valid_signals() - _IGNORED_BY_PYTHON
    ignored = _bits(number for number in others if signal.getsignal(number) == signal.SIG_IGN)
    # The `tracer` script passes on what the shell and Python change as they start.
    if given := os.environ.get("TRACER_GIVEN_SIGNALS"):
        blocked, ignored = (int(word, 16) for word in given.split())
        parts = takewhile(bool, (os.environ.get(f"TRACER_GIVEN_{n}", "") for n in count()))
        environment = binascii.a2b_base64("".join(parts))
    else:
        with open("/proc/self/environ", "rb") as file:
            environment = file.read()
    limits = {which: resource.getrlimit(which) for which in range(_RESOURCES)}
    if kibibytes := os.environ.get("TRACER_GIVEN_STACK"):
        limits[resource.RLIMIT_STACK] = int(kibibytes) << 10, limits[resource.RLIMIT_STACK][1]
    # tracer holds the files of all the guest's processes, and more than one descriptor for each.
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[resource.RLIMIT_NOFILE][1],) * 2)
    return Inheritance(
        tuple(map(os.fsdecode, environment.split(b"\0")[:-1])),
        _moved_descriptors(),
        ignored,
        blocked,
        {which: (soft % (1 << 64), hard % (1 << 64)) for which, (soft, hard) in limits.items()},
    )


def _bits(signals: Iterable[int]) -> int:
    return sum(1 << number - 1 for number in signals)


def _moved_descriptors() -> dict[int, int]:
    """When the guest closes one, whoever holds its other end must see that."""
    inherited = []
    for number in sorted(map(int, os.listdir("/proc/self/fd"))):
        # Those that Python opened are not inheritable, and that of the listing is closed by now.
        with suppress(OSError):
            inherited += [number] * os.get_inheritable(number)
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    moved = {number: os.dup(number) for number in inherited}
    for number in inherited:
        if number < 2:
            os.dup2(null, number)
        elif number > 2:
            os.close(number)
    os.close(null)
    return moved
