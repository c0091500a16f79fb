"""The table of file descriptors."""

import errno
import os

from tracer.linux.fs.open_files import OpenFile
from tracer.linux.userspace import Unsupported, failure

MOST_DESCRIPTORS = 1024


class Descriptors:
    """It is also the owner of its process's locks on ranges."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.files: dict[int, OpenFile] = {}
        self.close_on_exec: set[int] = set()
        self.limit = MOST_DESCRIPTORS
        self.ceiling: int | None = MOST_DESCRIPTORS
        """The highest limit, if that is tracer's choice."""

    def __getitem__(self, descriptor: int) -> OpenFile:
        try:
            return self.files[descriptor]
        except KeyError:
            raise failure(errno.EBADF) from None

    def inherit(self, parent: "Descriptors") -> None:
        for descriptor, file in parent.files.items():
            self.install(descriptor, file, descriptor in parent.close_on_exec)
        self.limit, self.ceiling = parent.limit, parent.ceiling

    def usable(self, descriptor: int) -> OpenFile:
        """For the calls that a descriptor from O_PATH does not serve."""
        if (file := self[descriptor]).flags & os.O_PATH:
            raise failure(errno.EBADF)
        return file

    def lowest_free(self, start: int = 0) -> int:
        for descriptor in range(start, self.limit):
            if descriptor not in self.files:
                return descriptor
        if self.limit == self.ceiling:
            raise Unsupported(f"more than {MOST_DESCRIPTORS:,} descriptors", errno.EMFILE)
        raise failure(errno.EMFILE)

    def install(self, descriptor: int, file: OpenFile, close_on_exec: object = False) -> int:
        """Make a descriptor refer to `file`, in place of anything that it referred to."""
        file.descriptors += 1
        if descriptor in self.files:
            self.close(descriptor)
        self.files[descriptor] = file
        if close_on_exec:
            self.close_on_exec.add(descriptor)
        return descriptor

    def close(self, descriptor: int) -> None:
        file = self[descriptor]
        del self.files[descriptor]
        self.close_on_exec.discard(descriptor)
        if not file.flags & os.O_PATH:
            # Closing any descriptor of a file drops the process's own locks on it.
            _unlock(file, self)
        let_go(file)

    def close_all(self) -> None:
        for descriptor in list(self.files):
            self.close(descriptor)


def let_go(file: OpenFile) -> None:
    """A descriptor is closed, or a message that carried the file has been read."""
    file.descriptors -= 1
    if not file.descriptors:
        _unlock(file, file)
        file.close()


def _unlock(file: OpenFile, owner: object) -> None:
    if file.node.locks:
        from tracer.linux.fs.locks import release

        release(file.node, owner)
