"""Times whole processes, and prints tables of the results."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

TRACER = Path(sys.executable).with_name("tracer")
PEER_FAILS = "cannot run it"

Command = Sequence[object]


@dataclass(frozen=True)
class Timing:
    seconds: float
    processor_seconds: float
    megabytes: float
    """Peak resident memory."""
    status: int
    output: bytes


def measure(*commands: Command, repeats: int = 1) -> Timing:
    """Run commands one after another, `repeats` times, and keep the median round."""
    rounds = []
    for _ in range(repeats):
        parts = [_run(command) for command in commands]
        seconds, status = sum(p.seconds for p in parts), max(p.status for p in parts)
        busy, memory = sum(p.processor_seconds for p in parts), max(p.megabytes for p in parts)
        rounds.append(Timing(seconds, busy, memory, status, parts[0].output))
    return median(rounds)


def median(rounds: Sequence[Timing]) -> Timing:
    return sorted(rounds, key=lambda timing: timing.seconds)[len(rounds) // 2]


def in_turns(*jobs: Callable[[], Timing], rounds: int) -> list[Timing]:
    """Each job's median. Taking turns shares out the slow spells of a busy host."""
    timings = [[job() for job in jobs] for _ in range(rounds)]
    return [median(each) for each in zip(*timings, strict=True)]


def tracer(*arguments: object, repeats: int = 3) -> Timing:
    timing = measure([TRACER, *arguments], repeats=repeats)
    if timing.status:
        raise SystemExit(f"tracer {' '.join(map(str, arguments))} gave {timing.status}")
    return timing


def ratio(peer: Timing, own: Timing, expected: bytes = b"") -> str:
    """How many times faster tracer was. A peer that did not do the job gets no figure."""
    if peer.status or not peer.output.endswith(expected):
        return PEER_FAILS
    return f"{peer.seconds / own.seconds:.1f}x ({peer.seconds:.2f} s)"


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def _run(command: Command) -> Timing:
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as usage:
        # A child of this large process would inherit its peak, so GNU time stands between.
        words = ["time", "-q", "--format=%U %S %M", f"--output={usage.name}", *map(str, command)]
        start = time.perf_counter()
        status = subprocess.call(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        seconds = time.perf_counter() - start
        head = os.pread(output.fileno(), 4096, 0)
        user, system, kilobytes = map(float, usage.read().split())
        return Timing(seconds, user + system, kilobytes / 1024, abs(status), head)
