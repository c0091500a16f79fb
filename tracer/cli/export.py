"""`tracer export`: write a run in the format of another tool."""

import argparse
from pathlib import Path

from tracer.analysis.cut_short import cut_short
from tracer.cli.arguments import add_process, add_target
from tracer.cli.messages import tell
from tracer.cli.session import Session
from tracer.render.export.exporter import Exporter
from tracer.render.export.formats import FORMATS, choose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add = parser.add_argument
    add("--to", choices=FORMATS, help="the format (default: by the ending of FILE)")
    add("-o", "--output", type=Path, metavar="FILE", required=True, help="the file to write")
    add("--detail", choices=("frames", "writes", "steps"), help="for jsonl and parquet, as in run")
    add_process(parser)


def main(arguments: argparse.Namespace) -> int:
    format = choose(arguments.to, arguments.output)
    session = Session(arguments, format.output(arguments.output))
    detail = format.detail_for(session.request.is_stored, arguments.detail)
    with Exporter(format, arguments.output, session.request.max_size) as exporter:
        if arguments.process is None:
            _, recording = session.fold(detail, exporter.start, objects=format.is_native)
        else:
            part = session.trace(detail).process(arguments.process)
            recording = part.recording
            part.feed(exporter.start(part.processes))
        exporter.finish(recording)
    if format.name == "tenet" and len(exporter.processes.executions) > 1:
        tell("Tenet shows one program of one process, and this is the first; see --process")
    if crash := cut_short(recording.outcome):
        tell(crash)
    return 0
