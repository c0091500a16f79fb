"""The files of a data directory: one for each run, and one for each build that they used.

Each has a line that gives its kind, format and checksum, and a line of JSON.
"""

import fcntl
import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from tracer.errors import TracerError
from tracer.file_kinds import DATA
from tracer.files import Output
from tracer.version import __version__

FORMAT = 1
Kind = Literal["run", "build"]
Record = dict[str, Any]

_HEADER = re.compile(rb"tracer (run|build) ([0-9]{1,9})\b(?: ([0-9a-f]{8})\s*\Z)?")
_REMOVE = "Remove it, or the whole data directory, and run the tests again."


class DamagedData(TracerError):
    def __init__(self, path: Path, problem: str = "is damaged or cut short") -> None:
        super().__init__(f"{path} {problem}", _REMOVE)


def data_directory(given: str | os.PathLike[str] | None = None) -> Path:
    """The given one, else $TRACER_DATA, else `.tracer` at the top of the work tree or here."""
    if named := given or os.environ.get("TRACER_DATA"):
        return Path(named)
    here = Path.cwd()
    top = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    return top / ".tracer"


def digest_of(data: bytes) -> str:
    """What tells one build from another."""
    return hashlib.sha256(data).hexdigest()[:32]


def prepare(directory: Path) -> None:
    try:
        with suppress(FileExistsError):
            directory.mkdir(parents=True)
            (directory / ".gitignore").write_text("*\n")
    except OSError as error:
        raise TracerError(
            f"cannot make the data directory {directory}: {error.strerror}",
            "Name another with --data or TRACER_DATA.",
        ) from error


@contextmanager
def locked(directory: Path, key: str) -> Iterator[None]:
    """Makes parallel tests wait for one description of a build, so that they do not all make it.

    It only saves work: where the file system has no locks, each writer's file is whole anyway.
    """
    descriptor = None
    with suppress(OSError):
        descriptor = os.open(directory / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, int(key[:7], 16))
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)


def write(path: Path, record: Record) -> None:
    body = json.dumps(record, separators=(",", ":")).encode()
    header = f"tracer {path.suffix[1:]} {FORMAT} {zlib.crc32(body):08x}\n"
    Output(path, DATA).write(header.encode() + body + b"\n")


def read(path: Path) -> Record:
    try:
        if not path.is_file():
            raise DamagedData(path, "is not a file" if path.exists() else "is missing")
        first, _, body = path.read_bytes().removeprefix(b"\xef\xbb\xbf").partition(b"\n")
    except OSError as error:
        raise DamagedData(path, f"cannot be read: {error.strerror}") from error
    header, body = _HEADER.match(first), body.rstrip()
    if not header and DATA.opening.startswith(first[: len(DATA.opening)]):
        raise DamagedData(path)
    if not header or header[1].decode() != path.suffix[1:]:
        raise DamagedData(path, "is not a data file of tracer's")
    if int(header[2]) > FORMAT:
        raise TracerError(
            f"{path} has data format {int(header[2])}, and tracer {__version__} reads {FORMAT}",
            "Report with the tracer that ran the tests.",
        )
    if int(header[2]) == FORMAT and header[3] == b"%08x" % zlib.crc32(body):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(body))
    raise DamagedData(path)
