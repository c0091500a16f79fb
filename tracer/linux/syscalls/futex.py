"""futex(2): what locks, condition variables and joins wait with."""

import errno
import operator
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from tracer.linux.futexes import ANY_BITS
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, read_time, require, support
from tracer.linux.threads import Thread, Wait
from tracer.linux.userspace import failure
from tracer.machine.memory import BadAddress

_WAIT, _WAKE, _REQUEUE, _CMP_REQUEUE, _WAKE_OP = 0, 1, 3, 4, 5
_LOCK_PI, _UNLOCK_PI, _TRYLOCK_PI, _WAIT_BITSET, _WAKE_BITSET = 6, 7, 8, 9, 10
_WAIT_REQUEUE_PI, _CMP_REQUEUE_PI, _LOCK_PI2 = 11, 12, 13
_PRIVATE, _CLOCK_REALTIME = 128, 256
_WAITERS, _OWNER_DIED, _OWNER = 1 << 31, 1 << 30, (1 << 30) - 1
_ROBUST_LIST_LIMIT = 2048
_UPDATES = (lambda _, new: new, operator.add, operator.or_, lambda a, b: a & ~b, operator.xor)
_TESTS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def futex(
    process: Process,
    address: int,
    operation: Int,
    value: Int,
    timeout: int,
    second: int,
    extra: Int,
    *,
    wide: bool = False,
) -> int:
    command, futexes = operation & ~(_PRIVATE | _CLOCK_REALTIME), process.futexes
    require(not address % 4)
    support(command not in (_WAIT_REQUEUE_PI, _CMP_REQUEUE_PI), "FUTEX_*_REQUEUE_PI", errno.ENOSYS)
    require(not operation & _CLOCK_REALTIME or command in (_WAIT_BITSET, _LOCK_PI2), errno.ENOSYS)
    until = None
    if timeout and command in (_WAIT, _WAIT_BITSET, _LOCK_PI, _LOCK_PI2):
        until = read_time(process, timeout, wide)
        if command == _WAIT:
            until += process.clock.now()
        elif operation & _CLOCK_REALTIME or command == _LOCK_PI:
            until -= process.clock.epoch
    bits = extra & ANY_BITS if command in (_WAIT_BITSET, _WAKE_BITSET) else ANY_BITS
    require(bits)
    if command in (_WAIT, _WAIT_BITSET):
        require(process.user.get(address, "i") == (value,), errno.EAGAIN)
        raise _waiting(process, address, bits, until)
    if command in (_WAKE, _WAKE_BITSET):
        require(futexes.inheriting.isdisjoint(futexes.waiters(address)))
        return futexes.wake(address, max(value, 1), bits)
    # These two take a count in place of the timeout.
    count = (timeout & ANY_BITS ^ 1 << 31) - (1 << 31)
    if command in (_REQUEUE, _CMP_REQUEUE):
        require(value >= 0 and count >= 0 and not second % 4)
        require(command == _REQUEUE or process.user.get(address, "i") == (extra,), errno.EAGAIN)
        woken, moved = futexes.wake(address, value), futexes.waiters(address)[:count]
        for thread in moved:
            futexes.enqueue(thread, second, futexes.dequeue(thread) or ANY_BITS)
        return woken + len(moved)
    if command == _WAKE_OP:
        also = _update_and_test(process, second, extra)
        return futexes.wake(address, max(value, 1)) + futexes.wake(second, max(count, 1) * also)
    if command in (_LOCK_PI, _LOCK_PI2, _TRYLOCK_PI):
        return _lock(process, address, until, waits=command != _TRYLOCK_PI)
    require(command == _UNLOCK_PI, errno.ENOSYS)
    require(process.user.get(address, "I")[0] & _OWNER == process.thread.tid, errno.EPERM)
    return _hand_over(process, address, 0)


futex_time64 = partial(futex, wide=True)


