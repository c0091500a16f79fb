"""Opens a stored trace, in either format."""

import weakref
from codecs import BOM_UTF8
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from tracer.errors import TracerError
from tracer.trace.metadata import DamagedTrace
from tracer.trace.records import from_records
from tracer.trace.storing import FORMATS
from tracer.trace.trace import Trace

_READERS = {b"PAR1": "parquet", b"{": "jsonl_reader"}


def is_trace(path: Path) -> bool:
    """Whether a file is meant to be a trace, by its name or by how it starts."""
    if path.suffix[1:] in FORMATS:
        return True
    with suppress(OSError), path.open("rb") as file:
        return file.read(8).removeprefix(BOM_UTF8).startswith((b"PAR1", b'{"'))
    return False


def open_trace(path: Path) -> Trace:
    """The trace keeps its file open, so replacing the file later does not change it."""
    try:
        file = path.open("rb")
        start = file.read(4).removeprefix(BOM_UTF8)
    except OSError as error:
        raise TracerError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    try:
        module = next((name for magic, name in _READERS.items() if start.startswith(magic)), None)
        if module is None:
            raise DamagedTrace("it does not start as a trace does")
        reader = import_module(f"tracer.trace.{module}").Reader(file, path)
        processes, recording = from_records(reader.records, reader.count_events(), path.absolute())
        trace = Trace(processes.program, recording, partial(reader.batches, processes), processes)
        if reader.format == 1:
            from tracer.trace.completeness import require_whole

            require_whole(trace)
    except TracerError as error:
        file.close()
        raise (
            DamagedTrace(error.problem, path) if isinstance(error, DamagedTrace) else error
        ) from None
    weakref.finalize(reader, file.close)
    return trace
