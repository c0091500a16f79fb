"""Calls that read the clock, sleep and set timers."""

import errno
from collections.abc import Callable
from functools import partial
from itertools import count
from signal import SIGALRM, SIGPROF, SIGVTALRM
from typing import NoReturn

from tracer.linux.clock import SECOND, Timer
from tracer.linux.process import Process
from tracer.linux.signals import LAST_SIGNAL, SI_KERNEL, SI_TIMER, Pending
from tracer.linux.syscalls.arguments import (
    MICROSECOND,
    Int,
    offer_times,
    read_time,
    require,
    support,
)
from tracer.linux.threads import Wait
from tracer.linux.userspace import layout

_WALL_CLOCKS, _STEADY_CLOCKS = (0, 5, 8, 11), (1, 4, 6, 7, 9)
_MONOTONIC, _PROCESS_CLOCK, _THREAD_CLOCK = 1, 2, 3
_CLOCKS_WITHOUT_TIMERS = (4, 5, 6)
_OF_A_THREAD = 4
"""A bit of the negative ids, which also hold a pid or tid: see clock_getcpuclockid(3)."""
_ABSOLUTE = 1
_TICK = SECOND // 100
_INTERVAL_SIGNALS = (SIGALRM, SIGVTALRM, SIGPROF)
_SIGEV_SIGNAL, _SIGEV_NONE, _SIGEV_THREAD_ID = 0, 1, 4
_MOST_TIMERS = 256


def time(process: Process, result: int) -> int:
    seconds = _reading(process, 0) // SECOND
    process.user.offer(result, "W", seconds & process.arch.mask)
    return seconds


def gettimeofday(process: Process, result: int, zone: int) -> int:
    offer_times(process, result, _reading(process, 0), wide=False, unit=MICROSECOND)
    process.user.offer(zone, "ii", 0, 0)
    return 0


def clock_gettime(process: Process, clock: Int, result: int, *, wide: bool = False) -> int:
    now = _reading(process, clock)
    require(result, errno.EFAULT)
    offer_times(process, result, now, wide=wide)
    return 0


def clock_getres(process: Process, clock: Int, result: int, *, wide: bool = False) -> int:
    _source(process, clock)
    offer_times(process, result, 1, wide=wide)
    return 0


def clock_nanosleep(
    process: Process, clock: Int, flags: Int, request: int, remaining: int, *, wide: bool = False
) -> NoReturn:
    read, origin = _source(process, clock)
    require(clock not in (_THREAD_CLOCK, *_CLOCKS_WITHOUT_TIMERS), errno.EOPNOTSUPP)
    require(not (clock < 0 and clock & _OF_A_THREAD and ~(clock >> 3) in (0, process.thread.tid)))
    until = read_time(process, request, wide) + (-origin if flags & _ABSOLUTE else read())

    def tell_remaining() -> None:
        left = max(until - read(), 0)
        offer_times(process, 0 if flags & _ABSOLUTE else remaining, left, wide=wide)

    if read == process.clock.now:
        raise Wait("time to pass", int, until=until, abandon=tell_remaining)
    raise Wait("processor time to pass", int, ready=lambda: read() >= until, abandon=tell_remaining)


def nanosleep(process: Process, request: int, remaining: int) -> NoReturn:
    clock_nanosleep(process, _MONOTONIC, 0, request, remaining)


def times(process: Process, result: int) -> int:
    own, children = (
        t // _TICK & process.arch.mask for t in (process.busy(), process.children_busy)
    )
    process.user.offer(result, "4W", own, 0, children, 0)
    return _reading(process, _MONOTONIC) // _TICK


