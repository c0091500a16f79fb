"""The step at which to show a peak."""

import numpy as np

from tracer.analysis.usage.measure import Peak
from tracer.record.events import Kind, Store, Via
from tracer.trace.trace import Trace


def peak_step(trace: Trace, peak: Peak) -> int:
    """The last step at which the deepest frame stands at its lowest stack pointer.

    By then its locals are filled in, and its epilogue has not begun.
    """
    reached = peak.low == peak.cfa - trace.arch.word
    for batch in trace.batches():
        if not len(batch) or batch.step[-1] < peak.entered:
            continue
        kind, flag = np.asarray(batch.kind), np.asarray(batch.flag)
        moves = (kind == Kind.SP) | ((kind == Kind.WRITE) & (flag == Store.PUSH))
        own = np.asarray(batch.frame) == peak.frame
        rows = np.flatnonzero(own & (moves | (kind == Kind.LEAVE)))
        lowest = moves[rows] & (np.asarray(batch.addr)[rows] == peak.low)
        if not reached and lowest.any():
            reached, first = True, lowest.argmax()
            rows, lowest = rows[first:], lowest[first:]
        # Without moves of the stack pointer in the trace, only the frame's end is known.
        later = rows[~lowest] if reached else rows[~moves[rows]]
        if len(later):
            row = int(later[0])
            still_open = kind[row] == Kind.LEAVE and flag[row] == Via.EXIT
            return max(batch.step[row] - (not still_open), peak.entered)
    return peak.left
