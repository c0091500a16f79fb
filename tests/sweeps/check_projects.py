"""`check` raises no false alarm in the suites of four real libraries, at three levels."""

import json
import tempfile
from itertools import product
from typing import NamedTuple

from tests.support.programs import TRACER, run_cli, write_source
from tests.support.projects import PROJECTS, Project
from tests.sweeps.sweep import sweep

LEVELS = "-O0", "-O2", "-Os"
# lz4 1.10 uses `processed`, which is never set if a file cannot be opened. MemorySanitizer agrees,
# for `lz4 missing out` and `lz4 -m present missing`.
_REAL_BUGS = {("programs/lz4io.c", line, "uninitialized-read") for line in (1516, 1566)}


class Case(NamedTuple):
    project: Project
    level: str

    def __str__(self):
        return f"{self.project}{self.level}"


def check(case):
    build = case.project.cached(f"-g {case.level}")
    with tempfile.TemporaryDirectory() as directory:
        # cJSON takes a wrapper of one word.
        script, data = f'#!/bin/sh\nexec "{TRACER}" exec --check "$@"\n', f"{directory}/data"
        wrapper = write_source(directory, script, "checked")
        wrapper.chmod(0o755)
        build.test(wrapper, TRACER_DATA=data)
        result = run_cli("report", "--data", data, "--json")
    report = json.loads(result.stdout)
    found = {(f["file"], f["line"], f["rule"]): f["message"] for f in report["findings"]}
    alarms = [f"\n  {key}: {message}" for key, message in found.items() if key not in _REAL_BUGS]
    assert not alarms, "".join(alarms)
    assert result.returncode == bool(found) and report["functions"], result.stderr[-2000:]
    print(f"{case}: {len(report['programs']):,} runs, {len(report['functions']):,} functions")
    return {"suites": 1, "runs": len(report["programs"]), "real bugs": len(found)}


if __name__ == "__main__":
    sweep(check, [Case(*choice) for choice in product(PROJECTS, LEVELS)])