def release_held_locks(process: Process) -> None:
    """Pass on the locks of a thread that is exiting: see get_robust_list(2)."""
    futexes, tid = process.futexes, process.thread.tid
    with suppress(BadAddress):
        for address, is_pending in _robust_locks(process):
            (word,) = process.user.get(address, "I")
            if word & _OWNER == tid:
                process.user.put(address, "I", word & _WAITERS | _OWNER_DIED)
            if word & _OWNER != tid and not (is_pending and not word & _OWNER):
                continue
            if futexes.inheriting.isdisjoint(futexes.waiters(address)):
                futexes.wake(address, 1)
    # Priority-inheritance locks go to their waiters whether or not they are robust.
    for address in sorted({futexes.lock_awaited_by(waiter) or 0 for waiter in futexes.inheriting}):
        with suppress(BadAddress):
            if process.user.get(address, "I")[0] & _OWNER in (0, tid):
                _hand_over(process, address, _OWNER_DIED)


def _robust_locks(process: Process) -> Iterator[tuple[int, bool]]:
    """Each lock's word, and whether the thread was in the middle of taking or releasing it."""
    head, mask = process.thread.robust_list, process.arch.mask
    entry, offset, pending = process.user.get(head, "WwW")
    for _ in range(_ROBUST_LIST_LIMIT):
        # The low bit marks a priority-inheritance lock.
        if (link := entry & ~1) == head:
            break
        entry = process.memory.read_word(link)
        if link != pending & ~1:
            yield link + offset & mask, False
    if pending:
        yield (pending & ~1) + offset & mask, True


def _waiting(process: Process, address: int, bits: int, until: int | None) -> Wait:
    thread, futexes = process.thread, process.futexes
    futexes.enqueue(thread, address, bits)

    def finish() -> int:
        return -errno.ETIMEDOUT if futexes.dequeue(thread) else 0

    def abandon() -> None:
        futexes.dequeue(thread)

    what = f"the lock, condition or thread at {address:#x}"
    return Wait(what, finish, until=until, restartable=until is None, abandon=abandon)


def _lock(process: Process, address: int, until: int | None, waits: bool) -> int:
    (word,) = process.user.get(address, "I")
    require(word & _OWNER != process.thread.tid, errno.EDEADLK)
    if not word & _OWNER:
        process.user.put(address, "I", word | process.thread.tid)
        return 0
    process.user.put(address, "I", word | _WAITERS)
    require(word & _OWNER in process.scheduler.threads, errno.ESRCH)
    require(waits, errno.EAGAIN)
    require(process.thread not in _owners(process, address), errno.EDEADLK)
    wait = _waiting(process, address, ANY_BITS, until)
    wait.always_restarts = True
    process.futexes.inheriting.add(process.thread)
    raise wait


def _owners(process: Process, address: int | None) -> list[Thread]:
    """A lock's owner, the owner of the lock that this one waits for, and so on."""
    owners: list[Thread] = []
    while address:
        owner = process.scheduler.threads.get(process.user.get(address, "I")[0] & _OWNER)
        if owner is None or owner in owners:
            break
        owners.append(owner)
        address = process.futexes.lock_awaited_by(owner)
    return owners


def _hand_over(process: Process, address: int, marks: int) -> int:
    waiters = process.futexes.waiters(address)
    process.user.put(address, "I", marks | (waiters[0].tid | _WAITERS if waiters else 0))
    process.futexes.wake(address, 1)
    return 0


def _update_and_test(process: Process, address: int, encoded: int) -> bool:
    update, test = encoded >> 28 & 7, encoded >> 24 & 15
    operand, bound = ((encoded >> shift & 0xFFF ^ 0x800) - 0x800 for shift in (12, 0))
    if update >= len(_UPDATES) or test >= len(_TESTS):
        raise failure(errno.ENOSYS)
    (old,) = process.user.get(address, "i")
    new = _UPDATES[update](old, 1 << (operand & 31) if encoded < 0 else operand)
    process.user.put(address, "I", new & ANY_BITS)
    return bool(_TESTS[test](old, bound))
