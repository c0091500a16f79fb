"""Every output goes through here, so that none destroys a file and none is left half written."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tracer.errors import TracerError, UsageError
from tracer.file_kinds import SNAPSHOT, SUMMARY, FileKind, is_of_kind, is_plain_text, is_source_name

_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


class OutputRefused(UsageError):
    """Writing there would destroy or change a file of the user's."""


class Output(NamedTuple):
    """A file to write. A summary is added to the file, and every other kind replaces it."""

    path: Path
    kind: FileKind

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Raise what writing would, and more if it is one of `inputs`. Call it before long work."""
        path = self.path
        with _reporting(path):
            if not path.exists():
                # The directory of a snapshot is made when it is needed.
                if self.kind is not SNAPSHOT:
                    _require_writable(Path(os.path.realpath(path)).parent)
            elif path.is_file():
                self._check_file(inputs)
            elif not (path.is_char_device() or path.is_fifo() or _descriptor(path)):
                raise OutputRefused(f"{path} is not a regular file", "Name a file to write.")

    def write(self, data: bytes) -> None:
        with self.open() as file:
            file.write(data)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """A file that is replaced stays as it was unless the block ends without an error."""
        self.check()
        with _reporting(self.path), self._opened() as file:
            yield file

    def _opened(self) -> AbstractContextManager[BinaryIO]:
        path = self.path
        if descriptor := _descriptor(path):
            # Opened anew by its name, a redirected stream would write over what it holds.
            sys.stdout.flush()
            return open(descriptor, "wb", closefd=False)
        if self.kind is SUMMARY or (path.exists() and not path.is_file()):
            return path.open("ab")
        return _draft(Path(os.path.realpath(path)))

    def _check_file(self, inputs: Iterable[Path]) -> None:
        path, fix = self.path, "Give the output a name of its own."
        if any(os.path.exists(other) and path.samefile(other) for other in inputs):
            raise OutputRefused(f"{path} is an input of this run, so it is not written", fix)
        if is_source_name(path) or is_source_name(path.resolve()):
            raise OutputRefused(f"{path} is a source file, so it is not written", fix)
        if _descriptor(path):
            return
        if self.kind is not SUMMARY:
            if not is_of_kind(path, self.kind):
                raise OutputRefused(
                    f"{path} exists and is not {self.kind.noun}, so it is not replaced",
                    "Give the output another name, or remove that file first.",
                )
        elif path.stat().st_nlink > 1:
            raise OutputRefused(f"{path} is a hard link, so adding to it changes another file", fix)
        elif not is_plain_text(path):
            raise OutputRefused(f"{path} is not a file that Markdown can be added to", fix)


def _descriptor(path: Path) -> int | None:
    """The open descriptor that a name such as /dev/stdout stands for."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path))
    return int(numbered[1]) if numbered else _STREAMS.get(str(path))


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TracerError(
            f"cannot write {path}: {error.strerror or error}",
            "Choose a file in a writable directory with free space.",
        ) from error


def _require_writable(directory: Path) -> None:
    if not os.access(directory, os.W_OK):
        number = errno.EACCES if directory.exists() else errno.ENOENT
        raise OSError(number, os.strerror(number))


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
