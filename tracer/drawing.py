"""The Python interface: `tracer.frames` and `tracer.stack`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from tracer import api
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Layout
from tracer.analysis.moment import parse_where
from tracer.analysis.picture import DEFAULT_FRAMES, Picture, picture_at
from tracer.api import Options, StrPath
from tracer.errors import UsageError
from tracer.record.events import Detail
from tracer.render.diagram.build import layout_diagram, picture_diagram
from tracer.render.diagram.drawable import Drawable
from tracer.render.diagram.model import Diagram
from tracer.trace.trace import Trace


@dataclass(frozen=True, repr=False)
class Frame(Drawable, Layout):
    """A layout that draws itself."""

    def diagrams(self) -> list[Diagram]:
        return [layout_diagram(self)]


@dataclass(frozen=True, repr=False)
class Frames(Drawable):
    """The frames of a run, by position or by name."""

    functions: Sequence[Frame]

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
        return {"functions": [frame.to_json() for frame in self]}


@dataclass(frozen=True, repr=False)
class Stack(Drawable, Picture):
    """A picture of the stack that draws itself."""

    def diagrams(self) -> list[Diagram]:
        return [picture_diagram(self)]


def frames(*targets: Trace | StrPath, **options: Unpack[Options]) -> Frames:
    """The frame of each user function that ran, from a trace or from what `tracer.run` takes."""
    return frames_of(Layouts.of(_trace(targets, options, Detail.WRITES)).all())


def stack(
    *targets: Trace | StrPath,
    at: str | int = "peak",
    depth: int = DEFAULT_FRAMES,
    **options: Unpack[Options],
) -> Stack:
    """The whole stack at a moment, which is given as to `--at`, or as a step's number."""
    where = parse_where(f"step:{at}" if isinstance(at, int) else at)
    return Stack(**vars(picture_at(_trace(targets, options, where.detail), where, depth)))


def frames_of(layouts: Sequence[Layout]) -> Frames:
    return Frames([Frame(**vars(layout)) for layout in layouts])


def _trace(targets: Sequence[Trace | StrPath], options: Options, detail: Detail) -> Trace:
    paths = [Path(target) for target in targets if not isinstance(target, Trace)]
    if len(paths) == len(targets):
        options.setdefault("detail", "steps" if detail == Detail.STEPS else "writes")
        return api.run(*paths, **options)
    if len(targets) > 1 or options or not isinstance(targets[0], Trace):
        raise UsageError("a trace is drawn as it is", "Give it alone, with no options.")
    return targets[0]
