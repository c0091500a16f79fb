"""Gives each event the frame that it happened in, as arrays for NumPy or compiled folds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracer.record.events import Batch
from tracer.trace import _replay
from tracer.trace.program import Program
from tracer.trace.state import State


@dataclass(frozen=True)
class Context:
    """A cell for each row of a batch. For ENTER and LEAVE, the frame is the one they name."""

    slot: NDArray[np.int32]
    """A small number that no other open frame has: an index for state kept by frame. 0 is none."""
    function: NDArray[np.int32]
    """An index into `Program.functions`; -1 is none."""
    depth: NDArray[np.int32]
    cfa: NDArray[np.uint64]
    sp: NDArray[np.uint64]
    """After the event."""
    user_frame: NDArray[np.uint64]
    """The id of the innermost open user frame, which may be the frame itself; 0 is none."""
    user_function: NDArray[np.int32]
    user_cfa: NDArray[np.uint64]


_TYPES = (np.int32, np.int32, np.int32, np.uint64, np.uint64, np.uint64, np.int32, np.uint64)


class Contexts:
    """Follows one run, whose batches it must be given in order."""

    def __init__(self, program: Program) -> None:
        self.state = State(program.arch, program.functions, memory=False)
        """As of the end of the last batch."""
        self._arrays = [np.empty(0, type) for type in _TYPES]

    def of(self, batch: Batch) -> Context:
        """The arrays are reused for the next batch."""
        if len(batch) > len(self._arrays[0]):
            self._arrays = [np.empty(len(batch), type) for type in _TYPES]
        context = Context(*(array[: len(batch)] for array in self._arrays))  # type: ignore[arg-type]
        self.state.advance(batch, 0, len(batch), _replay.Context(context))
        return context
