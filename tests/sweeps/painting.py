"""The peak agrees with a painted native stack, on programs that call no library."""

import tempfile
from functools import partial

import tracer
from tests.support.corpus import torture_cases
from tests.support.painting import calls_a_library, painted_depth, unwritten_bytes
from tests.support.totals import skipped, unchanged
from tests.sweeps.sweep import on_build, sweep


def check(program):
    trace = unchanged(tracer.run(program.path, detail="frames"))
    if trace.steps > 2_000_000 or calls_a_library(trace):
        return skipped("call a library, or run long")
    with tempfile.TemporaryDirectory() as directory:
        excess = unwritten_bytes(trace, painted_depth(program.source, program.flags, directory))
    return {"equal to the byte" if not excess else "differ by unwritten bytes": 1}


if __name__ == "__main__":
    sweep(partial(on_build, check), torture_cases(), count=600)
