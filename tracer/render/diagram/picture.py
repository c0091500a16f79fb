"""The whole stack of one thread at one moment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

from tracer.analysis.addresses import Activation, CallStack
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.moment import Moment, Where, find_moment, parse_where
from tracer.analysis.objects.history import objects_of
from tracer.analysis.objects.model import NEVER
from tracer.analysis.objects.reach import Reach
from tracer.analysis.objects.variables import PointerVariables
from tracer.analysis.rows import frame_rows, rows_above
from tracer.arch import Arch
from tracer.binary.dwarf.lines import Line
from tracer.binary.names import is_standard_template, spellings
from tracer.errors import TracerError
from tracer.render.cells import Cell, Cells
from tracer.render.diagram.objects import ObjectPicture
from tracer.render.names import label_text
from tracer.render.values import Values
from tracer.trace.state import OpenFrame
from tracer.trace.trace import Trace

DEFAULT_FRAMES = 9
_LARGEST_SIGNAL_FRAME = 4096


@dataclass(frozen=True)
class FramePicture:
    """A user frame with its cells; or, with none, an inlined call or several frames as one."""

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
    inlined: bool = False
    """It has no bytes of its own: its variables are among the cells of the frame before it."""

    def to_json(self) -> dict[str, Any]:
        keys = "name", "user", "cfa", "size", "fp", "count", "inlined"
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
    objects: tuple[ObjectPicture, ...] = ()
    """The globals and the heap blocks. Each comes before those that it leads to."""

    def to_json(self) -> dict[str, Any]:
        keys = "description", "step", "thread", "pc", "sp", "fp"
        frames = [frame.to_json() for frame in self.frames]
        objects = [each.to_json() for each in self.objects]
        return {key: getattr(self, key) for key in keys} | {"frames": frames, "objects": objects}


def picture_at(trace: Trace, where: str | Where, most_frames: int = DEFAULT_FRAMES) -> Picture:
    """Past `most_frames` user frames, those in the middle are folded; 0 means no limit."""
    where = parse_where(where) if isinstance(where, str) else where
    return _Painter(trace, find_moment(trace, where), where.name).picture(most_frames)


class _Painter:
    def __init__(self, trace: Trace, moment: Moment, asked: str) -> None:
        self._program, self._moment, self._asked = trace.program, moment, asked
        with Layouts.alongside(trace) as (self._layouts, once):
            state = once.state_at(moment.step, writers=True)
        self._stack = stack = CallStack.of(state, moment.thread)
        self._frames = stack.frames
        if not stack.frames:
            raise TracerError(f"no frame is open at step {moment.step:,}", "Choose a later step.")
        running = stack if stack.thread == state.thread else CallStack.of(state)
        self._state, objects = state, objects_of(trace, self._layouts)
        self._values = Values(self._layouts, state, lambda: running, objects=objects)
        self._cells = Cells(trace.program, state, self._values)

    def picture(self, most_frames: int) -> Picture:
        frames, moment, stack = tuple(self._pictures(most_frames)), self._moment, self._stack
        state, sp = self._state, stack.sp
        if state.returned_handler and stack.thread == state.thread:
            frames, sp = (*frames, *self._signal_frame(state.returned_handler)), state.sp
        where = moment.step, stack.thread, stack.pc, sp
        shown = self._fp(frames), frames, tuple(self._objects())
        return Picture(self._program.arch, moment.description, *where, *shown)

    def _objects(self) -> Iterator[ObjectPicture]:
        values, state, line_at = self._values, self._state, cache(self._program.line_at)
        reach = Reach(values.objects, values.addresses, state, state.step)
        standings = reach.standings(self._stack, PointerVariables(self._layouts))
        for held in sorted(standings, key=lambda each: each.address * (not each.number) or NEVER):
            yield ObjectPicture.of(held, standings[held], line_at(held.site), state, values)

    def _pictures(self, most: int) -> Iterator[FramePicture]:
        user = [n for n, frame in enumerate(self._frames) if self._is_drawn(frame)]
        folded = range(0)
        if 0 < most < len(user):
            outer = most // 3
            folded = range(user[outer], user[outer - most])

        def kind(number: int) -> str:
            return "folded" if number in folded else "user" * self._is_drawn(self._frames[number])

        for shown, run in groupby(range(len(self._frames)), kind):
            numbers = list(run)
            for number in numbers if shown == "user" else ():
                yield from self._signal_frame(self._frames[number])
                yield from self._user_frame(number, number + 1 not in folded)
            if shown != "user":
                yield self._folded(numbers)

    def _is_drawn(self, frame: OpenFrame) -> bool:
        """The C++ library's frames fold as others' do, unless one was asked for by name."""
        name = frame.function.name
        is_folded = is_standard_template(name) and self._asked not in spellings(name)
        return frame.function.user and not is_folded

    def _signal_frame(self, handler: OpenFrame) -> Iterator[FramePicture]:
        """The registers that the kernel saved above a handler, and the red zone that it skipped."""
        if handler.caller_sp != handler.cfa:
            size = handler.caller_sp - handler.cfa
            # On a stack of the handler's own, the distance means nothing.
            size = size if 0 < size < _LARGEST_SIGNAL_FRAME else 0
            yield FramePicture("signal frame", False, handler.cfa + size, size, count=0)

    def _folded(self, numbers: Sequence[int]) -> FramePicture:
        frames = [self._frames[number] for number in numbers]
        names, user = [frame.function.name for frame in frames], self._is_drawn(frames[0])
        commonest = (name for name, _ in Counter(names).most_common(3))
        name = ", ".join(commonest) if user else self._library_name(frames[0])
        # A signal handler may run on another stack.
        size = max(frames[0].cfa - self._stack.position(numbers[-1])[0], 0)
        return FramePicture(name, user, frames[0].cfa, size, count=len(frames))

    def _library_name(self, frame: OpenFrame) -> str:
        name = self._program.short_name(frame.function)
        return spellings(name)[-1] if frame.function.user else name

    def _user_frame(self, number: int, callee_shown: bool) -> Iterator[FramePicture]:
        """A frame, and then the calls that are inlined where it stands."""
        frame = self._frames[number]
        at = self._values.addresses.activation(frame, *self._stack.position(number))
        if callee_shown and number + 1 < len(self._frames):
            rows = rows_above(self._layouts, at, self._frames[number + 1])
        else:
            rows = frame_rows(at)
        cells = tuple(self._cells.cell(row, frame) for row in rows)
        host, *inlined = reversed(self._program.source_calls(frame.function, at.pc))
        size = frame.cfa - at.sp
        yield FramePicture(host.name, True, frame.cfa, size, cells, host.line, _frame_pointer(at))
        for call in inlined:
            yield FramePicture(call.name, True, frame.cfa, 0, line=call.line, inlined=True)

    def _fp(self, frames: Sequence[FramePicture]) -> int | None:
        """A function that has not touched the register still has its caller's."""
        for frame in (each for each in reversed(frames) if not each.inlined):
            saves = any(cell.row.label.name == self._program.arch.fp for cell in frame.cells)
            if frame.fp is not None or saves or not frame.cells:
                return frame.fp
        return None


def _frame_pointer(at: Activation) -> int | None:
    offset = at.fitted.layout.fp_offset
    model = at.fitted.facts.model
    if offset is None or model.address_in(at.pc, model.arch.fp) != model.fp_offset:
        return None
    return at.frame.cfa + offset


def _cell_json(cell: Cell) -> dict[str, Any]:
    row, label = cell.row, cell.row.label
    return {
        "address": cell.address,
        "offset": row.offset,
        "size": row.size,
        "place": row.place,
        "role": label.role,
        "name": None if label.out_of_scope else label.name,
        "type": str(label.type) if label.type and not label.out_of_scope else None,
        "description": label_text(label),
        "value": cell.value,
        "idle": row.idle,
        "stale": cell.stale,
        "left_by": cell.left_by,
        "points_to": cell.points_to,
    }
