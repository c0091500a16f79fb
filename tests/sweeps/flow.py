"""Each control-flow program, built in many ways, has gdb's frames and a stack that replays."""

import tempfile
from itertools import product
from pathlib import Path

from tests.support.debugger import compare_frames
from tests.support.programs import BITS, ROOT, compile_files, run_native
from tests.support.replay import compare_replay, final_memory
from tests.support.runs import Run
from tests.sweeps.sweep import sweep

BUILDS = (
    "-O0",
    "-O1 -static",
    "-Os -fno-plt -fstack-protector-all -D_FORTIFY_SOURCE=2",
    "-O2 -mindirect-branch=thunk -mfunction-return=thunk",
    "-O3 -fcf-protection -fstack-clash-protection -fno-pie -no-pie",
)
FILES = sorted(path.name for path in (ROOT / "tests/flow/programs").iterdir())


def check(case):
    file, *flags = case.split()
    with tempfile.TemporaryDirectory() as directory, final_memory() as memories:
        source = ROOT / "tests/flow/programs" / file
        run = Run(compile_files(Path(directory, "program"), [source], "-DDEPTH=10", *flags))
        native = run_native(run.path)
        assert (run.trace.status, run.trace.stdout) == (native.returncode, native.stdout)
        return {
            "builds": 1,
            "writes replayed": compare_replay(run.events, *memories),
            "stops with equal frames": compare_frames(run, 40),
        }


if __name__ == "__main__":
    cases = map(" ".join, product(FILES, BITS, BUILDS))
    # A static program cannot load this host's libraries as a dynamic one does.
    sweep(check, [case for case in cases if not ("loading" in case and "static" in case)])
