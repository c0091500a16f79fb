"""Calls that wait for any of several descriptors."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from select import POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI, POLLRDNORM, POLLWRNORM

from tracer.linux.clock import SECOND
from tracer.linux.fs.open_files import OpenFile
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import MICROSECOND, Int, offer_times, read_time, require
from tracer.linux.syscalls.signals import SET_SIZE, mask_while_waiting
from tracer.linux.threads import Wait
from tracer.machine.memory import BadAddress

MILLISECOND = 1000 * MICROSECOND
_SELECT_EVENTS = (POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI)

_Search = tuple[Callable[[], object], Callable[[], int]]
"""One function says whether anything is ready. The other writes out what, and counts it."""


def poll(process: Process, entries: int, count: int, milliseconds: Int) -> int:
    delay = milliseconds * MILLISECOND if milliseconds >= 0 else None
    return wait(process, _polling(process, entries, count), delay)


def ppoll(
    process: Process,
    entries: int,
    count: int,
    timeout: int,
    mask: int,
    mask_size: int,
    *,
    wide: bool = False,
) -> int:
    delay = read_time(process, timeout, wide) if timeout else None
    require(not mask or mask_size == SET_SIZE)
    tell = partial(offer_times, process, timeout, wide=wide)
    return wait(process, _polling(process, entries, count), delay, mask, tell)


def select(process: Process, count: Int, reads: int, writes: int, others: int, timeout: int) -> int:
    delay = None
    if timeout:
        # Unlike every other call, it takes a million microseconds or more.
        seconds, microseconds = process.user.get(timeout, "ww")
        delay = seconds * SECOND + microseconds * MICROSECOND
        require(delay >= 0 and (microseconds >= 0 or not delay % SECOND))
    tell = partial(offer_times, process, timeout, wide=False, unit=MICROSECOND)
    return wait(process, _selecting(process, count, (reads, writes, others)), delay, 0, tell)


def pselect6(
    process: Process,
    count: Int,
    reads: int,
    writes: int,
    others: int,
    timeout: int,
    mask_and_size: int,
    *,
    wide: bool = False,
) -> int:
    mask, mask_size = process.user.get(mask_and_size, "WW") if mask_and_size else (0, 0)
    delay = read_time(process, timeout, wide) if timeout else None
    require(not mask or mask_size == SET_SIZE)
    tell = partial(offer_times, process, timeout, wide=wide)
    return wait(process, _selecting(process, count, (reads, writes, others)), delay, mask, tell)


_newselect = select
ppoll_time64 = partial(ppoll, wide=True)
pselect6_time64 = partial(pselect6, wide=True)


def _events(process: Process, descriptor: int, wanted: int) -> int:
    file = process.descriptors.files.get(descriptor)
    if file is None or file.flags & os.O_PATH:
        return POLLNVAL if descriptor >= 0 else 0
    return events_of(file, wanted)


def events_of(file: OpenFile, wanted: int) -> int:
    events = file.events(wanted | POLLIN * bool(wanted & POLLRDNORM))
    events |= POLLRDNORM * bool(events & POLLIN) | POLLWRNORM * bool(events & POLLOUT)
    return events & wanted


def _polling(process: Process, entries: int, count: int) -> _Search:
    require(count <= process.descriptors.limit)
    asked = [process.user.get(entries + 8 * index, "iH") for index in range(count)]

    def found() -> list[int]:
        always = POLLERR | POLLHUP | POLLNVAL
        return [_events(process, descriptor, wanted | always) for descriptor, wanted in asked]

    def report() -> int:
        for index, events in enumerate(results := found()):
            process.user.put(entries + 8 * index + 6, "H", events)
        return sum(map(bool, results))

    return lambda: any(found()), report


def _selecting(process: Process, count: int, sets: tuple[int, int, int]) -> _Search:
    require(count >= 0)
    count = min(count, process.descriptors.limit)
    size = -(-count // process.arch.bits) * process.arch.word
    masks = [int.from_bytes(process.memory.read(at, size if at else 0), "little") for at in sets]
    asked = [[number for number in range(count) if mask >> number & 1] for mask in masks]
    require(all(n in process.descriptors.files for numbers in asked for n in numbers), errno.EBADF)

    def found() -> list[int]:
        return [
            sum(1 << number for number in numbers if _events(process, number, wanted))
            for numbers, wanted in zip(asked, _SELECT_EVENTS, strict=True)
        ]

    def report() -> int:
        for address, mask in zip(sets, results := found(), strict=True):
            process.user.offer(address, f"{size}s", mask.to_bytes(size, "little"))
        return sum(mask.bit_count() for mask in results)

    return lambda: any(found()), report


def wait(
    process: Process,
    search: _Search,
    delay: int | None,
    mask: int = 0,
    tell: Callable[[int], None] | None = None,
) -> int:
    """However the call ends, `tell` gets the time that remains."""
    (ready, report), now, thread = search, process.clock.now, process.thread
    until = None if delay is None else now() + delay

    def tell_remaining() -> None:
        if tell and delay and until:
            # A timeout in read-only memory is left as it is.
            with suppress(BadAddress):
                tell(max(until - now(), 0))

    def attempt() -> int:
        if ready() or (until is not None and now() >= until):
            tell_remaining()
            return report()
        raise waiting(ready, until)

    def waiting(ready: Callable[[], object], until: int | None) -> Wait:
        what = "a descriptor to be ready"
        return Wait(what, attempt, ready=ready, until=until, abandon=tell_remaining)

    if not mask or ready():
        return attempt()
    mask_while_waiting(process, mask)
    # A signal that the new mask lets in comes before the timeout, even one of zero.
    if process.signals.is_due(thread):
        raise waiting(lambda: not process.signals.is_due(thread), None)
    raise waiting(ready, until)
