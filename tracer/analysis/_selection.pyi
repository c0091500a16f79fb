from typing import final

import numpy as np
from numpy.typing import NDArray

from tracer.record.events import Batch
from tracer.trace.program import Program

@final
class Picker:
    """Follows one run, whose batches it must be given in order."""

    def __init__(
        self, program: Program, shown: bytes, deepest: int, first_step: int, detail: int
    ) -> None:
        """`shown` has a flag for each function. Calls at depth `deepest` fold, as libraries do."""
    def pick(self, batch: Batch, picks: NDArray[np.uint64]) -> int:
        """Fill rows of `picks` with the fields of `selection.Pick`, and say how many."""
