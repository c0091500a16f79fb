"""`tracer run`: list a run, or store it."""

import argparse
from pathlib import Path

from tracer.cli.arguments import add_target
from tracer.cli.messages import tell
from tracer.cli.session import Session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="store the trace: .parquet or .jsonl"
    )
    parser.add_argument(
        "--detail",
        choices=("frames", "writes", "steps"),
        help="record frames alone, writes too (the default), or each user instruction too",
    )


def main(arguments: argparse.Namespace) -> int:
    outcome = Session(arguments).store(arguments.output).outcome
    if outcome.message:
        tell(f"{outcome.message}\n{outcome.fix}")
    return outcome.status
