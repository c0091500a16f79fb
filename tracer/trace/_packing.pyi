from typing import final

from tracer.record.events import Batch

@final
class Packing:
    def pack(self, batch: Batch) -> Batch:
        """The same events with their registers packed, which may refer to any row of the batch."""

    def unpack(self, batch: Batch) -> Batch: ...
