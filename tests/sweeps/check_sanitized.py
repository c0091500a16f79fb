"""The bug programs and their twins, with the compiled modules built under AddressSanitizer.

It builds a scratch copy of the checkout, and runs itself again in there.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from tests.support.bugs import alarms_in, all_bugs, findings_of
from tests.support.programs import ROOT
from tests.sweeps.sweep import sweep

INSIDE = "TRACER_SANITIZED_COPY"
FLAGS = "-fsanitize=address -fno-omit-frame-pointer"


def check(case):
    """The sanitizer ends the process at its first report, which fails the sweep."""
    bug, level = case
    with tempfile.TemporaryDirectory() as directory:
        assert not alarms_in(bug.build(directory, level, "-DFIXED")), "an alarm in the twin"
        found = bug.is_among(findings_of(bug.build(directory, level)))
    assert found or level != "-O0", "the bug is missed"
    return {"builds with no report of the sanitizer": 2}


def run_inside():
    # capstone asks for this if it exists, and the sanitizer refuses it.
    del os.RTLD_DEEPBIND
    from tracer.analysis.check import _machine

    assert b"__asan_report" in Path(_machine.__file__).read_bytes(), "not the sanitized build"
    # The compiler and the traced programs would inherit it.
    del os.environ["LD_PRELOAD"]
    sweep(check, list(product(all_bugs(), ("-O0", "-O2"))))


def run_in_a_copy():
    with tempfile.TemporaryDirectory() as copy:
        built = shutil.ignore_patterns(".*", "build", "node_modules", "*.so", "__pycache__")
        shutil.copytree(ROOT, copy, dirs_exist_ok=True, ignore=built)
        # The package of that name is source, unlike the directory at the top.
        shutil.copytree(ROOT / "tracer/build", Path(copy, "tracer/build"), ignore=built)
        build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
        flags = {"CFLAGS": FLAGS, "LDFLAGS": FLAGS}
        subprocess.run(build, cwd=copy, env=os.environ | flags, check=True)
        environment = {
            INSIDE: "1",
            # Python is not sanitized, so the runtime goes first; it looks for C++'s at once.
            "LD_PRELOAD": " ".join(map(library, ("libasan.so", "libstdc++.so"))),
            "ASAN_OPTIONS": "detect_leaks=0",
            "PYTHONMALLOC": "malloc",
        }
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        sys.exit(subprocess.run(again, cwd=copy, env=os.environ | environment).returncode)


def library(name):
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


if __name__ == "__main__":
    run_inside() if INSIDE in os.environ else run_in_a_copy()
