"""Where each thread was when a run was cut short."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from tracer.binary.dwarf.lines import Line
from tracer.record.events import Kind, Via
from tracer.trace.program import Program
from tracer.trace.state import OpenFrame, State
from tracer.trace.trace import Trace


@dataclass(frozen=True)
class Position:
    """How far an open frame has got."""

    function: str
    user: bool
    pc: int
    line: Line | None
    inlined: bool = False


@dataclass(frozen=True)
class Ending:
    thread: int
    """The one that ran last."""
    stacks: dict[int, list[Position]]
    """Each live thread's open calls, innermost first."""
    pc: int
    """The instruction at which it stopped."""


def ending_of(trace: Trace) -> Ending:
    program, recording = trace.program, trace.recording
    # A signal is blamed on the last instruction, which may have trapped or jumped into the void.
    blamed = recording.outcome.reason == "signal" and not recording.interrupted
    state, last_pc = _last_state(trace, before_last_instruction=blamed)
    pc = last_pc if blamed and state.thread == recording.thread else recording.pc
    stacks = {}
    for thread in sorted({*state.thread_sps(), recording.thread}):
        frames = state.frames(thread)
        if thread == recording.thread:
            stacks[thread] = _positions(program, frames, pc)
        elif frames:
            stacks[thread] = _positions(program, frames, None)
    return Ending(recording.thread, stacks, pc)


def _last_state(trace: Trace, before_last_instruction: bool) -> tuple[State, int]:
    """The frames that were open at the end, and the last instruction that ran."""
    state, pc, closing = State(trace.arch, trace.program.functions, memory=False), 0, False
    for batch in trace.batches():
        stop = bisect_left(batch.step, trace.steps)
        while stop < len(batch) and not before_last_instruction:
            if (batch.kind[stop], batch.flag[stop]) == (Kind.LEAVE, Via.EXIT):
                break
            stop += 1
        if not closing:
            state.advance(batch, 0, stop)
        closing, pc = closing or stop < len(batch), batch.pc[-1]
    return state, pc


def _positions(program: Program, frames: Sequence[OpenFrame], pc: int | None) -> list[Position]:
    known: dict[tuple[int, int], list[Position]] = {}
    positions = []
    for frame in reversed(frames):
        key = frame.function.start, pc or 0
        if key not in known:
            known[key] = _within(program, frame, pc)
        positions += known[key]
        pc = frame.caller_pc
    return positions


def _within(program: Program, frame: OpenFrame, pc: int | None) -> list[Position]:
    """A frame, after the calls that were inlined into it."""
    function = frame.function
    if pc is None:
        return [Position(program.short_name(function), function.user, function.start, None)]
    return [
        Position(call.name, function.user, pc, call.line, call.inlined is not None)
        for call in program.source_calls(function, pc)
    ]
