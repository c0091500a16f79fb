"""`tracer.export`."""

from pathlib import Path
from typing import Unpack

from tracer import launch
from tracer.api.options import Options, StrPath
from tracer.api.targets import Target, fold, resolve
from tracer.render.export.exporter import Exporter
from tracer.render.export.formats import choose
from tracer.trace.trace import Trace


def export(
    *targets: Target, output: StrPath, to: str | None = None, **options: Unpack[Options]
) -> None:
    """Write a run for another tool.

    `to` is `perfetto`, `speedscope`, `tenet`, `jsonl` or `parquet`; by default `output`'s ending.
    """
    format = choose(to, Path(output))
    max_size = options.pop("max_size", launch.DEFAULT_MAX_SIZE)
    source = resolve(targets, options)
    format.output(Path(output)).check(() if isinstance(source, Trace) else source.inputs)
    is_recorded = isinstance(source, Trace) or source.is_stored
    detail = format.detail_for(is_recorded, options.get("detail"))
    with Exporter(format, Path(output), max_size) as exporter:
        start, purpose = exporter.start, f"exporting to {format.name}"
        _, recording = fold(targets, options, detail, start, purpose, objects=format.is_native)
        exporter.finish(recording)
