"""What a verdict needs from a run's events."""

from collections.abc import Iterator

from tracer.record.events import Batch, Kind, Via
from tracer.text import clipped, decode
from tracer.trace.program import Program

_MOST_LINES = 10
_WIDEST_LINE = 300
_MOST_BYTES = 16 << 10


class Witness:
    """A fold that keeps the end of the output, and sees whether `--entry main` returned."""

    def __init__(self, program: Program) -> None:
        self.main_returned = False
        self._program = program
        self._tails = {1: b"", 2: b""}
        self._main_frame = 0

    def feed(self, batch: Batch) -> None:
        kinds = bytes(batch.kind)
        pieces: dict[int, list[bytes | memoryview]] = {n: [t] for n, t in self._tails.items()}
        for row in _rows(kinds, Kind.OUTPUT):
            pieces[1 if batch.flag[row] == 1 else 2].append(batch.payload(row))
        self._tails = {n: b"".join(parts)[-_MOST_BYTES:] for n, parts in pieces.items()}
        # The C runtime calls `main` itself, so the outcome has no result for it.
        if self._program.header.entry == "main" and not batch.execution:
            self._follow_main(batch, kinds)

    def last_lines(self, descriptor: int) -> tuple[str, ...]:
        lines = self._tails[descriptor].rstrip().splitlines()[-_MOST_LINES:]
        return tuple(clipped(decode(line), _WIDEST_LINE) for line in lines)

    def _follow_main(self, batch: Batch, kinds: bytes) -> None:
        import numpy as np

        kind, frame = np.frombuffer(kinds, np.uint8), np.asarray(batch.frame)
        if not self._main_frame:
            mains = [n for n, f in enumerate(self._program.functions) if f.name == "main"]
            entered = frame[(kind == Kind.ENTER) & np.isin(np.asarray(batch.old), mains)]
            self._main_frame = int(entered[0]) if len(entered) else 0
        ways = np.asarray(batch.flag)[(kind == Kind.LEAVE) & (frame == self._main_frame)]
        self.main_returned |= any(way in (Via.RET, Via.TAIL) for way in ways)


def _rows(kinds: bytes, kind: Kind) -> Iterator[int]:
    row = -1
    while (row := kinds.find(kind, row + 1)) >= 0:
        yield row
