"""What a run printed, in a form that is small enough to keep and compare."""

import hashlib

from tracer.record.events import Batch, Kind

STREAMS = {1: "stdout", 2: "stderr"}

KEPT = 4 << 20


class Stream:
    """The start of what a descriptor was sent, and a digest of all of it."""

    def __init__(self) -> None:
        self.start = bytearray()
        self.hash = hashlib.sha256()

    def add(self, data: memoryview) -> None:
        self.start += data[: KEPT - len(self.start)]
        self.hash.update(data)


class Output:
    """A fold over a run's OUTPUT events."""

    def __init__(self) -> None:
        self.streams = {descriptor: Stream() for descriptor in STREAMS}

    def feed(self, batch: Batch) -> None:
        kinds, row = bytes(batch.kind), -1
        while (row := kinds.find(Kind.OUTPUT, row + 1)) >= 0:
            self.streams[batch.flag[row]].add(batch.payload(row))
