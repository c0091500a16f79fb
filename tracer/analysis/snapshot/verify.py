"""Holds a run to the snapshot in a file, or writes the file."""

from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

from tracer.analysis.cut_short import cut_short
from tracer.analysis.snapshot.capture import Capture
from tracer.analysis.snapshot.changes import build_changes, changes
from tracer.analysis.snapshot.model import Level, Snapshot
from tracer.analysis.snapshot.result import Result
from tracer.analysis.snapshot.text import DamagedSnapshot, parse
from tracer.errors import TracerError
from tracer.file_kinds import SNAPSHOT
from tracer.files import Output
from tracer.text import decode
from tracer.trace.trace import Trace

_LARGEST_FILE = 256 << 20


def verify(trace: Trace, path: Path, level: Level | None = None, update: bool = False) -> Result:
    """Without a `level`, that of the file holds, and a new file has the strictest."""
    if update:
        Output(path, SNAPSHOT).check(trace.program.inputs)
    if crash := cut_short(trace.outcome):
        return Result(path, "failed", changes=(crash,))
    if not any(function.user for function in trace.program.functions):
        said = decode(trace.stderr).splitlines()[-1:]
        return Result(path, "failed", changes=("no user code ran", *said))
    try:
        old = read_snapshot(path)
    except DamagedSnapshot:
        if not update:
            raise
        old = None
    if old is None and not update:
        return Result(path, "missing")
    if level is None:
        level = old.level if old else Level.WRITES
    capture = Capture(trace, level)
    new = capture.snapshot()
    if update and new != old:
        _write(path, new)
    if old is None:
        return Result(path, "written")
    build = tuple(build_changes(old, new))
    if old.level >= level and old.at(level).behaves_as(new):
        return Result(path, "updated" if update and new != old else "same", build)
    shared = min(old.level, level)
    was, now = old.at(shared), new.at(shared)
    words = [] if was.behaves_as(now) else changes(was, now, capture)
    if old.level < level:
        words.insert(0, f"The snapshot has level {old.level}, which is less than {level}.")
    diff = tuple(_diff(was, new, path))
    return Result(path, "updated" if update else "different", build, tuple(words), diff)


def read_snapshot(path: Path) -> Snapshot | None:
    """None if there is no such file."""
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > _LARGEST_FILE):
            raise TracerError(f"{path} cannot be a snapshot", "Name a regular file of text.")
        return parse(path.read_text("utf-8-sig"), path)
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise DamagedSnapshot(path, "it is not UTF-8 text") from None
    except OSError as error:
        raise TracerError(f"cannot read {path}: {error.strerror}", "Check the path.") from error


def _write(path: Path, snapshot: Snapshot) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TracerError(
            f"cannot create {path.parent}: {error.strerror}", "Choose a writable directory."
        ) from error
    Output(path, SNAPSHOT).write(str(snapshot).encode())


def _diff(old: Snapshot, new: Snapshot, path: Path) -> Iterator[str]:
    before, after = (str(snapshot).splitlines() for snapshot in (old, new))
    return unified_diff(before, after, str(path), "this run", n=2, lineterm="")
