"""Times tracer beside other tools: `make benchmark`, or `python -m benchmarks.peers JOB...`."""

import argparse
import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import tracer as api
from benchmarks.measure import Command, Timing, in_turns, measure, ratio, table, tracer
from benchmarks.programs import CALL_HEAVY, SMALL, SOURCES, WORKLOADS, Workload
from tracer.record.events import Kind

Rows = Iterator[Sequence[object]]

MASSIF = ("valgrind", "-q", "--tool=massif", "--stacks=yes", "--massif-out-file=massif.out")
MEMCHECK = ("valgrind", "-q")
SAMPLES = "memval_simple", "memtrace_x86_binary"
FORKED_TESTS = 1000


class Jobs:
    def __init__(self, only: str, dynamorio: Path | None) -> None:
        self._workloads = [each for each in WORKLOADS + SMALL if only in str(each)]
        self._dynamorio = dynamorio

    def full(self) -> None:
        headings = "Workload", "Writes", "`run -o`", "Memory", "Bytes an event"
        table("A full trace", (*headings, *(f"`{name}`" for name in SAMPLES)), self._full())

    def usage(self) -> None:
        table("Stack use", ("Workload", "Massif", "`usage`", "`exec`"), self._usage())

    def check(self) -> None:
        table("Finding bugs", ("Workload", "`check`", "Memory", "Memcheck"), self._check())

    def frames(self) -> None:
        headings = "Workload", "Calls", "Command", "Time", "uftrace record + report"
        table("Frames alone", (*headings, "uftrace record"), self._frames())

    def forks(self) -> None:
        headings = "Command", "Time", "Memory", "Memcheck"
        table(f"A Check suite of {FORKED_TESTS:,} forked tests", headings, self._forks())

    def _full(self) -> Rows:
        for workload in self._workloads:
            command = workload.command()
            expected = _native_output(command)
            own = _checked(_tracer("run -o trace.parquet", command, repeats=3), expected)
            writes, events = _count(Kind.WRITE)
            size = Path("trace.parquet").stat().st_size
            peers = (self._sample(name, workload, command) for name in SAMPLES)
            yield (
                *(workload, f"{writes / 1e6:.1f} M", f"{own.seconds:.2f} s"),
                *(f"{own.megabytes:.0f} MB", f"{size / events:.1f}"),
                *(ratio(peer, own, expected) if peer else "not run" for peer in peers),
            )

    def _sample(self, name: str, workload: Workload, command: list[str]) -> Timing | None:
        """A sample writes its log beside itself, so a copy of it runs."""
        if not self._dynamorio:
            return None
        folder = f"bin{workload.bits}"
        with tempfile.TemporaryDirectory(dir=".") as logs:
            client = shutil.copy(self._dynamorio / "samples" / folder / f"lib{name}.so", logs)
            return measure([self._dynamorio / folder / "drrun", "-c", client, "--", *command])

    def _usage(self) -> Rows:
        for workload in self._workloads:
            command = workload.command()
            expected = _native_output(command)
            massif, usage, wrapped = in_turns(
                partial(measure, [*MASSIF, *command]),
                partial(_tracer, "usage", command),
                partial(tracer, "exec", "--data", "data", *command, repeats=1),
                rounds=3,
            )
            owns = usage, _checked(wrapped, expected)
            cells = (f"{massif.seconds / own.seconds:.1f}x ({own.seconds:.2f} s)" for own in owns)
            yield workload, f"{_checked(massif, expected).seconds:.2f} s", *cells

    def _check(self) -> Rows:
        for workload in self._workloads:
            command = workload.command()
            own, memcheck = _tracer("check", command), measure([*MEMCHECK, *command])
            yield workload, f"{own.seconds:.2f} s", f"{own.megabytes:.0f} MB", ratio(memcheck, own)

    def _frames(self) -> Rows:
        commands = "run --detail frames -o trace.parquet", "usage"
        for workload in CALL_HEAVY:
            record = ["uftrace", "record", "--no-libcall", *workload.command("-pg")]
            *owns, both, alone = in_turns(
                *(partial(_tracer, words, workload.command()) for words in commands),
                partial(_uftrace, record, ["uftrace", "report"]),
                partial(_uftrace, record),
                rounds=3,
            )
            calls = f"{_count(Kind.ENTER)[0] / 1e6:.1f} M"
            for words, own in zip(commands, owns, strict=True):
                name, seconds = words.removesuffix(" trace.parquet"), f"{own.seconds:.2f} s"
                yield workload, calls, f"`{name}`", seconds, ratio(both, own), ratio(alone, own)

    def _forks(self) -> Rows:
        libraries = subprocess.check_output(["pkg-config", "--libs", "check"], text=True).split()
        subprocess.run(["gcc", "-g", SOURCES / "forked_tests.c", *libraries], check=True)
        command = ["./a.out", str(FORKED_TESTS)]
        expected, memcheck = _native_output(command), measure([*MEMCHECK, *command])
        for words in "run -o trace.parquet", "usage", "check":
            own = _tracer(words, command)
            # The gates fail by themselves unless every test passes.
            if words.startswith("run"):
                _checked(own, expected)
            figures = f"{own.seconds:.1f} s", f"{own.megabytes:.0f} MB"
            name = words.removesuffix(" trace.parquet")
            yield f"`{name}`", *figures, ratio(memcheck, own, expected)


def _tracer(words: str, command: list[str], repeats: int = 1) -> Timing:
    program, *arguments = command
    return tracer(*words.split(), program, "--", *arguments, repeats=repeats)


def _uftrace(*commands: Command) -> Timing:
    shutil.rmtree("uftrace.data", ignore_errors=True)
    return measure(*commands)


def _native_output(command: list[str]) -> bytes:
    return subprocess.run(command, capture_output=True, check=True).stdout


def _checked(timing: Timing, expected: bytes) -> Timing:
    if timing.status or timing.output != expected:
        raise SystemExit(f"a workload printed {timing.output!r}, not {expected!r}")
    return timing


def _count(kind: Kind) -> tuple[int, int]:
    """The last trace's events of one kind, and of all kinds."""
    kinds = b"".join(bytes(batch.kind) for batch in api.load("trace.parquet").batches())
    return kinds.count(kind), len(kinds)


def main() -> None:
    names = [name for name in vars(Jobs) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(names)}")
    parser.add_argument("--only", default="", help="the workloads whose names hold this text")
    parser.add_argument(
        "--dynamorio", type=Path, metavar="DIR", help="a DynamoRIO with its samples, as released"
    )
    arguments = parser.parse_args()
    jobs = Jobs(arguments.only, arguments.dynamorio and arguments.dynamorio.absolute())
    # In memory, so that no disk slows the tools that write most.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory, contextlib.chdir(directory):
        for name in arguments.jobs or names:
            getattr(jobs, name)()


if __name__ == "__main__":
    main()
