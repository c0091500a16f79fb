from typing import final

from tracer.analysis.check.model import Reason, Suspicion, Writer
from tracer.analysis.check.run import Check
from tracer.arch import Arch
from tracer.record.events import Batch

@final
class Shadow:
    def __init__(self, arch: Arch, questioned: Check) -> None:
        """`questioned` answers what needs Python, and must outlive the shadow."""
    def feed(self, batch: Batch) -> None: ...
    def ending(self) -> Suspicion:
        """Where the run ended: `detail` is the stack pointer, `access` the last memory operand."""
    def count(self, pc: int, reason: Reason) -> int:
        """How often an instruction gave this reason; 0 if that was taken back."""
    def read(self, address: int, size: int) -> bytes: ...
    def writer(self, address: int, since: int) -> Writer | None:
        """Who last wrote a byte, unless that was before the frame whose `birth` is `since`."""
