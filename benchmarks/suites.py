"""Times real suites under `tracer exec` and Massif: `python -m benchmarks.suites [NAME...]`.

Each figure is the processor time of one round, with the build system's own.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.measure import PEER_FAILS, TRACER, table
from tests.support.programs import write_source
from tests.support.projects import PROJECTS, Project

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


def main() -> None:
    chosen = [project for project in PROJECTS if str(project) in sys.argv[1:]] or PROJECTS
    with tempfile.TemporaryDirectory() as data:
        rows = (suite(project, Path(data, str(project))) for project in chosen)
        table("Test suites", ("Suite", "Native", "`exec`", "Massif", "Ratio"), rows)


if __name__ == "__main__":
    main()
