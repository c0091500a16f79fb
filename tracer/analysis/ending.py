"""Where each thread was when a run was cut short."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracer.binary.dwarf.lines import Line
from tracer.trace.program import Program
from tracer.trace.state import OpenFrame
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
    """The instruction at which the run stopped, or the one that jumped to where there is no code."""


def ending_of(trace: Trace) -> Ending:
    program, recording = trace.program, trace.recording
    state = trace.state_at(trace.steps)
    has_code = program.module_at(recording.pc) or program.read(recording.pc, 1)
    pc = recording.pc if has_code else state.pc
    stacks = {}
    for thread in sorted({*state.thread_sps(), recording.thread}):
        frames = state.frames(thread)
        if thread == recording.thread:
            stacks[thread] = _positions(program, frames, pc)
        elif frames:
            stacks[thread] = _positions(program, frames, None)
    return Ending(recording.thread, stacks, pc)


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
    function, positions = frame.function, []
    if pc is None or not function.user:
        return [Position(function.name, function.user, pc or function.start, None)]
    line, described = program.line_at(pc), program.subprogram(function)
    for call in reversed(described.inlined_at(pc - program.bias(function)) if described else []):
        positions.append(Position(call.name, True, pc, line, inlined=True))
        line = line and Line(line.file, call.call_line)
    return [*positions, Position(function.name, True, pc, line)]
