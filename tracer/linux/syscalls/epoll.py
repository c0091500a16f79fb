"""epoll(7)."""

import errno
import os
from select import EPOLLET, EPOLLONESHOT, POLLERR, POLLHUP, POLLIN

from tracer.linux.fs.nodes import Node
from tracer.linux.fs.open_files import OpenFile
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, require, support
from tracer.linux.syscalls.polling import MILLISECOND, events_of, wait
from tracer.linux.syscalls.signals import SET_SIZE
from tracer.linux.userspace import failure, layout

_ADD, _DELETE, _MODIFY = 1, 2, 3
_EVENT = layout("IQ", 8)

_Key = tuple[int, OpenFile]


class _Instance(OpenFile):
    def __init__(self) -> None:
        super().__init__(Node(0o600), os.O_RDWR)
        self.interests: dict[_Key, tuple[int, int]] = {}
        """The events wanted of each descriptor, and the guest's own data."""
        self.reported: dict[_Key, object] = {}
        """For EPOLLET, the `edges` of each when it was last reported."""

    def ready(self) -> list[tuple[_Key, int]]:
        self.interests = {key: item for key, item in self.interests.items() if key[1].descriptors}
        found = (
            (key, events_of(key[1], wanted))
            for key, (wanted, _) in self.interests.items()
            if not wanted & EPOLLET or self.reported.get(key) != key[1].edges(wanted)
        )
        return [(key, events) for key, events in found if events]

    def events(self, wanted: int) -> int:
        return POLLIN * bool(self.ready())


def epoll_create1(process: Process, flags: Int) -> int:
    require(not flags & ~os.O_CLOEXEC)
    return process.descriptors.install(process.descriptors.lowest_free(), _Instance(), flags)


def epoll_create(process: Process, size: Int) -> int:
    require(size > 0)
    return epoll_create1(process, 0)


def epoll_ctl(process: Process, instance: Int, operation: Int, descriptor: Int, event: int) -> int:
    wanted, data = (0, 0) if operation == _DELETE else process.user.get(event, "IQ")
    file = process.descriptors.usable(descriptor)
    has_edges = file.edges(wanted) is not None
    require(has_edges or file.is_outside or isinstance(file, _Instance), errno.EPERM)
    watcher, key = _instance(process, instance), (descriptor, file)
    require(file is not watcher and operation in (_ADD, _DELETE, _MODIFY))
    support(not isinstance(file, _Instance), "one epoll instance in another")
    support(has_edges or not wanted & EPOLLET, "EPOLLET on a standard stream")
    is_new = operation == _ADD
    require(is_new != (key in watcher.interests), errno.EEXIST if is_new else errno.ENOENT)
    watcher.reported.pop(key, None)
    if operation == _DELETE:
        del watcher.interests[key]
    else:
        watcher.interests[key] = wanted | POLLERR | POLLHUP, data
    return 0


def epoll_pwait(
    process: Process,
    instance: Int,
    results: int,
    most: Int,
    milliseconds: Int,
    mask: int,
    mask_size: int,
) -> int:
    require(most > 0 and (not mask or mask_size == SET_SIZE))
    watcher = _instance(process, instance)

    def report() -> int:
        found, interests = watcher.ready()[:most], watcher.interests
        records = (_EVENT.pack(events, interests[key][1]) for key, events in found)
        process.memory.write(results, b"".join(records))
        for key, _ in found:
            # It goes last, so that a short list of results starves no descriptor.
            wanted, data = interests.pop(key)
            watcher.reported[key] = key[1].edges(wanted)
            interests[key] = 0 if wanted & EPOLLONESHOT else wanted, data
        return len(found)

    delay = milliseconds * MILLISECOND if milliseconds >= 0 else None
    # Unlike ppoll, it does not look at signals if it is not to wait.
    return wait(process, (watcher.ready, report), delay, mask if milliseconds else 0)


def epoll_wait(process: Process, instance: Int, results: int, most: Int, milliseconds: Int) -> int:
    return epoll_pwait(process, instance, results, most, milliseconds, 0, 0)


def _instance(process: Process, descriptor: int) -> _Instance:
    if not isinstance(file := process.descriptors[descriptor], _Instance):
        raise failure(errno.EINVAL)
    return file
