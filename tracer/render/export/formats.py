"""The formats that a trace can be exported to, and the detail that each needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tracer.errors import UsageError
from tracer.file_kinds import EXPORTS, TRACE
from tracer.files import Output
from tracer.record.events import Batch, Detail
from tracer.record.recording import Recording
from tracer.trace import storing


class Writer(Protocol):
    def write(self, batch: Batch) -> None: ...

    def finish(self, recording: Recording) -> None: ...


@dataclass(frozen=True)
class Format:
    name: str
    endings: tuple[str, ...]
    """Of the file names that ask for it."""
    detail: Detail
    """The least that it needs."""

    @property
    def is_native(self) -> bool:
        """Whether this is one of tracer's own, which hold any detail."""
        return self.name in storing.FORMATS

    def output(self, path: Path) -> Output:
        return Output(path, TRACE if self.is_native else EXPORTS[self.name])

    def detail_for(self, stored: bool, asked: str | None) -> Detail:
        """What to record, or to require of a stored trace."""
        if asked is None:
            return Detail.WRITES if self.is_native and not stored else self.detail
        if not self.is_native:
            raise UsageError(f"--detail does not apply to {self.name}", "Leave it out.")
        return Detail[asked.upper()]


FORMATS = {
    format.name: format
    for format in (
        Format("perfetto", EXPORTS["perfetto"].endings, Detail.FRAMES),
        Format("speedscope", EXPORTS["speedscope"].endings, Detail.FRAMES),
        Format("tenet", EXPORTS["tenet"].endings, Detail.STEPS),
        Format("jsonl", (".jsonl",), Detail.FRAMES),
        Format("parquet", (".parquet",), Detail.FRAMES),
    )
}


def choose(name: str | None, path: Path) -> Format:
    """The format of that name, or else the one that the file's name asks for."""
    for format in FORMATS.values():
        if name == format.name or (name is None and path.name.endswith(format.endings)):
            return format
    cause = f"there is no format {name!r}" if name else f"cannot tell which format {path} is to be"
    raise UsageError(cause, f"Give --to and one of {', '.join(FORMATS)}.")
