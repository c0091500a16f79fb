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
from benchmarks.measure import PEER_FAILS, Command, Timing, in_turns, measure, ratio, table, tracer
from benchmarks.programs import CALL_HEAVY, SMALL, SOURCES, WORKLOADS, Workload
from tracer.record.events import Kind

Rows = Iterator[Sequence[object]]

# The shell opens the log, since a 32-bit Valgrind's own files end at 2 GiB.
LACKEY = (
    "sh",
    "-c",
    'exec valgrind -q --tool=lackey --trace-mem=yes --log-fd=9 "$@" 9>lackey.log',
    "sh",
)
MASSIF = ("valgrind", "-q", "--tool=massif", "--stacks=yes", "--massif-out-file=massif.out")
MEMCHECK = ("valgrind", "-q")
NOT_RUN = "not run"
QILING_SCRIPT = Path(__file__).with_name("qiling_trace.py").absolute()


class Jobs:
    def __init__(self, only: str, qiling: Path | None, forked_tests: int) -> None:
        self._workloads = [workload for workload in WORKLOADS if only in str(workload)]
        self._qiling_python, self._forked_tests = qiling, forked_tests

    def full(self) -> None:
        headings = "Workload", "Writes", "`run -o`", "Memory", "Bytes an event"
        table("Full trace", (*headings, "Lackey", "Smaller by"), self._full())

    def qiling(self) -> None:
        headings = "Workload", "`run -o`", "Qiling, with PC and old value", "Qiling, without"
        table("Full trace, beside Qiling", headings, self._beside_qiling())

    def frames(self) -> None:
        headings = "Workload", "Calls", "Command", "Time", "uftrace record + report"
        table("Frames alone", (*headings, "uftrace record", "Massif"), self._frames())

    def small(self) -> None:
        table("A small program", ("Workload", "`run -o`", "Lackey", "Qiling"), self._small())

    def check(self) -> None:
        headings = "Workload", "`check`", "Memory", "Times `run -o`", "Memcheck"
        table("Finding bugs", headings, self._check())

    def forks(self) -> None:
        headings = "Command", "Time", "Memory", "Memcheck"
        table(f"A Check suite of {self._forked_tests:,} forked tests", headings, self._forks())

    def _full(self) -> Rows:
        for workload in self._workloads:
            command, expected, own = _record(workload, repeats=3)
            writes, events = _count(Kind.WRITE)
            size, lackey = Path("trace.parquet").stat().st_size, measure([*LACKEY, *command])
            yield (
                *(workload, f"{writes / 1e6:.1f} M", f"{own.seconds:.2f} s"),
                *(f"{own.megabytes:.0f} MB", f"{size / events:.1f}", ratio(lackey, own, expected)),
                f"{Path('lackey.log').stat().st_size / size:.0f}x",
            )

    def _frames(self) -> Rows:
        commands = ["run", "--detail", "frames", "-o", "trace.parquet"], ["usage"]
        for workload in CALL_HEAVY:
            program, *arguments = workload.command()
            record = ["uftrace", "record", "--no-libcall", *workload.command("-pg")]
            *owns, both, alone, massif = in_turns(
                *(partial(tracer, *w, program, "--", *arguments, repeats=1) for w in commands),
                partial(_uftrace, record, ["uftrace", "report"]),
                partial(_uftrace, record),
                partial(measure, [*MASSIF, program, *arguments]),
                rounds=11,
            )
            calls = f"{_count(Kind.ENTER)[0] / 1e6:.1f} M"
            for words, own in zip(commands, owns, strict=True):
                peers = (ratio(peer, own) for peer in (both, alone, massif))
                yield workload, calls, f"`{' '.join(words[:4])}`", f"{own.seconds:.2f} s", *peers

    def _small(self) -> Rows:
        for workload in SMALL:
            command, expected, _ = _record(workload, repeats=1)
            peers = [[*LACKEY, *command], *filter(None, [self._qiling(command)])]
            own, lackey, *qiling = in_turns(
                lambda workload=workload: _record(workload, repeats=1)[2],
                *(partial(measure, peer) for peer in peers),
                rounds=11,
            )
            beside_qiling = ratio(qiling[0], own, expected) if qiling else NOT_RUN
            yield workload, f"{own.seconds:.3f} s", ratio(lackey, own, expected), beside_qiling

    def _check(self) -> Rows:
        for workload in self._workloads:
            (program, *arguments), _, recording = _record(workload, repeats=1)
            own = tracer("check", program, "--", *arguments, repeats=1)
            memcheck = measure([*MEMCHECK, program, *arguments])
            figures = f"{own.seconds:.2f} s", f"{own.megabytes:.0f} MB"
            yield workload, *figures, f"{own.seconds / recording.seconds:.1f}", ratio(memcheck, own)

    def _forks(self) -> Rows:
        libraries = subprocess.check_output(["pkg-config", "--libs", "check"], text=True).split()
        subprocess.run(["gcc", "-g", SOURCES / "forked_tests.c", *libraries], check=True)
        program, count = "./a.out", str(self._forked_tests)
        expected = _native_output([program, count])
        memcheck = measure([*MEMCHECK, program, count])
        for words in ["run", "-o", "trace.parquet"], ["usage"], ["check"]:
            own = tracer(*words, program, "--", count, repeats=1)
            # The gates fail by themselves unless every test passes.
            if words[0] == "run" and own.output != expected:
                raise SystemExit(f"the suite printed {own.output!r}, not {expected!r}")
            figures = f"{own.seconds:.1f} s", f"{own.megabytes:.0f} MB"
            yield f"`{' '.join(words[:2])}`", *figures, ratio(memcheck, own, expected)

    def _beside_qiling(self) -> Rows:
        for workload in self._workloads:
            own = _record(workload, repeats=3)[2]
            ratios = (self._qiling_ratio(workload, own, hook) for hook in ("whole", "bare"))
            yield workload, f"{own.seconds:.2f} s", *ratios

    def _qiling(self, command: list[str], hook: str = "bare") -> Command | None:
        return self._qiling_python and [self._qiling_python, QILING_SCRIPT, hook, *command]

    def _qiling_ratio(self, workload: Workload, own: Timing, hook: str) -> str:
        """Qiling cannot run every workload, so it tries a short round first."""
        for command in workload.command(rounds=1), workload.command():
            words = self._qiling(command, hook)
            verdict = ratio(measure(words), own, _native_output(command)) if words else NOT_RUN
            if verdict == PEER_FAILS:
                break
        return verdict


