"""Holds the events of a run that is not stored: in memory at first, then in a nameless file."""

import os
import tempfile
from collections.abc import Iterator
from typing import IO

from tracer.errors import TracerError
from tracer.record.events import COLUMN_FORMATS, Batch

_IN_MEMORY = 64 << 20


class Spool:
    def __init__(self) -> None:
        self.size = 0
        """Bytes held, in memory and on disk."""
        self._kept: list[Batch] = []
        self._file: IO[bytes] | None = None
        self._extents: list[list[tuple[int, int, int]]] = []

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def write(self, batch: Batch) -> None:
        columns = [getattr(batch, name) for name in COLUMN_FORMATS]
        if self.size < _IN_MEMORY:
            self._kept.append(Batch.of(map(bytearray, columns)))
            self.size += sum(column.nbytes for column in columns)
            return
        try:
            self._extents.append([self._spill(column) for column in columns])
        except OSError as error:
            raise TracerError(
                f"cannot hold the run in {tempfile.gettempdir()}: {error.strerror}",
                "Free some space there, or point TMPDIR at another directory.",
            ) from error

    def batches(self) -> Iterator[Batch]:
        yield from self._kept
        for extents in self._extents:
            yield Batch.of(self._fetch(*extent) for extent in extents)

    def _spill(self, column: memoryview) -> tuple[int, int, int]:
        import pyarrow as pa

        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        packed, offset = pa.compress(column, "lz4_raw"), self._file.tell()
        self._file.write(packed)
        self._file.flush()
        self.size += len(packed)
        return offset, len(packed), column.nbytes

    def _fetch(self, offset: int, size: int, unpacked: int) -> memoryview:
        import pyarrow as pa

        assert self._file is not None
        packed = os.pread(self._file.fileno(), size, offset)
        return memoryview(pa.decompress(packed, unpacked, "lz4_raw"))
