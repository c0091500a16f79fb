"""Finds the command, reads its arguments, and turns every failure into a message and a status."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from tracer.cli.messages import show_diagnostics, tell
from tracer.errors import TracerError
from tracer.interruption import signal_behind, sigterm_interrupts
from tracer.version import __version__

COMMANDS = {
    "run": "list a run's calls and stack writes, or store them with -o",
    "frames": "draw each function's frame, with a role for every byte",
    "stack": "draw the whole stack, with its values, at one moment",
    "diff": "compare two builds: each frame, and where each variable went",
    "check": "report stack bugs, each at the write or instruction that commits it",
    "why": "list who wrote a variable or an address, latest first",
    "usage": "measure the peak stack use of each thread, and hold it to a budget",
    "snapshot": "compare stack behaviour with a committed snapshot, or --update it",
    "exec": "run a test as if tracer were not there, and keep its figures for `report`",
    "report": "merge the figures that `exec` left, and hold them to budgets and a baseline",
    "bound": "prove the worst case of each root with no run, for firmware too",
    "view": "step through a run in an interactive page, forwards and backwards",
    "export": "write a run for Perfetto, speedscope or Tenet, or as JSONL or Parquet",
    "doctor": "check the compiler and its libraries, and give the fix for what is missing",
    "completion": "print a script that completes tracer's commands in bash or zsh",
}
"""Each is a module of this package, with `add_arguments(parser)` and `main(arguments)`."""


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with sigterm_interrupts():
            status = _dispatch(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
    except TracerError as error:
        return _report(error)
    except KeyboardInterrupt as interrupt:
        return 128 + signal_behind(interrupt)
    except BrokenPipeError:
        _discard_stdout()
        return 128 + signal.SIGPIPE
    except Exception as error:
        if os.environ.get("TRACER_TRACEBACK"):
            raise
        return _report(_explained(error))
    return status


def build_parser(complete: bool) -> argparse.ArgumentParser:
    """The top parser. A `complete` one knows each command's arguments, and imports them all."""
    parser = argparse.ArgumentParser(
        prog="tracer",
        description="See what a C program does to its stack.",
        epilog="Start with `tracer run prog.c -m32`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"tracer {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = subparsers.add_parser(name, help=summary)
        if complete:
            _with_arguments(name, command)
    return parser


def _with_arguments(name: str, parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    module = import_module(f"tracer.cli.{name}")
    parser.description = f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}."
    parser.allow_abbrev = False
    parser.set_defaults(main=module.main, parser=parser)
    module.add_arguments(parser)
    return parser


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        build_parser(complete=False).parse_args(argv)
    parser = _with_arguments(argv[0], argparse.ArgumentParser(prog=f"tracer {argv[0]}"))
    if argv[0] == "exec":
        # It takes no flags for gcc, and every word after the program is that program's.
        arguments = parser.parse_args(argv[1:])
    else:
        from tracer.cli.arguments import parse

        arguments = parse(parser, argv[1:])
    return int(arguments.main(arguments))


def _explained(error: Exception) -> TracerError:
    if isinstance(error, MemoryError):
        return TracerError("out of memory", "Trace a shorter run, or raise the memory limit.")
    if isinstance(error, OSError):
        if error.filename is None:
            _discard_stdout()
        return TracerError(f"{error.filename or 'cannot write'}: {error.strerror or error}")
    return TracerError(
        f"internal error: {type(error).__name__}: {error}",
        "This is a fault in tracer. TRACER_TRACEBACK=1 shows where it happened.",
    )


def _report(error: TracerError) -> int:
    show_diagnostics(error.diagnostics)
    tell(f"{error.cause}\n{error.fix}")
    return error.status


def _discard_stdout() -> None:
    """Python flushes stdout again as it exits, which must not fail a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
