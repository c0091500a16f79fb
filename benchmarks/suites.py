"""Times real suites under `tracer exec` and Massif: `python -m benchmarks.suites [JOB...]`.

Each figure is the processor time of one round, with the build system's own.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.measure import PEER_FAILS, TRACER, table
from tests.support.programs import write_source
from tests.support.projects import CJSON, PROJECTS, Project

MASSIF = f"{shutil.which('valgrind')} -q --tool=massif --stacks=yes --massif-out-file=/dev/null"
# With --stacks=yes, Massif fails an assertion in dash. So scripts run natively, and only the
# project's own programs under Massif: jansson's through its switch, and lz4's through the PATH.
PEER_SCRIPTS = {
    "massif": f"""[ "$(head -c 2 "$1")" = '#!' ] || exec {MASSIF} "$@"
        PATH=${{0%/*}}:$PATH VALGRIND=1 exec "$@" """,
    "valgrind": f'while [ "${{1#-}}" != "$1" ]; do shift; done; exec {MASSIF} "$@"',
    **{
        name: f'PATH=${{PATH#*:}}; exec {MASSIF} {name} "$@"'
        for name in ("lz4", "lz4cat", "unlz4", "datagen")
    },
}
MERGED_RUNS, RECORDED_RUNS = 1000, 10


def processor_seconds(work: Callable[[], object]) -> float:
    before = os.times()
    work()
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def suite(project: Project, data: Path) -> Sequence[object]:
    build = project.cached()
    native = processor_seconds(partial(build.test, "env"))
    own = processor_seconds(partial(build.test, TRACER, "exec", TRACER_DATA=data))
    row = project, f"{native:.1f} s", f"{own:.1f} s"
    for name, text in PEER_SCRIPTS.items():
        write_source(data / "peer", f"#!/bin/sh\n{text}\n", name).chmod(0o755)
    try:
        peer = processor_seconds(partial(build.test, data / "peer/massif"))
    except AssertionError as failure:
        print(failure, file=sys.stderr)
        return *row, PEER_FAILS, ""
    return *row, f"{peer:.1f} s", f"{own / peer:.2f}"


def merging(data: Path) -> Iterator[Sequence[object]]:
    """The runs are copies of those of ten of cJSON's tests, which are its quickest kind."""
    build = CJSON.cached()
    tests = sorted(build.directory.glob("out/tests/p[ar]*_*"))
    tests = [test for test in tests if os.access(test, os.X_OK)][:RECORDED_RUNS]
    assert len(tests) == RECORDED_RUNS
    record = "cd out/tests" + "".join(f" && {TRACER} exec ./{test.name}" for test in tests)
    build.run(record, TRACER_DATA=data)
    for run in data.glob("*.run"):
        run.unlink()
    # The builds are described by now, so this is the least that recording takes.
    recording = processor_seconds(partial(build.run, record, TRACER_DATA=data))
    for run in list(data.glob("*.run")):
        for copy in range(1, MERGED_RUNS // RECORDED_RUNS):
            shutil.copy(run, run.with_stem(f"{run.stem}{copy}"))
    report = f"{TRACER} report --data {data} | grep '^{MERGED_RUNS:,} runs'"
    seconds = processor_seconds(partial(build.run, report))
    yield f"{seconds:.2f} s", f"{recording:.2f} s", f"{seconds / recording:.2f}"


def main() -> None:
    names = [*map(str, PROJECTS), "merging"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(names)}")
    jobs = parser.parse_args().jobs or names
    with tempfile.TemporaryDirectory() as data:
        if projects := [project for project in PROJECTS if str(project) in jobs]:
            rows = (suite(project, Path(data, str(project))) for project in projects)
            table("Test suites", ("Suite", "Native", "`exec`", "Massif", "Ratio"), rows)
        if "merging" in jobs:
            headings = f"`report` on {MERGED_RUNS:,} runs", f"{RECORDED_RUNS} small runs", "Ratio"
            table("Merging", headings, merging(Path(data, "merging")))


if __name__ == "__main__":
    main()
