"""The host memory behind a guest's address space."""

import ctypes
import mmap
import os
import re
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_int, c_long, c_size_t, c_void_p

from tracer.errors import TracerError

_CHUNK_BITS = 24
_CHUNK = 1 << _CHUNK_BITS
_OVERRUN = 16
"""The compiled hooks read whole words and instructions, even at the end of a mapping."""
_SPARE = 256 << 20
"""The addresses that a guest must leave for tracer to finish its trace in."""
_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000  # MAP_NORESERVE
_MAP_FIXED = 0x10
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE

# No layout of Linux's maps anything here, and nor do AddressSanitizer and Arrow's allocator.
_free_places = deque(range(0x3000 << 32, 0x4000 << 32, 17 << 30))

_libc = ctypes.CDLL(None)
_libc.mmap.argtypes, _libc.mmap.restype = (c_void_p, c_size_t, c_int, c_int, c_int, c_long), c_long
_libc.munmap.argtypes = c_void_p, c_size_t
_libc.madvise.argtypes = c_void_p, c_size_t, c_int


def _out_of_addresses() -> TracerError:
    return TracerError(
        "tracer has run out of address space", "Raise the limit on virtual memory (ulimit -v)."
    )


def require_addresses(size: int) -> None:
    """Refuse to go on unless that many more can be mapped."""
    try:
        mmap.mmap(-1, size + _SPARE, mmap.MAP_PRIVATE, 0).close()
    except OSError as error:
        raise _out_of_addresses() from error


class SharedPages:
    """Host memory that several ranges of arenas may show at once."""

    def __init__(self, file: int | None = None, is_writable: bool = True) -> None:
        """`file` is the descriptor of one of the host's files, to show in place of new pages."""
        self.access = _READ_WRITE if is_writable else mmap.PROT_READ
        with _sharing():
            self.descriptor = os.memfd_create("shared") if file is None else os.dup(file)
        weakref.finalize(self, os.close, self.descriptor)

    def reserve(self, size: int) -> None:
        if size > os.fstat(self.descriptor).st_size:
            with _sharing():
                os.ftruncate(self.descriptor, size)

    def write(self, offset: int, data: memoryview) -> None:
        while data:
            with _sharing():
                count = os.pwrite(self.descriptor, data, offset)
            offset, data = offset + count, data[count:]


@contextmanager
def _sharing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TracerError(
            f"cannot share memory between the program's processes: {error.strerror}",
            "Raise the limits on open files and on file size (ulimit -n and -f).",
        ) from error


class Arena:
    """Up to 16 GiB of host addresses, of which only the parts in use are mapped.

    Reserving them all would count against `ulimit -v`, however little a program used.
    """

    def __init__(self, size: int) -> None:
        if not _free_places:
            raise TracerError("too many programs are being traced at once", "Run fewer threads.")
        self.address = _free_places.pop()
        self._view = memoryview((ctypes.c_char * size).from_address(self.address)).cast("B")
        self._mapped = bytearray((size >> _CHUNK_BITS) + 2)
        self.close = weakref.finalize(self, _free, self.address, self._view, self._mapped)
        """Gives all of the memory back."""
        self.close.atexit = False

    def part(self, offset: int, size: int) -> memoryview:
        """The bytes themselves, which must not be kept past `close`."""
        view = self._view[offset : offset + size]
        first, last = offset >> _CHUNK_BITS, offset + len(view) + _OVERRUN >> _CHUNK_BITS
        while (chunk := self._mapped.find(0, first, last + 1)) >= 0:
            self._map(chunk)
        return view

    def chunks(self) -> list[range]:
        """The offsets that have ever been in use."""
        starts = (used.start() * _CHUNK for used in re.finditer(b"\1", self._mapped))
        return [range(start, start + _CHUNK) for start in starts]

    def show(
        self, offset: int, size: int, pages: SharedPages, at: int, is_private: bool = False
    ) -> None:
        """Put shared pages in a range. The host copies a private one at its first store."""
        self._remap(offset, size, mmap.MAP_PRIVATE if is_private else mmap.MAP_SHARED, pages, at)

    def renew(self, offset: int, size: int) -> None:
        """Put zeros of its own in a range, whatever it showed."""
        self._remap(offset, size, _FLAGS, None, 0)

    def zero_shared(self, offset: int, size: int) -> None:
        _libc.madvise(self.address + offset, size, mmap.MADV_REMOVE)

    def zero(self, offset: int, size: int) -> None:
        """Give the memory of whole pages back. Those that `show` gave do not change."""
        for chunk in range(offset >> _CHUNK_BITS, (offset + size - 1 >> _CHUNK_BITS) + 1):
            if self._mapped[chunk]:
                start, end = max(offset, chunk * _CHUNK), min(offset + size, (chunk + 1) * _CHUNK)
                _libc.madvise(self.address + start, end - start, mmap.MADV_DONTNEED)

    def _remap(
        self, offset: int, size: int, flags: int, pages: SharedPages | None, at: int
    ) -> None:
        access, descriptor = (pages.access, pages.descriptor) if pages else (_READ_WRITE, -1)
        self.part(offset, size)
        address = self.address + offset
        if _libc.mmap(address, size, access, flags | _MAP_FIXED, descriptor, at) != address:
            raise _out_of_addresses()

    def _map(self, chunk: int) -> None:
        require_addresses(_CHUNK)
        # Without MAP_FIXED the address is a hint, which never displaces another's memory.
        wanted = self.address + chunk * _CHUNK
        given = _libc.mmap(wanted, _CHUNK, _READ_WRITE, _FLAGS, -1, 0)
        if given == -1:
            raise _out_of_addresses()
        if given != wanted:
            _libc.munmap(given, _CHUNK)
            raise TracerError(
                f"something else in this process uses address {wanted:#x}, which tracer needs",
                "Run tracer in a process of its own.",
            )
        self._mapped[chunk] = True


def _free(address: int, view: memoryview, mapped: bytearray) -> None:
    view.release()
    while (chunk := mapped.find(True)) >= 0:
        _libc.munmap(address + chunk * _CHUNK, _CHUNK)
        mapped[chunk] = False
    _free_places.append(address)
