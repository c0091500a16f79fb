"""`tracer doctor`: try the toolchain on tiny programs, and give the fix for what fails."""

import argparse
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from tracer.errors import TracerError
from tracer.text import printable

_C = '#include <errno.h>\n#include <stdio.h>\nint main(void) { errno = puts("ok"); }\n'
_CXX = '#include <cstdio>\nint main() { try { throw 1; } catch (int) { std::puts("ok"); } }\n'


class _Trial(NamedTuple):
    title: str
    file: str
    text: str
    flags: str
    needed: bool


_TRIALS = (
    _Trial("64-bit C", "probe.c", _C, "-m64", True),
    _Trial("32-bit C", "probe.c", _C, "-m32", True),
    _Trial("static linking", "probe.c", _C, "-m64 -static", False),
    _Trial("64-bit C++", "probe.cc", _CXX, "-m64", False),
    _Trial("32-bit C++", "probe.cc", _CXX, "-m32", False),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cc", default="gcc", metavar="COMPILER", help="the compiler to check")


def main(arguments: argparse.Namespace) -> int:
    healthy, told = True, set()
    for trial in _TRIALS:
        problem = _try(trial, arguments.cc)
        verdict = "FAILED" if trial.needed else "unavailable (optional)"
        print(f"{trial.title:16}{verdict if problem else 'ok'}", flush=True)
        if problem and problem not in told:
            told.add(problem)
            print(textwrap.indent("\n".join(map(printable, problem.splitlines())), "    "))
        healthy &= not (problem and trial.needed)
    return 0 if healthy else 1


def _try(trial: _Trial, compiler: str) -> str:
    """Build and trace a program. Returns what went wrong, if anything did."""
    from tracer.api.tracing import run

    with tempfile.TemporaryDirectory(prefix="tracer-") as directory:
        source = Path(directory, trial.file)
        source.write_text(trial.text)
        try:
            trace = run(source, flags=trial.flags, cc=compiler, detail="frames")
        except TracerError as error:
            return str(error)
    if (trace.status, trace.stdout) == (0, b"ok\n"):
        return ""
    said = trace.outcome.message or trace.stderr.decode(errors="replace")
    return f"the program built, but ended with status {trace.status}\n{said}\n{trace.outcome.fix}"
