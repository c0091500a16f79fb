"""`tracer.frames` and `tracer.stack`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack, cast

from tracer import launch
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Layout, Slot
from tracer.analysis.moment import parse_where
from tracer.api.options import Options, host_for
from tracer.api.picking import in_a_process, trace_for
from tracer.api.targets import Target, fold, resolve
from tracer.binary.usercode import UserRules
from tracer.record.events import Detail
from tracer.render.diagram.build import layout_diagram, picture_diagram
from tracer.render.diagram.drawable import Drawable
from tracer.render.diagram.model import Diagram
from tracer.render.diagram.picture import DEFAULT_FRAMES, Picture, picture_at
from tracer.render.names import layout_json, slot_json, slot_text
from tracer.trace.processes import PerProgram
from tracer.trace.trace import Trace


class DescribedSlot(Slot):
    @property
    def description(self) -> str:
        return slot_text(self)

    def to_json(self) -> dict[str, Any]:
        return slot_json(self)


@dataclass(frozen=True, repr=False)
class Frame(Drawable, Layout):
    """A layout that draws itself."""

    slots: tuple[DescribedSlot, ...]

    @classmethod
    def of(cls, layout: Layout) -> "Frame":
        slots = tuple(DescribedSlot(**vars(slot)) for slot in layout.slots)
        return cls(**vars(replace(layout, slots=slots)))

    def slot_at(self, offset: int) -> DescribedSlot | None:
        return cast(DescribedSlot | None, super().slot_at(offset))

    def to_json(self) -> dict[str, Any]:
        return layout_json(self)

    def diagrams(self) -> list[Diagram]:
        return [layout_diagram(self)]


@dataclass(frozen=True, repr=False)
class Frames(Drawable):
    """The frames of a run, or of code that did not run, by position or by name."""

    functions: Sequence[Frame]
    ran: bool = True

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.functions)

    def __len__(self) -> int:
        return len(self.functions)

    def __contains__(self, name: object) -> bool:
        return any(frame.name == name for frame in self)

    def __getitem__(self, key: str | int) -> Frame:
        if isinstance(key, int):
            return self.functions[key]
        return {frame.name: frame for frame in reversed(self.functions)}[key]

    def diagrams(self) -> list[Diagram]:
        return [layout_diagram(frame) for frame in self]

    def to_json(self) -> dict[str, Any]:
        return {"ran": self.ran, "functions": [frame.to_json() for frame in self]}


@dataclass(frozen=True, repr=False)
class Stack(Drawable, Picture):
    """A picture of the stack that draws itself."""

    def diagrams(self) -> list[Diagram]:
        return [picture_diagram(self)]


def frames(*targets: Target, run: bool = True, **options: Unpack[Options]) -> Frames:
    """The frame of each user function that ran; of every one, if the target is not run."""
    source, purpose = resolve(targets, options), "laying out frames"
    start = partial(PerProgram, start=Layouts)
    if isinstance(source, Trace):
        if not run:
            return frames_of(Layouts.predicted(source.program, UserRules()).all(), ran=False)
        programs, _ = fold(targets, options, Detail.WRITES, start, purpose)
    else:
        request = replace(source.with_detail(Detail.WRITES), runs=run)
        result = launch.fold_or_read(request, host_for(options), start, purpose)
        if isinstance(result, launch.Unrun):
            return frames_of(Layouts.predicted(result.program, request.rules).all(), ran=False)
        programs, _ = result
    return frames_of([layout for layouts in programs.folds.values() for layout in layouts.all()])


def stack(
    *targets: Target,
    at: str | int = "peak",
    depth: int = DEFAULT_FRAMES,
    **options: Unpack[Options],
) -> Stack:
    """The whole stack at a moment, which is given as to `--at`, or as a step's number."""
    where = parse_where(f"step:{at}" if isinstance(at, int) else at)
    trace = trace_for(
        resolve(targets, options), host_for(options), where, "drawing the stack there"
    )
    _, picture = in_a_process(trace, where, lambda part: picture_at(part, where, depth))
    return Stack(**vars(picture))


def frames_of(layouts: Sequence[Layout], ran: bool = True) -> Frames:
    return Frames(list(map(Frame.of, layouts)), ran)
