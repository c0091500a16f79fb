"""Writes a trace to a file, in either format."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from tracer.errors import UsageError
from tracer.file_kinds import TRACE
from tracer.files import Output
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.trace.program import Program
from tracer.trace.sharing import shared_header, shared_recording

FORMATS = ("parquet", "jsonl")


def format_of(path: Path) -> str:
    """The format that a file's name asks for."""
    if path.suffix[1:] not in FORMATS:
        raise UsageError(
            f"cannot tell which format to store {path} in", "End its name in .parquet or .jsonl."
        )
    return path.suffix[1:]


class Store:
    """A trace file that is being written."""

    def __init__(self, file: BinaryIO, program: Program, format: str) -> None:
        self._file, self._program = file, program
        module = import_module(f"tracer.trace.{format}")
        self._writer = module.Writer(file, program.header, program.catalog)

    @property
    def size(self) -> int:
        return self._file.tell() if self._file.seekable() else 0

    def write(self, batch: Batch) -> None:
        self._writer.write(batch)

    def finish(self, recording: Recording) -> None:
        program = self._program
        self._writer.finish(shared_header(program), shared_recording(program, recording))

    def close(self) -> None:
        self._writer.close()


@contextmanager
def storing(path: Path, program: Program, format: str | None = None) -> Iterator[Store]:
    """The file is replaced when the block ends, which must have called `finish`."""
    format, output = format or format_of(path), Output(path, TRACE)
    output.check(program.inputs)
    with output.open() as file, closing(Store(file, program, format)) as store:
        yield store
