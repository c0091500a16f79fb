"""What users install works outside the checkout: a wheel built from the sdist, and a git URL.

Both come from the last commit. PYTHONS lists the interpreters to try; the default is this one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.programs import ROOT, SAMPLES
from tests.sweeps.sweep import sweep

# Each command, and something that it must print.
COMMANDS = {
    "run sum_printf.c -m32 -o t.parquet --detail steps": "sum = 30",
    "run t.parquet": "sum(",
    "frames t.parquet": "return address",
    "check t.parquet": "",
    "view t.parquet -o t.html": "",
    "export t.parquet --to perfetto -o t.pftrace": "",
    "diff sum_printf.c": "-O1",
    "usage sum_printf.c": "printf",
    "exec ./built": "sum = 30",
    "report": "sum",
    "bound sum_printf.c --root sum": "sum: at most",
    "doctor": "ok",
}


def call(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stdout[-2000:]}{result.stderr[-2000:]}"
    return result.stdout


def build_wheel(directory):
    call("git", "clone", "--quiet", ROOT, "clone", cwd=directory)
    call("venv/bin/pip", "install", "build", cwd=directory)
    # With no option, `build` makes the sdist and then the wheel from that.
    call("venv/bin/python", "-m", "build", "clone", cwd=directory)
    (wheel,) = directory.glob("clone/dist/*.whl")
    return wheel


def check(case):
    route, python = case.split(" ", 1)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        call(python, "-m", "venv", "venv", cwd=directory)
        source = build_wheel(directory) if route == "wheel" else f"git+{ROOT.as_uri()}"
        tracked = call("git", "ls-tree", "-r", "--name-only", "HEAD", "tracer", cwd=ROOT).split()
        call("venv/bin/pip", "install", source, cwd=directory)
        (packages,) = directory.glob("venv/lib/*/site-packages")
        assert not (missing := [f for f in tracked if not (packages / f).exists()]), missing
        shutil.copy(SAMPLES / "sum_printf.c", directory)
        call("gcc", "-g", "sum_printf.c", "-o", "built", cwd=directory)
        for command, expected in COMMANDS.items():
            assert expected in call("venv/bin/tracer", *command.split(), cwd=directory), command
    return {"installations": 1}


if __name__ == "__main__":
    pythons = os.environ.get("PYTHONS", "").split() or [sys.executable]
    sweep(check, [*(f"wheel {python}" for python in pythons), f"git {pythons[0]}"])
