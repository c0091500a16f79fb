"""Advisory locks: those of flock(2), and fcntl(2)'s on ranges. The two kinds never conflict."""

import fcntl
from itertools import pairwise

from tracer.linux.fs.nodes import END, Lock, Node
from tracer.linux.userspace import layout

_REQUEST = layout("h6xqq8x", 8)
_FLOCK_OPERATIONS = {
    fcntl.F_RDLCK: fcntl.LOCK_SH,
    fcntl.F_WRLCK: fcntl.LOCK_EX,
    fcntl.F_UNLCK: fcntl.LOCK_UN,
}


def conflict(node: Node, wanted: Lock) -> Lock | None:
    """The first lock that stands in the way of a request."""
    for held in node.locks if wanted.type != fcntl.F_UNLCK else ():
        exclusive = fcntl.F_WRLCK in (held.type, wanted.type)
        if exclusive and held.owner is not wanted.owner and held.overlaps(wanted):
            return held
    return None


def conflict_on_host(node: Node, wanted: Lock) -> Lock | None:
    """Likewise, of the locks on ranges that the host's other processes hold."""
    if (holder := node.lock_holder()) is None:
        return None
    request = _REQUEST.pack(wanted.type, wanted.start, wanted.length)
    type, start, length = _REQUEST.unpack(fcntl.fcntl(holder, fcntl.F_OFD_GETLK, request))
    end = start + length if length else END
    return None if type == fcntl.F_UNLCK else Lock(type, None, start, end)


def apply(node: Node, wanted: Lock) -> None:
    """Replace what its owner holds in a range. Like locks that touch become one."""
    locks, merged = [], wanted
    for held in node.locks:
        if held.owner is not wanted.owner or held.is_flock != wanted.is_flock:
            locks.append(held)
        elif held.type == wanted.type and held.start <= wanted.end and wanted.start <= held.end:
            start, end = min(held.start, merged.start), max(held.end, merged.end)
            merged = merged._replace(start=start, end=end)
        else:
            before = held._replace(end=min(held.end, wanted.start))
            after = held._replace(start=max(held.start, wanted.end))
            locks += [part for part in (before, after) if part.start < part.end]
    locks += [merged] * (wanted.type != fcntl.F_UNLCK)
    if (holder := node.lock_holder()) is not None:
        _hold_on_host(node, holder, locks, wanted)
    node.locks = sorted(locks, key=lambda lock: lock.start)


def release(node: Node, owner: object) -> None:
    for is_flock in {lock.is_flock for lock in node.locks if lock.owner is owner}:
        apply(node, Lock(fcntl.F_UNLCK, owner, is_flock=is_flock))


def _hold_on_host(node: Node, holder: int, locks: list[Lock], changed: Lock) -> None:
    """Other processes may use a real file, so tracer holds the union of the guest's locks."""
    edges = {edge for lock in (*locks, changed) for edge in (lock.start, lock.end)}
    for start, end in pairwise(sorted(e for e in edges if changed.start <= e <= changed.end)):
        part = changed._replace(start=start, end=end)
        type = max((lock.type for lock in locks if lock.overlaps(part)), default=fcntl.F_UNLCK)
        try:
            if part.is_flock:
                fcntl.flock(holder, _FLOCK_OPERATIONS[type] | fcntl.LOCK_NB)
            else:
                fcntl.fcntl(holder, fcntl.F_OFD_SETLK, _REQUEST.pack(type, start, part.length))
        except BlockingIOError:
            raise node.contention() from None
