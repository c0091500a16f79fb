"""CPU time and memory of `check`, beside `run -o` and Memcheck, on the benchmark's workloads."""

import contextlib
import os
import subprocess
import tempfile

from benchmarks.measure import TRACER
from benchmarks.programs import SMALL, WORKLOADS

MOST_TIMES_SLOWER = 3


def cost(*command):
    """CPU seconds and peak megabytes, or None if the command fails."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    _, status, usage = os.wait4(subprocess.Popen(command, **quiet).pid, 0)
    return None if status else (usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10)


def main():
    print("| Workload | `run -o` | `check` | Ratio | Memcheck | Memory of `check` |")
    print("|---" * 6 + "|")
    worst = 0
    for workload in (*WORKLOADS, *SMALL):
        program, *words = workload.command()
        stored, _ = cost(TRACER, "run", program, "-o", "trace.parquet", "--", *words)
        checked, megabytes = cost(TRACER, "check", program, "--", *words)
        memcheck = cost("valgrind", "-q", program, *words)
        peer = f"{memcheck[0]:.1f} s" if memcheck else "does not start"
        cells = f"{stored:.1f} s | {checked:.1f} s | {checked / stored:.1f} | {peer}"
        print(f"| {workload} | {cells} | {megabytes} MB |", flush=True)
        worst = max(worst, checked / stored)
    peaks = [cost(TRACER, "check", WORKLOADS[1].command()[0], "--", n)[1] for n in ("2", "20")]
    print(f"Ten times the run: {peaks[0]} MB, then {peaks[1]} MB")
    return worst > MOST_TIMES_SLOWER or peaks[1] > 1.2 * peaks[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        raise SystemExit(main())
