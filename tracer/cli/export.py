"""`tracer export`: write a run in the format of another tool."""

import argparse
from pathlib import Path

from tracer.analysis.cut_short import cut_short
from tracer.cli.arguments import add_target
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


def main(arguments: argparse.Namespace) -> int:
    format = choose(arguments.to, arguments.output)
    session = Session(arguments, format.output(arguments.output))
    detail = format.detail_for(session.request.is_stored, arguments.detail)
    with Exporter(format, arguments.output, session.request.max_size) as exporter:
        _, recording = session.fold(detail, exporter.start)
        exporter.finish(recording)
    if crash := cut_short(recording.outcome):
        tell(crash)
    return 0