def getrusage(process: Process, who: Int, result: int) -> int:
    require(who in (-1, 0, 1))
    used = _reading(process, _PROCESS_CLOCK + who) if who >= 0 else process.children_busy
    process.user.put(result, "18w", used // SECOND, used % SECOND // MICROSECOND, *[0] * 16)
    return 0


def alarm(process: Process, seconds: Int) -> int:
    timer = _interval_timer(process, 0)
    left = timer.left()
    _arm(process, timer, (seconds & 0xFFFF_FFFF) * SECOND, 0)
    return left and max((left + SECOND // 2) // SECOND, 1)


def getitimer(process: Process, which: Int, result: int) -> int:
    timer = _interval_timer(process, which)
    offer_times(process, result, timer.interval, timer.left(), wide=False, unit=MICROSECOND)
    return 0


def setitimer(process: Process, which: Int, new: int, old: int) -> int:
    addresses = (new, new + 2 * process.arch.word)
    interval, delay = (new and read_time(process, at, False, MICROSECOND) for at in addresses)
    getitimer(process, which, old)
    _arm(process, _interval_timer(process, which), delay, interval)
    return 0


def timer_create(process: Process, clock: Int, event: int, result: int) -> int:
    identity = next(number for number in count() if number not in process.timers)
    support(identity < _MOST_TIMERS, f"more than {_MOST_TIMERS} timers", errno.EAGAIN)
    default = identity, SIGALRM, _SIGEV_SIGNAL, 0
    value, number, notice, tid = process.user.get(event, "Wiii") if event else default
    threads = process.threads
    require(notice == _SIGEV_NONE or 1 <= number <= LAST_SIGNAL)
    require(
        notice in (_SIGEV_SIGNAL, _SIGEV_NONE) or (notice == _SIGEV_THREAD_ID and tid in threads)
    )
    thread = threads[tid] if notice == _SIGEV_THREAD_ID else None
    details = layout("iiW", process.arch.word)

    def ring(expiries: int) -> None:
        """While its signal is pending, a timer only counts."""
        queue = thread.pending if thread else process.signals.shared
        is_pending = any(map(_is_from(identity), queue))
        timer.overruns = min(expiries + (timer.overruns if is_pending else -1), 0x7FFF_FFFF)
        process.signals.discard(_is_from(identity))
        if notice != _SIGEV_NONE:
            info = details.pack(identity, timer.overruns, value)
            process.signals.send(Pending(number, SI_TIMER, info), thread)

    read, origin = _source(process, clock)
    require(clock not in _CLOCKS_WITHOUT_TIMERS, errno.EOPNOTSUPP)
    process.user.put(result, "i", identity)
    process.timers[identity] = timer = Timer(read, ring, origin)
    return 0


def timer_gettime(process: Process, identity: Int, result: int, *, wide: bool = False) -> int:
    timer = _posix_timer(process, identity)
    offer_times(process, result, timer.interval, timer.left(), wide=wide)
    return 0


def timer_settime(
    process: Process, identity: Int, flags: Int, new: int, old: int, *, wide: bool = False
) -> int:
    timer, size = _posix_timer(process, identity), 16 if wide else 2 * process.arch.word
    interval, delay = read_time(process, new, wide), read_time(process, new + size, wide)
    if delay and flags & _ABSOLUTE:
        delay = max(delay - timer.origin - timer.read(), 1)
    timer_gettime(process, identity, old, wide=wide)
    _arm(process, timer, delay, interval)
    return 0


def timer_getoverrun(process: Process, identity: Int) -> int:
    return _posix_timer(process, identity).overruns


def timer_delete(process: Process, identity: Int) -> int:
    _posix_timer(process, identity)
    del process.timers[identity]
    return 0


clock_gettime64 = partial(clock_gettime, wide=True)
clock_getres_time64 = partial(clock_getres, wide=True)
clock_nanosleep_time64 = partial(clock_nanosleep, wide=True)
timer_gettime64 = partial(timer_gettime, wide=True)
timer_settime64 = partial(timer_settime, wide=True)


def _source(process: Process, clock: int) -> tuple[Callable[[], int], int]:
    """What a clock counts, and from what."""
    threads, owner = process.threads, ~(clock >> 3) if clock < 0 else 0
    if clock == _THREAD_CLOCK or (clock < 0 and clock & _OF_A_THREAD):
        require(not owner or owner in threads)
        return partial(process.scheduler.busy, threads.get(owner, process.thread)), 0
    if clock == _PROCESS_CLOCK or clock < 0:
        require(not owner or owner in process.kernel.living)
        return process.kernel.living.get(owner, process).busy, 0
    require(clock in _WALL_CLOCKS + _STEADY_CLOCKS)
    return process.clock.now, process.clock.epoch if clock in _WALL_CLOCKS else 0


def _reading(process: Process, clock: int) -> int:
    read, origin = _source(process, clock)
    process.clock.charge_reading()
    for timer in process.timers.values():
        process.heed(timer)
    return read() + origin


def _interval_timer(process: Process, which: int) -> Timer:
    """The three of setitimer(2) are kept under negative ids."""
    require(0 <= which < len(_INTERVAL_SIGNALS))

    def ring(expiries: int) -> None:
        process.signals.send(Pending(_INTERVAL_SIGNALS[which], SI_KERNEL, b""))

    read = process.busy if which else process.clock.now
    return process.timers.setdefault(~which, Timer(read, ring))


def _posix_timer(process: Process, identity: int) -> Timer:
    require(identity >= 0 and identity in process.timers)
    return process.timers[identity]


def _is_from(identity: int) -> Callable[[Pending], bool]:
    prefix = identity.to_bytes(4, "little")
    return lambda pending: pending.code == SI_TIMER and pending.details.startswith(prefix)


def _arm(process: Process, timer: Timer, delay: int, interval: int) -> None:
    timer.set(delay, interval)
    process.heed(timer)
