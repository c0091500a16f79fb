from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from tracer.record.events import Batch

class Lines:
    pc: int
    """That of the last line."""
    count: int
    def __init__(self, names: Sequence[str], write: Callable[[bytes], object]) -> None:
        """`names` are those of the general registers, and then of the PC."""
    def feed(self, batch: Batch, sps: NDArray[np.uint64]) -> None:
        """Write a line for each STEP event. `sps` has the stack pointer at each row."""
    def add_line(self, pc: int, registers: Iterable[int]) -> None: ...
