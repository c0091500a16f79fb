"""Debian's programs give their native output. Prints how much more CPU time tracing takes."""

import resource
import tempfile
from functools import partial
from pathlib import Path

from tests.support.debian_programs import JOBS, text
from tests.support.programs import run_cli
from tests.sweeps.sweep import sweep

SCALE = 500


def cpu_seconds(action):
    before = _children_time()
    result = action()
    return _children_time() - before, result


def _children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def check(job):
    native, expected = cpu_seconds(lambda: job.native(SCALE))
    report = f"{job.program:8} native {native:.3f} s"
    with tempfile.TemporaryDirectory() as directory:
        for detail in ("frames", "writes"):
            command = [
                "run",
                f"/usr/bin/{job}",
                "--detail",
                detail,
                "-o",
                Path(directory, "t.parquet"),
            ]
            command += ["--", *job.words(SCALE)]
            traced, result = cpu_seconds(
                partial(run_cli, *command, stdin=text(SCALE), timeout=3600)
            )
            assert (result.returncode, result.stdout) == (0, expected), result.stderr
            report += f"; {detail} {traced:5.2f} s, {traced / native:3.0f}x"
    print(report, flush=True)
    return {"programs": 1}


if __name__ == "__main__":
    sweep(check, JOBS)
