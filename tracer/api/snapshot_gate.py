"""Holds a run to the snapshot in a file, or writes the file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path

from tracer.analysis.snapshot.capture import Capture
from tracer.analysis.snapshot.model import Level
from tracer.analysis.snapshot.names import as_linked
from tracer.analysis.snapshot.result import Result
from tracer.analysis.snapshot.text import DamagedSnapshot, Snapshot, parse
from tracer.analysis.verdict import Expectation, Verdict, verdict_of
from tracer.errors import TracerError
from tracer.file_kinds import SNAPSHOT
from tracer.files import Output
from tracer.render.snapshot_changes import build_changes, changes
from tracer.trace.trace import Trace

_LARGEST_FILE = 256 << 20


def verify(
    trace: Trace,
    path: Path,
    level: Level | None,
    update: bool,
    expected: Expectation,
    objections: Callable[[Verdict], Sequence[str]] = lambda _: (),
) -> Result:
    """Without a `level`, that of the file holds, and a new file has the strictest.

    `objections` may give more reasons to fail the run, such as budgets.
    """
    if update:
        Output(path, SNAPSHOT).check(trace.program.inputs)
    try:
        old = read_snapshot(path)
    except DamagedSnapshot:
        if not update:
            raise
        old = None
    run = verdict_of(trace, _with_status(expected, old, update and not trace.status))
    if (failures := objections(run)) or not run.run_passed:
        return Result(path, "failed", changes=tuple(failures), run=run)
    if old is None and not update:
        return Result(path, "missing", run=run)
    if level is None:
        level = old.level if old else Level.WRITES
    is_format_1 = old is not None and old.status is None
    capture = Capture(as_linked(trace) if is_format_1 else trace, level)
    new = replace(capture.snapshot(), status=run.program_status)
    if not (run := run.after_reading(trace.processes)).run_passed:
        return Result(path, "failed", run=run)
    # A file of format 1 that matches stays as it is, unless it is asked to hold a status.
    if is_format_1 and not isinstance(expected.status, int):
        if old == replace(new, status=None, peak=None):
            return Result(path, "same", run=run)
        if update and not (strict := verdict_of(trace, expected)).run_passed:
            return Result(path, "failed", run=strict)
    if update and new != old:
        plain = Capture(trace, level).snapshot() if is_format_1 else new
        _write(path, replace(plain, status=new.status))
    if old is None:
        return Result(path, "written", run=run)
    return replace(_compared(old, new, capture, path, update, expected), run=run)


def _with_status(expected: Expectation, old: Snapshot | None, stores_0: bool) -> Expectation:
    """Unless the user names a status, the file's is expected. An update may always store 0."""
    if expected.status is not None or old is None or stores_0:
        return expected
    return replace(expected, status="any" if old.status is None else old.status)


def _compared(
    old: Snapshot, new: Snapshot, capture: Capture, path: Path, update: bool, expected: Expectation
) -> Result:
    build, shared = tuple(build_changes(old, new)), min(old.level, new.level)
    was, now = old.at(shared), new.at(shared)
    words = [] if was.behaves_as(now) else changes(was, now, capture)
    if old.status not in (None, new.status) and expected.status != "any":
        words.insert(0, f"The snapshot has exit status {old.status}, and this run {new.status}.")
    if old.level < new.level:
        words.insert(0, f"The snapshot has level {old.level}, which is less than {new.level}.")
    if not words:
        return Result(path, "updated" if update and new != old else "same", build)
    diff = _diff(was, replace(new, status=None) if old.status is None else new, path)
    return Result(path, "updated" if update else "different", build, tuple(words), tuple(diff))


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
