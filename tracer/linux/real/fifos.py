"""Opening one of the host's FIFOs waits for its other end: see fifo(7)."""

import errno
import os
from collections.abc import Callable
from select import POLLIN

from tracer.linux.real.host import Watch, call, open_at
from tracer.linux.real.nodes import HostNode
from tracer.linux.threads import Wait
from tracer.linux.userspace import failure


class Meeting:
    """The host's own wait would stop the guest's other processes, one of which may be that end."""

    def __init__(self, node: HostNode, access: int, watch: Watch) -> None:
        self._node, self._access, self._watch = node, access, watch
        self._descriptor: int | None = None
        self._error = 0

    def wait(self, install: Callable[[int], int]) -> Wait:
        def finish() -> int:
            if self._descriptor is None:
                raise failure(self._error)
            os.set_blocking(self._descriptor, True)
            return install(self._descriptor)

        def give_up() -> int | None:
            if self._is_over():
                # The other end came before the signal, and may have written and gone.
                wait.restartable = False
                return finish()
            if self._descriptor is not None:
                os.close(self._descriptor)
            return None

        what = f"the other end of {self._node.name}"
        wait = Wait(what, finish, ready=self._is_over, restartable=True, abandon=give_up)
        return wait

    def _is_over(self) -> bool:
        self._watch.is_retrying = True
        if self._descriptor is None:
            try:
                flags = self._access | os.O_NONBLOCK
                self._descriptor = open_at(self._node.handle, self._node.link, flags)
            except OSError as error:
                self._error = error.errno or errno.EIO
                return error.errno != errno.ENXIO
        if self._access == os.O_WRONLY or self._watch.events(self._descriptor, POLLIN):
            return True
        return _has_writer(self._descriptor)


def _has_writer(descriptor: int) -> bool:
    """tee(2) takes nothing from a pipe. It would wait only if there is a writer."""
    ends = os.pipe()
    try:
        return call("tee", descriptor, ends[1], 1, os.SPLICE_F_NONBLOCK) > 0
    except BlockingIOError:
        return True
    finally:
        for end in ends:
            os.close(end)
