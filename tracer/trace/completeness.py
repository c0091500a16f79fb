"""Refuses a stored trace that lacks events, before anything is concluded from the rest."""

import numpy as np

from tracer.record.events import Batch, Kind, Via
from tracer.trace.metadata import DamagedTrace
from tracer.trace.program import Program
from tracer.trace.state import State
from tracer.trace.trace import Trace

_CHANGES_FRAME = [Kind.ENTER.value, Kind.LEAVE.value, Kind.SWITCH.value]


def require_whole(trace: Trace) -> None:
    """Hold the events against each other and the exit record, since format 1 has no count."""
    program, recording = trace.program, trace.recording
    state, steps = State(trace.arch, program.functions, memory=False), _Steps(program)
    frames, functions, last = 0, 0, None
    for batch in filter(None, trace.batches()):
        entries = np.flatnonzero(np.asarray(batch.kind) == Kind.ENTER.value)
        if last is None and (batch.kind[0], batch.step[0]) != (Kind.STACK, 0):
            raise DamagedTrace("its first events are missing")
        # Frames are numbered in the order of their entry, and so are functions.
        if np.any(np.asarray(batch.frame)[entries] != frames + 1 + np.arange(len(entries))):
            raise DamagedTrace("some of its calls are missing")
        frames += len(entries)
        functions = int(np.max(np.asarray(batch.old)[entries] + 1, initial=functions))
        state.apply(batch)
        steps.feed(batch)
        last = batch.kind[-1], batch.flag[-1]
    if state.frames() or state.waiting_frames():
        raise DamagedTrace("some of its frames are never left")
    # An outermost frame that returns to no code leaves none open for the crash.
    crashed = last == (Kind.LEAVE, Via.RET) and recording.outcome.reason != "exited"
    ended = last in (None, (Kind.LEAVE, Via.EXIT)) and state.step == recording.steps
    if functions < len(program.functions) or not (ended or crashed):
        raise DamagedTrace(f"its events stop at step {state.step:,} of {recording.steps:,}")


class _Steps:
    """While one user function runs, each instruction has a `step` event, if any has."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._before = np.zeros((3, 0), np.uint64)

    def feed(self, batch: Batch) -> None:
        rows = np.isin(batch.kind, [Kind.STEP.value, *_CHANGES_FRAME])
        columns = [np.asarray(column)[rows] for column in (batch.kind, batch.step, batch.pc)]
        kind, step, pc = both = np.hstack([self._before, np.array(columns, np.uint64)])
        self._before = both[:, -1:]
        is_step = kind == Kind.STEP.value
        for row in np.flatnonzero(is_step[:-1] & is_step[1:] & (np.diff(step) > 1)):
            before, after = (self._program.function_at(int(at)) for at in pc[row : row + 2])
            if before and before is after:
                raise DamagedTrace(f"the events after step {step[row]:,} are missing")
