"""Calls that wait for any of several descriptors."""

import errno
from collections.abc import Callable
from functools import partial
from select import POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI, POLLRDNORM, POLLWRNORM

from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import MICROSECOND, Int, offer_times, read_time, require
from tracer.linux.syscalls.signals import mask_while_waiting
from tracer.linux.threads import Wait

_MILLISECOND = 1000 * MICROSECOND
_SELECT_EVENTS = (POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI)

_Search = tuple[Callable[[], object], Callable[[], int]]
"""One function says whether anything is ready. The other writes out what, and counts it."""


def poll(process: Process, entries: int, count: int, milliseconds: Int) -> int:
    delay = milliseconds * _MILLISECOND if milliseconds >= 0 else None
    return _wait(process, _polling(process, entries, count), delay, 0)


def ppoll(
    process: Process, entries: int, count: int, timeout: int, mask: int, *, wide: bool = False
) -> int:
    delay = read_time(process, timeout, wide) if timeout else None
    return _wait(process, _polling(process, entries, count), delay, mask)


def select(process: Process, count: Int, reads: int, writes: int, others: int, timeout: int) -> int:
    search = _selecting(process, count, (reads, writes, others))
    return _select(process, search, timeout, 0, wide=False, unit=MICROSECOND)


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
    mask = mask_and_size and process.memory.read_word(mask_and_size)
    search = _selecting(process, count, (reads, writes, others))
    return _select(process, search, timeout, mask, wide=wide, unit=1)


_newselect = select
ppoll_time64 = partial(ppoll, wide=True)
pselect6_time64 = partial(pselect6, wide=True)


def _events(process: Process, descriptor: int, wanted: int) -> int:
    if descriptor not in process.descriptors.files:
        return POLLNVAL if descriptor >= 0 else 0
    events = process.descriptors[descriptor].events(wanted | POLLIN * bool(wanted & POLLRDNORM))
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


def _select(
    process: Process, search: _Search, timeout: int, mask: int, wide: bool, unit: int
) -> int:
    """Linux leaves the time that remains in `timeout`."""
    (ready, report), now = search, process.clock.now
    delay = read_time(process, timeout, wide, unit) if timeout else None
    until = now() + (delay or 0)

    def report_with_time() -> int:
        offer_times(process, timeout, max(until - now(), 0), wide=wide, unit=unit)
        return report()

    return _wait(process, (ready, report_with_time), delay, mask)


def _wait(process: Process, search: _Search, delay: int | None, mask: int) -> int:
    ready, report = search
    until = None if delay is None else process.clock.now() + delay

    def attempt() -> int:
        if ready() or (until is not None and process.clock.now() >= until):
            return report()
        raise Wait("a descriptor to be ready", attempt, ready=ready, until=until)

    if mask and not ready() and delay != 0:
        mask_while_waiting(process, mask)
    return attempt()
