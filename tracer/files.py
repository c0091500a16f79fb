"""Replaces files atomically: a reader sees the old file or the whole new one."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tracer.errors import TracerError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` if the block ends without an error."""
    try:
        if path.exists() and not path.is_file():
            # A device or pipe, such as /dev/stdout, is written to and never replaced.
            with path.open("wb") as file:
                yield file
        else:
            with _draft(Path(os.path.realpath(path))) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TracerError(
            f"cannot write {path}: {error.strerror or error}",
            "Choose a file in a writable directory with free space.",
        ) from error


def write_file(path: Path, data: bytes) -> None:
    """Replace `path` with `data`."""
    with replacing(path) as file:
        file.write(data)


@contextmanager
def _draft(path: Path) -> Iterator[BinaryIO]:
    name = path.with_name(f".tracer-{os.urandom(6).hex()}.part")
    try:
        # A file with no name leaves nothing behind, even after SIGKILL.
        descriptor, named = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), False
    except OSError:
        descriptor, named = os.open(name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666), True
    try:
        with open(descriptor, "wb", closefd=False) as file:
            yield file
        with suppress(FileNotFoundError):
            os.fchmod(descriptor, stat.S_IMODE(path.stat().st_mode))
        if not named:
            # With a directory descriptor, which an absolute path ignores, Python calls
            # linkat(2), and only that follows the link in /proc.
            os.link(f"/proc/self/fd/{descriptor}", name, src_dir_fd=descriptor)
        os.replace(name, path)
    finally:
        os.close(descriptor)
        name.unlink(missing_ok=True)