def _uftrace(*commands: Command) -> Timing:
    shutil.rmtree("uftrace.data", ignore_errors=True)
    return measure(*commands)


def _native_output(command: list[str]) -> bytes:
    return subprocess.run(command, capture_output=True, check=True).stdout


def _record(workload: Workload, repeats: int) -> tuple[list[str], bytes, Timing]:
    """The workload's command, its native output, and the time of `run -o`."""
    program, *arguments = command = workload.command()
    expected = _native_output(command)
    own = tracer("run", program, "-o", "trace.parquet", "--", *arguments, repeats=repeats)
    if own.output != expected:
        raise SystemExit(f"{workload} printed {own.output!r} under tracer, not {expected!r}")
    return command, expected, own


def _count(kind: Kind) -> tuple[int, int]:
    """The last trace's events of one kind, and of all kinds."""
    kinds = b"".join(bytes(batch.kind) for batch in api.load("trace.parquet").batches())
    return kinds.count(kind), len(kinds)


def main() -> None:
    names = [name for name in vars(Jobs) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(names)}")
    parser.add_argument("--only", default="", help="the workloads whose names hold this text")
    parser.add_argument("--qiling", type=Path, metavar="PYTHON", help="a Python that has Qiling")
    parser.add_argument("--tests", type=int, default=1000, help="how many, for the job `forks`")
    arguments = parser.parse_args()
    jobs = Jobs(arguments.only, arguments.qiling and arguments.qiling.absolute(), arguments.tests)
    # In memory, so that no disk slows the tools that write most.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory, contextlib.chdir(directory):
        for name in arguments.jobs or names:
            getattr(jobs, name)()


if __name__ == "__main__":
    main()
