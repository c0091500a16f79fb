"""Writes a run to a file as its events arrive."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Self

from tracer.errors import LimitError
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.render.export.formats import Format, Writer
from tracer.trace.processes import Processes
from tracer.trace.storing import storing


class Exporter(ExitStack):
    """A `launch.Fold`. The file is replaced when the `with` block ends, after `finish`."""

    _writer: Writer
    _size: Callable[[], int]

    def __init__(self, format: Format, path: Path, max_size: int) -> None:
        super().__init__()
        self._format, self._path, self._max_size = format, path, max_size

    def start(self, processes: Processes) -> Self:
        name, self.processes = self._format.name, processes
        if self._format.is_native:
            store = self.enter_context(storing(self._path, processes, name))
            self._writer, self._size = store, lambda: store.size
            return self
        if name == "perfetto" and self._path.suffix == ".json":
            name = "trace_events"
        output = self._format.output(self._path)
        output.check(processes.program.inputs)
        file = self.enter_context(output.open())
        writer = import_module(f"{__package__}.{name}").Writer
        self._size = file.tell if file.seekable() else int
        if self._format.name == "perfetto":
            from tracer.render.export.two_passes import TwoPasses

            self._writer = TwoPasses(processes, partial(writer, file, processes), self._limit)
        else:
            self._writer = writer(file, processes)
        return self

    def feed(self, batch: Batch) -> None:
        self._writer.write(batch)
        self._limit(0)

    def _limit(self, foreseen: int) -> None:
        if max(self._size(), foreseen) > self._max_size:
            raise LimitError(
                f"{self._path} grew past {self._max_size:,} bytes",
                "Export a shorter run, with --max-steps, or raise --max-size.",
            )

    def finish(self, recording: Recording) -> None:
        self._writer.finish(recording)
