"""Takes the figures of runs from traces and from a data directory."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tracer.analysis.bound.bounds import Bounds
from tracer.analysis.bound.measured import Comparison, Runs
from tracer.analysis.bound.table import Figures
from tracer.analysis.report.figures import Figure, FunctionId
from tracer.analysis.report.merge import merge
from tracer.analysis.report.store import digest_of
from tracer.binary.elf import Image
from tracer.errors import TracerError, UsageError
from tracer.notices import Notice, Topic

if TYPE_CHECKING:
    from tracer.trace.trace import Trace


def compared(
    bounds: Bounds, traces: "Sequence[Trace]", data: str | os.PathLike[str] | None
) -> tuple[Comparison, list[Notice]]:
    """With a notice if the runs are not of this very file."""
    image = bounds.linked.program.image
    if not image.arch.runs:
        raise UsageError(f"no run can be of {image.name}: it is built for {image.arch.name}")
    parts = [_of_trace(bounds, trace) for trace in traces]
    parts += [_of_directory(bounds, Path(data))] if data else []
    runs = Runs(
        [figure for part, _ in parts for figure in part.functions],
        [figure for part, _ in parts for figure in part.library],
        frozenset(call for part, _ in parts for call in part.calls),
    )
    if not {figure.name for figure in runs.functions} & {each.name for each in bounds.functions}:
        raise TracerError(
            f"none of the functions of {image.name} ran in these runs", "Give runs of this program."
        )
    cause = f"some runs are of another build than {image.name}, whose frames may differ"
    notices = [] if all(same for _, same in parts) else [Notice(Topic.REMARK, image.name, cause)]
    return Comparison(bounds, runs), notices


def images_of(trace: "Trace") -> list[Image]:
    """The program, and then the user's own libraries."""
    modules = trace.program.modules
    if not modules or not modules[0].data:
        raise TracerError("this trace does not hold its program", "Give the program beside it.")
    return [Image(each.data, each.name, each.debug_files) for each in modules if each.data]


def _of_trace(bounds: Bounds, trace: "Trace") -> tuple[Runs, bool]:
    from tracer.analysis.usage.measure import usage_of

    usage, image = usage_of(trace), bounds.linked.program.image
    _require_arch(image, {trace.program.arch.name})
    same = [p for p in usage.programs if any(module.data == image.data for module in p.modules)]
    ours = {id(f) for program in same or usage.programs[:1] for f in program.functions}
    figures: dict[bool, list[Figure]] = {True: [], False: []}
    for use in (use for use in usage.functions if id(use.function) in ours):
        figure = Figure(FunctionId(use.name), use.size, use.peak, nesting=use.nesting)
        figures[use.function.user].append(figure)
    calls = frozenset((a.name, b.name) for a, b, _ in usage.calls if id(a) in ours)
    return Runs(figures[True], figures[False], calls), bool(same)


def _of_directory(bounds: Bounds, directory: Path) -> tuple[Runs, bool]:
    """A suite's other programs have functions of the same names, in other files."""
    merged, image = merge(directory), bounds.linked.program.image
    _require_arch(image, {build.arch for build in merged.builds})
    id_of = Figures(bounds).id_of
    ours = {id_of(function) for function in (*bounds.nodes, *bounds.unreached)}
    runs = Runs(
        [figure for figure in merged.functions if figure.function in ours],
        merged.library,
        frozenset((a.name, b.name) for a, b, _ in merged.calls if a in ours),
    )
    return runs, any(build.digest == digest_of(image.data) for build in merged.builds)


def _require_arch(image: Image, ran: set[str]) -> None:
    if ran and image.arch.name not in ran:
        raise UsageError(
            f"{image.name} is built for {image.arch.name}, and the runs for {min(ran)}",
            "Give the runs of the same build.",
        )
