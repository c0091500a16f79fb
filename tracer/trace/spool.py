"""Holds the events of a run that is not stored: in memory at first, then in a nameless file."""

import os
import tempfile
from collections.abc import Container, Iterator
from typing import IO

from tracer.errors import TracerError
from tracer.record.events import COLUMN_FORMATS, Batch

_IN_MEMORY = 64 << 20

_Kept = Batch | list[tuple[int, int, int]]
"""A batch, or where its columns are in the file."""


class Spool:
    def __init__(self, in_memory: int = _IN_MEMORY, plain: int = 0) -> None:
        """Events are compressed once they take `plain` bytes. Until then, reading is quicker."""
        self._in_memory, self._plain = in_memory, plain
        self.size = 0
        """Bytes held, in memory and on disk."""
        self._file: IO[bytes] | None = None
        self._kept: list[tuple[int, _Kept]] = []

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def write(self, batch: Batch) -> None:
        self._kept.append((batch.execution, self._keep(batch)))

    def batches(self, executions: Container[int] | None = None) -> Iterator[Batch]:
        """Those of some executions, or all."""
        for execution, kept in self._kept:
            if executions is not None and execution not in executions:
                continue
            if isinstance(kept, Batch):
                yield kept
            else:
                yield Batch.of((self._fetch(*extent) for extent in kept), execution)

    def _keep(self, batch: Batch) -> _Kept:
        columns = [getattr(batch, name) for name in COLUMN_FORMATS]
        if self.size < self._in_memory:
            self.size += sum(column.nbytes for column in columns)
            return batch.copy()
        try:
            return [self._spill(column) for column in columns]
        except OSError as error:
            raise TracerError(
                f"cannot hold the run in {tempfile.gettempdir()}: {error.strerror}",
                "Free some space there, or point TMPDIR at another directory.",
            ) from error

    def _spill(self, column: memoryview) -> tuple[int, int, int]:
        """Its offset and size in the file; and its own size if it is compressed, or else 0."""
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        packed, unpacked, offset = column, 0, self._file.tell()
        if self.size >= self._plain:
            import pyarrow as pa

            packed, unpacked = pa.compress(column, "lz4_raw"), column.nbytes
        size = self._file.write(packed) if column.nbytes else 0
        self._file.flush()
        self.size += size
        return offset, size, unpacked

    def _fetch(self, offset: int, size: int, unpacked: int) -> memoryview:
        assert self._file is not None
        packed = os.pread(self._file.fileno(), size, offset)
        if not unpacked:
            return memoryview(packed)
        import pyarrow as pa

        return memoryview(pa.decompress(packed, unpacked, "lz4_raw"))
