from collections.abc import Callable
from typing import Any, final

from tracer.record.events import Batch
from tracer.trace.program import Program

@final
class SiteTable:
    def __init__(self, program: Program, motion_at: Callable[[int], tuple[int, int]]) -> None: ...
    def feed(self, batch: Batch) -> None: ...
    def tally(self, function: int) -> dict[str, Any]:
        """`calls`, `writes`, and the fields of a `sites.Shape` as `largest`."""
    def sites(self) -> list[dict[str, Any]]:
        """The fields of each `sites.Site`."""
