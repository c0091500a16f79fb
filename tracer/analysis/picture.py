"""The whole stack of one thread at one moment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tracer.analysis.cells import Cell, Cells, frame_rows, rows_above
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.moment import Moment, Where, find_moment, parse_where
from tracer.analysis.values import Values
from tracer.arch import Arch
from tracer.binary.dwarf.lines import Line
from tracer.errors import TracerError
from tracer.trace.state import OpenFrame
from tracer.trace.trace import Trace

DEFAULT_FRAMES = 9
_LARGEST_SIGNAL_FRAME = 4096


@dataclass(frozen=True)
class FramePicture:
    """A user frame with its cells, or several frames folded into one with none."""

    name: str
    user: bool
    cfa: int
    size: int
    """From its CFA down to the next frame's, or to the stack pointer."""
    cells: tuple[Cell, ...] = ()
    """Highest first. They begin with its stack arguments, and end above its callee's."""
    line: Line | None = None
    fp: int | None = None
    """Its frame pointer, once that is set."""
    count: int = 1
    """How many frames it stands for; 0 for what the kernel puts above a signal handler."""

    def to_json(self) -> dict[str, Any]:
        keys = "name", "user", "cfa", "size", "fp", "count"
        file, line = self.line or (None, None)
        more = {"file": file, "line": line, "cells": [_cell_json(cell) for cell in self.cells]}
        return {key: getattr(self, key) for key in keys} | more


@dataclass(frozen=True)
class Picture:
    arch: Arch
    description: str
    """`just before add returns`."""
    step: int
    thread: int
    pc: int
    sp: int
    fp: int | None
    """The frame pointer register, if it is known to point at a frame."""
    frames: tuple[FramePicture, ...]
    """Outermost first."""

    def to_json(self) -> dict[str, Any]:
        keys = "description", "step", "thread", "pc", "sp", "fp"
        frames = [frame.to_json() for frame in self.frames]
        return {key: getattr(self, key) for key in keys} | {"frames": frames}


def picture_at(trace: Trace, where: str | Where, most_frames: int = DEFAULT_FRAMES) -> Picture:
    """Past `most_frames` user frames, those in the middle are folded; 0 means no limit."""
    moment = find_moment(trace, parse_where(where) if isinstance(where, str) else where)
    return _Painter(trace, moment).picture(most_frames)


class _Painter:
    def __init__(self, trace: Trace, moment: Moment) -> None:
        self._program, self._moment = trace.program, moment
        with Layouts.alongside(trace) as (self._layouts, once):
            state = once.state_at(moment.step, writers=True)
        self._thread = state.thread if moment.thread is None else moment.thread
        self._frames = frames = state.frames(self._thread)
        if not frames:
            raise TracerError(f"no frame is open at step {moment.step:,}", "Choose a later step.")
        self._sp = state.thread_sps()[self._thread]
        # Nothing on the stack changes before the next event, so the picture holds up to there.
        thread, pc = state.upcoming or (None, 0)
        self._pc = pc if thread == self._thread else state.pc
        self._cells = Cells(self._layouts, state, Values(self._layouts, state, lambda: frames))

    def picture(self, most_frames: int) -> Picture:
        frames, moment = tuple(self._pictures(most_frames)), self._moment
        where = moment.step, self._thread, self._pc, self._sp
        return Picture(self._program.arch, moment.description, *where, self._fp(frames), frames)

    def _pictures(self, most: int) -> Iterator[FramePicture]:
        user = [n for n, frame in enumerate(self._frames) if frame.function.user]
        folded = range(0)
        if 0 < most < len(user):
            outer = most // 3
            folded = range(user[outer], user[outer - most])

        def kind(number: int) -> str:
            return "folded" if number in folded else "user" * self._frames[number].function.user

        for shown, run in groupby(range(len(self._frames)), kind):
            numbers = list(run)
            for number in numbers if shown == "user" else ():
                yield from self._signal_frame(self._frames[number])
                yield self._user_frame(number, number + 1 not in folded)
            if shown != "user":
                yield self._folded(numbers)

    def _signal_frame(self, handler: OpenFrame) -> Iterator[FramePicture]:
        """The registers that the kernel saved above a handler, and the red zone that it skipped."""
        if handler.caller_sp != handler.cfa:
            size = handler.caller_sp - handler.cfa
            # On a stack of the handler's own, the distance means nothing.
            size = size if 0 < size < _LARGEST_SIGNAL_FRAME else 0
            yield FramePicture("signal frame", False, handler.cfa + size, size, count=0)

    def _folded(self, numbers: Sequence[int]) -> FramePicture:
        frames = [self._frames[number] for number in numbers]
        names, user = [frame.function.name for frame in frames], frames[0].function.user
        commonest = (name for name, _ in Counter(names).most_common(3))
        name = ", ".join(commonest) if user else self._program.short_name(frames[0].function)
        # A signal handler may run on another stack.
        size = max(frames[0].cfa - self._low(numbers[-1]), 0)
        return FramePicture(name, user, frames[0].cfa, size, count=len(frames))

    def _user_frame(self, number: int, callee_shown: bool) -> FramePicture:
        frame, callee, low = self._frames[number], self._callee(number), self._low(number)
        pc = callee.caller_pc if callee else self._pc
        if callee and callee_shown:
            rows = rows_above(self._layouts, frame, callee)
        else:
            rows = frame_rows(self._layouts, frame, low, pc)
        cells = tuple(self._cells.cell(row, frame, pc) for row in rows)
        line, fp = self._program.line_at(pc), self._fp_of(frame, pc, low)
        return FramePicture(frame.function.name, True, frame.cfa, frame.cfa - low, cells, line, fp)

    def _callee(self, number: int) -> OpenFrame | None:
        return self._frames[number + 1] if number + 1 < len(self._frames) else None

    def _low(self, number: int) -> int:
        """A frame's stack pointer."""
        callee = self._callee(number)
        return callee.caller_sp if callee else self._sp

    def _fp_of(self, frame: OpenFrame, pc: int, sp: int) -> int | None:
        fitted = self._layouts.fitted(frame.function, frame.cfa)
        offset = fitted.layout.fp_offset
        if offset is None or frame.cfa + offset < sp or fitted.facts.walk.unwound_sp(pc):
            return None
        return frame.cfa + offset

    def _fp(self, frames: Sequence[FramePicture]) -> int | None:
        """A function that has not touched the register still has its caller's."""
        for frame in reversed(frames):
            saves = any(cell.row.label.name == self._program.arch.fp for cell in frame.cells)
            if frame.fp is not None or saves or not frame.cells:
                return frame.fp
        return None


def _cell_json(cell: Cell) -> dict[str, Any]:
    row, label = cell.row, cell.row.label
    return {
        "address": cell.address,
        "offset": row.offset,
        "size": row.size,
        "place": row.place,
        "role": label.role,
        "name": label.name,
        "type": label.type and str(label.type),
        "description": label.description,
        "value": cell.value,
        "idle": row.idle,
        "stale": cell.stale,
        "left_by": cell.left_by,
        "points_to": cell.points_to,
    }
