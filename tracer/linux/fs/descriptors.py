"""The table of file descriptors."""

import errno

from tracer.linux.fs.open_files import OpenFile
from tracer.linux.userspace import failure

MOST_DESCRIPTORS = 1024


class Descriptors:
    def __init__(self) -> None:
        self.files: dict[int, OpenFile] = {}
        self.close_on_exec: set[int] = set()
        self.limit = MOST_DESCRIPTORS

    def __getitem__(self, descriptor: int) -> OpenFile:
        try:
            return self.files[descriptor]
        except KeyError:
            raise failure(errno.EBADF) from None

    def lowest_free(self, start: int = 0) -> int:
        for descriptor in range(start, self.limit):
            if descriptor not in self.files:
                return descriptor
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
        file.descriptors -= 1
        if not file.descriptors:
            file.close()

    def close_all(self) -> None:
        for descriptor in list(self.files):
            self.close(descriptor)
