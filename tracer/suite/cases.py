"""A program, the way to run it, and its snapshot."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tracer.analysis.report.budget import Budget
from tracer.analysis.snapshot.model import Level
from tracer.analysis.verdict import Expectation
from tracer.api.options import Options
from tracer.binary.elf import MAGIC
from tracer.build.flags import is_link_input, is_source
from tracer.errors import TracerError, UsageError
from tracer.files import Output
from tracer.snapshot_files import DIRECTORY, SUFFIX


@dataclass(frozen=True)
class Case:
    name: str
    targets: tuple[Path, ...]
    options: Options
    file: Path
    level: Level | None = None
    budgets: tuple[Budget, ...] = ()
    expected: Expectation = Expectation()  # noqa: RUF009
    outputs: tuple[Output, ...] = ()
    """What is written besides the snapshot."""


def default_file(target: Path, directory: Path | None = None) -> Path:
    return (directory or target.parent / DIRECTORY) / f"{target.name}{SUFFIX}"


def distinct(cases: list[Case]) -> list[Case]:
    """Refuses cases that would share a file or a name."""
    for keys in ([case.file for case in cases], [case.name for case in cases]):
        for key, times in Counter(keys).most_common(1):
            if times > 1:
                raise UsageError(f"{times} cases would share {key}", "Give each its own name.")
    return cases


def programs_in(directory: Path) -> list[Path]:
    """Each source file is a program. A directory with none holds built programs."""
    files = sorted(path for path in directory.iterdir() if path.is_file())
    programs = list(filter(is_source, files)) or list(filter(_is_executable, files))
    if not programs:
        raise TracerError(f"there is no program in {directory}", "Name a directory of C files.")
    return programs


def _is_executable(path: Path) -> bool:
    with path.open("rb") as file:
        return not is_link_input(path) and file.read(len(MAGIC)) == MAGIC
