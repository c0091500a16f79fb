"""Times `report` on 1,000 runs against recording ten small ones: `python -m benchmarks.merging`.

The runs are copies of those of cJSON's own suite. Times are the processor's.
"""

import shutil
import subprocess
import tempfile
from itertools import cycle
from pathlib import Path

from benchmarks.measure import TRACER, measure, table, tracer
from tests.support.projects import CJSON

SMALL = Path(__file__).with_name("workloads") / "small.c"


def main(directory: Path) -> None:
    data, program, baseline = (directory / name for name in ("data", "small", "baseline"))
    subprocess.run(["gcc", "-g", SMALL, "-o", program], check=True)
    ten = measure(*[[TRACER, "exec", "--data", directory / "ten", program]] * 10)
    assert not ten.status, ten.output
    CJSON.cached().test(TRACER, "exec", TRACER_DATA=data)
    runs, rows = sorted(data.glob("*.run")), []
    tracer("report", "--data", data, "--baseline", baseline, "--update", repeats=1)
    for size in 1_000, 10_000:
        count = len(list(data.glob("*.run")))
        for number, run in zip(range(count, size), cycle(runs)):
            shutil.copy(run, data / f"{run.stem}-{number}.run")
        timing = tracer("report", "--data", data, "--baseline", baseline)
        seconds, share = timing.processor_seconds, timing.processor_seconds / ten.processor_seconds
        rows.append([f"{size:,}", f"{seconds:.2f} s", f"{share:.2f}", f"{timing.megabytes:.0f} MB"])
    title = (
        f"`report --baseline`, where ten small runs take {ten.processor_seconds:.2f} s to record"
    )
    table(title, ["Runs", "Time", "Of that", "Memory"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
