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

_TASKS = {
    "See a stack": {
        "view": "step through a run in a browser, forwards and backwards",
        "run": "list a run's calls and stack writes, or store them with -o",
        "frames": "draw each function's frame, with a role for every byte",
        "stack": "draw the whole stack, with its values, at one moment",
        "export": "write a run for Perfetto, speedscope or Tenet, or convert it",
    },
    "Compare builds": {
        "diff": "compare two builds: each frame, and where each variable went",
    },
    "Find bugs": {
        "check": "report stack bugs, each at the instruction that commits it",
        "why": "list who wrote a variable or an address, latest first",
        "residue": "find what a secret leaves in the stack once a call has returned",
    },
    "Measure stack use, and guard it in CI": {
        "usage": "measure the peak stack use of one run, and hold it to a budget",
        "exec": "run a test with its real files, and keep its figures for `report`",
        "report": "hold the figures that `exec` kept to budgets and a baseline",
        "bound": "work out the worst case with no run, for firmware too",
        "snapshot": "compare a run's frames and writes with a committed snapshot",
    },
    "Set up": {
        "doctor": "check the compiler and its libraries, and say what to install",
        "completion": "print a script that completes tracer's commands in bash or zsh",
    },
}
COMMANDS = {name: summary for task in _TASKS.values() for name, summary in task.items()}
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
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description=_overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Start with `tracer run prog.c -m32`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"tracer {__version__}")
    # argparse cannot group commands, so the description lists them in its place.
    subparsers = parser.add_subparsers(
        prog="tracer",
        dest="command",
        metavar="COMMAND",
        required=True,
        help=None if complete else argparse.SUPPRESS,
    )
    for name, summary in COMMANDS.items():
        command = subparsers.add_parser(name, help=summary)
        if complete:
            _with_arguments(name, command)
    return parser


def _overview() -> str:
    lines = ["See what a C program does to its stack."]
    for task, commands in _TASKS.items():
        lines += ["", f"{task}:", *(f"  {name:12}{words}" for name, words in commands.items())]
    return "\n".join(lines)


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
        # The terminal is the test's too, so there is no progress line.
        arguments = parser.parse_args(argv[1:])
        return int(arguments.main(arguments))
    from tracer.cli.arguments import parse
    from tracer.cli.progress import PROGRESS

    arguments = parse(parser, argv[1:])
    with PROGRESS.shown():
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
