"""Stores traces in files and opens them again, in either format."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from tracer.errors import TracerError, UsageError
from tracer.file_kinds import TRACE
from tracer.files import Output
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.trace.metadata import DamagedTrace
from tracer.trace.program import Program
from tracer.trace.trace import Trace

FORMATS = ("parquet", "jsonl")

_READERS = {b"PAR1": "parquet", b"{": "jsonl_reader"}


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
        self._file = file
        module = import_module(f"tracer.trace.{format}")
        self._writer = module.Writer(file, program.header, program.catalog)

    @property
    def size(self) -> int:
        return self._file.tell() if self._file.seekable() else 0

    def write(self, batch: Batch) -> None:
        self._writer.write(batch)

    def finish(self, recording: Recording | None) -> None:
        self._writer.close(recording)


@contextmanager
def storing(path: Path, program: Program, format: str | None = None) -> Iterator[Store]:
    """The file is replaced when the block ends, which must have called `finish`."""
    format, output = format or format_of(path), Output(path, TRACE)
    output.check(program.inputs)
    with output.open() as file:
        store = Store(file, program, format)
        try:
            yield store
        except BaseException:
            with suppress(Exception):
                store.finish(None)
            raise


def is_trace(path: Path) -> bool:
    """Whether a file is meant to be a trace, by its name or by how it starts."""
    if path.suffix[1:] in FORMATS:
        return True
    with suppress(OSError), path.open("rb") as file:
        return file.read(8).startswith((b"PAR1", b'{"'))
    return False


def open_trace(path: Path) -> Trace:
    """The trace keeps its file open, so replacing the file later does not change it."""
    try:
        file = path.open("rb")
        start = file.read(4)
    except OSError as error:
        raise TracerError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    try:
        module = next((name for magic, name in _READERS.items() if start.startswith(magic)), None)
        if module is None:
            raise DamagedTrace("it does not start as a trace does")
        reader = import_module(f"tracer.trace.{module}").Reader(file, path)
        program = Program(reader.header, reader.catalog, {}, (path.absolute(),))
        trace = Trace(program, reader.recording, reader.batches)
        if reader.format == 1:
            from tracer.trace.completeness import require_whole

            require_whole(trace)
        elif (count := reader.count_events()) != reader.stated_events:
            raise DamagedTrace(f"it has {count} events, and states {reader.stated_events!r:.20}")
    except TracerError as error:
        file.close()
        raise (
            DamagedTrace(error.problem, path) if isinstance(error, DamagedTrace) else error
        ) from None
    weakref.finalize(reader, file.close)
    return trace
