"""The Python interface: `tracer.export`."""

from pathlib import Path
from typing import Unpack

from tracer import launch
from tracer.api import Options, StrPath, host_for, request_for
from tracer.errors import UsageError
from tracer.render.export.exporter import Exporter
from tracer.render.export.formats import choose
from tracer.trace.trace import Trace


def export(
    target: Trace | StrPath,
    *more: StrPath,
    output: StrPath,
    to: str | None = None,
    **options: Unpack[Options],
) -> None:
    """Write a trace, or a run of whatever `tracer.run` takes, for another tool.

    `to` is `perfetto`, `speedscope`, `tenet`, `jsonl` or `parquet`; by default `output`'s ending.
    """
    format = choose(to, Path(output))
    request = request_for(() if isinstance(target, Trace) else (target, *more), options)
    with Exporter(format, Path(output), request.max_size) as exporter:
        if isinstance(target, Trace):
            if more or options.keys() - {"max_size"}:
                raise UsageError("a trace cannot be built or run another way", "Give it alone.")
            target.require(format.detail, f"exporting to {format.name}")
            exporter.start(target.program)
            for batch in target.batches():
                exporter.feed(batch)
            recording = target.recording
        else:
            detail = format.detail_for(request.is_stored, options.get("detail"))
            request = request.with_detail(detail)
            _, _, recording = launch.fold(request, host_for(options), exporter.start, format.name)
            if recording.interrupted and not request.is_stored:
                raise KeyboardInterrupt
        exporter.finish(recording)
