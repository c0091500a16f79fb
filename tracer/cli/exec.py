"""`tracer exec`: run a test as if tracer were not there, and keep its figures for `report`."""

import argparse
import io
import os
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from tracer.cli.messages import tell
from tracer.errors import TracerError
from tracer.linux.real import inheritance

if TYPE_CHECKING:
    from tracer.linux.world import Outcome

_OWN_STACK = 8 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] PROGRAM [ARGUMENT...]"
    add = parser.add_argument
    add("--check", action="store_true", help="look for stack bugs too, which `report` lists")
    add("--data", metavar="DIR", help="the data directory (default: $TRACER_DATA, or .tracer)")
    for option, words in (
        ("--expect-refused", "a system call that the test can do without"),
        ("--user", "count a function or library as user code"),
        ("--not-user", "count one as library code"),
    ):
        add(option, metavar="GLOB", action="append", default=[], help=words)
    add("words", metavar="PROGRAM", nargs=argparse.REMAINDER, help="a test, and all its arguments")


def main(arguments: argparse.Namespace) -> int:
    words = arguments.words[arguments.words[:1] == ["--"] :]
    if not words:
        arguments.parser.error("name the test to run")
    given = inheritance.take()
    # Python has no stream for a descriptor that was closed.
    sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))
    # The limit on the stack is the test's, and may be too small for tracer.
    threading.stack_size(_OWN_STACK)
    with ThreadPoolExecutor(1) as pool:
        outcome, lines, is_right = pool.submit(_run, words, given, arguments).result()
    for line in lines:
        tell(line)
    if not is_right:
        return TracerError.status
    if outcome.signal:
        _die_of(outcome.signal)
    return outcome.status


def _run(
    words: list[str], given: inheritance.Inheritance, arguments: argparse.Namespace
) -> "tuple[Outcome, list[str], bool]":
    # These imports take long enough for a signal to come, which must be the test's.
    from tracer.api.wrapping import Wrapping, run_test
    from tracer.render.verdict import notice_lines

    lists = map(tuple, (arguments.expect_refused, arguments.user, arguments.not_user))
    outcome, verdict = run_test(words, given, Wrapping(arguments.data, arguments.check, *lists))
    return outcome, list(notice_lines(verdict)), verdict.run_passed


def _die_of(number: int) -> None:
    # A core file would be Python's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number} & signal.valid_signals())
