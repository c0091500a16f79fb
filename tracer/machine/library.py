"""Unicorn's C library, loaded so that tracer's patches reach no other user of it."""

import ctypes
import os
import struct
from bisect import bisect_left
from functools import cache
from importlib.util import find_spec

from tracer.errors import TracerError

shares_process = True
"""The `tracer` command clears this: with no other user to protect, it saves the time of a copy."""

_RELEASE = 2, 1, 4
_PT_DYNAMIC, _PT_GNU_EH_FRAME = 2, 0x6474E550
_DT_SONAME, _DT_SYMBOLIC = 14, 16
_HEADERS = 4096
# Version 1, then the encodings that every linker uses (LSB, ".eh_frame_hdr").
_SEARCH_TABLE = bytes([1, 0x1B, 0x03, 0x3B])


def unfit(reason: str) -> TracerError:
    return TracerError(
        f"tracer cannot use this build of Unicorn: {reason}",
        "Install the wheel that tracer is made for, and unset LIBUNICORN_PATH: "
        "pip install --force-reinstall --only-binary :all: unicorn==2.1.4",
    )


@cache
def load() -> ctypes.CDLL:
    if os.uname().machine != "x86_64":
        raise TracerError(
            f"tracer needs an x86-64 processor, and this one is {os.uname().machine}",
            "Run it in an x86-64 container or virtual machine.",
        )
    path = _installed()
    try:
        library = _load_copy(path) if shares_process else ctypes.CDLL(path)
    except OSError as error:
        raise TracerError(
            f"cannot load {path}: {error.strerror or error}",
            "tracer loads a copy in memory, through /proc. Mount /proc, and raise the limits on "
            "file size and virtual memory (ulimit -f and -v).",
        ) from error
    release = tuple(library.uc_version(None, None).to_bytes(4, "big")[:3])
    if release != _RELEASE:
        raise unfit(f"it is release {'.'.join(map(str, release))}")
    return library


def function(name: str) -> int:
    """The address of one of the library's functions."""
    try:
        return ctypes.c_void_p.from_buffer(load()[name]).value or 0
    except AttributeError:
        raise unfit(f"it does not export {name}") from None


def room_at(address: int) -> int:
    """The bytes from a function's start to the next one's, or 0 if that cannot be told."""
    table, starts = _function_starts()
    index = bisect_left(starts, address - table)
    found = starts[index : index + 2]
    return found[1] - found[0] if len(found) == 2 and table + found[0] == address else 0


@cache
def _function_starts() -> tuple[int, memoryview]:
    """The unwinder's sorted table, which also has the static functions, and what it counts from."""
    _, base = _origin(load())
    _, address, size = _segment(ctypes.string_at(base, _HEADERS), _PT_GNU_EH_FRAME)
    table = memoryview((ctypes.c_char * size).from_address(base + address)).cast("B")
    if table[:4] != _SEARCH_TABLE:
        raise unfit("it has no table of its functions")
    return base + address, table[12:].cast("i")[::2]


def _installed() -> str:
    """The file that the `unicorn` package loads. A wheel's is found without the slow import."""
    spec = find_spec("unicorn")
    assert spec is not None and spec.origin is not None
    bundled = os.path.join(os.path.dirname(spec.origin), "lib", "libunicorn.so.2")
    if os.path.exists(bundled) and "LIBUNICORN_PATH" not in os.environ:
        return bundled
    try:
        from unicorn.unicorn_py3.unicorn import uclib
    except (ImportError, AttributeError) as error:
        raise unfit(f"its package does not load ({error})") from error
    return _origin(uclib)[0]


def _load_copy(path: str) -> ctypes.CDLL:
    """The dynamic linker loads a file only once, so a second instance needs a second file."""
    with open(path, "rb") as original, open(os.memfd_create("libunicorn"), "r+b", 0) as copy:
        while os.sendfile(copy.fileno(), original.fileno(), None, 1 << 30):
            pass
        # With no soname, nobody gets the copy by asking for Unicorn. With DT_SYMBOLIC, it calls
        # its own functions even if another Unicorn's are global.
        offset, _, size = _segment(os.pread(copy.fileno(), _HEADERS, 0), _PT_DYNAMIC)
        entries = struct.iter_unpack("<qQ", os.pread(copy.fileno(), size, offset))
        for number, (tag, _) in enumerate(entries):
            if tag == _DT_SONAME:
                os.pwrite(copy.fileno(), struct.pack("<qQ", _DT_SYMBOLIC, 0), offset + 16 * number)
        # The linker also matches by path, and others load through /proc/self/fd/N too.
        return ctypes.CDLL(f"/proc/self/fd/../fd/{copy.fileno()}")


def _segment(headers: bytes, wanted: int) -> tuple[int, int, int]:
    """The file offset, address and size in a program header."""
    start, count = struct.unpack_from("<32xQ16xH", headers)
    rows = struct.iter_unpack("<I4xQQ8xQ16x", headers[start : start + 56 * count])
    for kind, offset, address, size in rows:
        if kind == wanted:
            return offset, address, size
    raise unfit(f"it has no segment of type {wanted:#x}")


def _origin(library: ctypes.CDLL) -> tuple[str, int]:
    """The path of a loaded Unicorn, and its lowest address."""
    info = (ctypes.c_size_t * 4)()
    ctypes.CDLL(None).dladdr(library.uc_version, info)
    return os.fsdecode(ctypes.string_at(info[0])), info[1]
