from collections.abc import Callable, Sequence
from typing import Any

from tracer.record.events import Batch
from tracer.record.recording import Function
from tracer.trace.context import Context

class Surveyor:
    def __init__(
        self, word: int, functions: Sequence[Function], motion_at: Callable[[int], tuple[int, int]]
    ) -> None: ...
    def feed(self, batch: Batch, context: Context) -> None: ...
    def tally(self, function: int) -> dict[str, Any]:
        """`calls`, `writes`, and the fields of a `sites.Shape` as `largest`."""
    def sites(self) -> list[dict[str, Any]]:
        """The fields of each `sites.Site`."""
