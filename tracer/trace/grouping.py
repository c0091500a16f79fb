"""Gathers small batches, since each change of process ends one and a table has a fixed cost."""

from collections.abc import Iterable, Iterator

from tracer.record.events import COLUMN_FORMATS, Batch
from tracer.trace._encode import join_offsets

_FEWEST_ROWS, _MOST_BYTES = 1 << 16, 16 << 20


class Grouper:
    def __init__(self) -> None:
        self._held: list[Batch] = []
        self._rows = self._bytes = 0

    def add(self, batch: Batch) -> list[Batch]:
        """The group that this batch completes, or else nothing. What is held back is a copy."""
        self._rows += len(batch)
        self._bytes += len(batch.payloads)
        if self._rows >= _FEWEST_ROWS or self._bytes >= _MOST_BYTES:
            return [*self.rest(), batch]
        self._held.append(batch.copy())
        return []

    def rest(self) -> list[Batch]:
        held, self._held, self._rows, self._bytes = self._held, [], 0, 0
        return held


def grouped(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    grouper = Grouper()
    yield from filter(None, map(grouper.add, batches))
    if rest := grouper.rest():
        yield rest


def joined(group: list[Batch]) -> Batch:
    """The rows of several batches as one, whose `execution` means nothing."""
    if len(group) == 1:
        return group[0]
    columns = {name: [getattr(batch, name) for batch in group] for name in COLUMN_FORMATS}
    columns["payloads"] = [b.payloads[b.offsets[0] : b.offsets[-1]] for b in group]
    columns["offsets"] = [join_offsets(columns["offsets"])]
    return Batch.of(map(b"".join, columns.values()))
