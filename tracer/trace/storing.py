"""Writes a trace to a file, in either format."""

from collections import Counter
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
from tracer.trace.processes import Processes
from tracer.trace.records import closing_records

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

    def __init__(self, file: BinaryIO, processes: Processes, format: str) -> None:
        self._file, self._processes, self._sizes = file, processes, Counter[int]()
        self._writer = import_module(f"tracer.trace.{format}").Writer(file, processes)

    @property
    def size(self) -> int:
        return self._file.tell() if self._file.seekable() else 0

    def write(self, batch: Batch) -> None:
        self._sizes[batch.execution] += len(batch)
        self._writer.write(batch)

    def finish(self, recording: Recording) -> None:
        self._writer.finish(*closing_records(self._processes, recording, self._sizes))

    def close(self) -> None:
        self._writer.close()


@contextmanager
def storing(path: Path, processes: Processes, format: str | None = None) -> Iterator[Store]:
    """The file is replaced when the block ends, which must have called `finish`."""
    if processes.executions and processes.executions[0].via == "fork":
        raise UsageError(
            "a forked process cannot be stored without its parent", "Store the whole run."
        )
    format, output = format or format_of(path), Output(path, TRACE)
    output.check(processes.program.inputs)
    with output.open() as file, closing(Store(file, processes, format)) as store:
        yield store
