"""What the sweeps check of each program. CI runs the same checks on a slice.

Each returns counts of what it compared, and fails with an AssertionError.
"""

import re
import tempfile
from pathlib import Path

import numpy as np

import tracer
from tests.support.debugger import compare_frames, compare_stack
from tests.support.lackey import compare_stores
from tests.support.programs import compile_files, run_native
from tests.support.replay import compare_replay, final_memory
from tests.support.runs import Run
from tests.support.totals import skipped
from tracer.record.events import Kind, Via

_NON_LOCAL_JUMP = re.compile(r"longjmp|__label__|builtin_eh_return")
_MOST_STEPS = 300_000
"""Longer runs are left out of the comparisons that walk every event in Python."""


def check_sample(sample, flags):
    """tracer builds and runs a sample to the same end as plain gcc and the host do."""
    trace = tracer.run(sample.path, flags=flags)
    assert trace.status == sample.status, trace.outcome
    if sample.runs_natively:
        with tempfile.TemporaryDirectory() as directory:
            native = run_native(compile_files(Path(directory, "native"), [sample.path], *flags))
        assert (trace.status, trace.stdout) == (native.returncode, native.stdout)
    return {"builds": 1}


def check_outcome(program):
    """A corpus program passes as it does natively, and unwinds only if it jumps."""
    trace = tracer.run(program.path, detail="frames", max_steps=20_000_000_000)
    assert (trace.outcome.reason, trace.status) == ("exited", 0), trace.outcome
    # A program that prints addresses does not even agree with itself.
    assert trace.stdout == program.stdout or run_native(program.path).stdout != program.stdout
    if not _NON_LOCAL_JUMP.search(program.source.read_text("latin-1")):
        for batch in trace.batches():
            exits = np.asarray(batch.flag)[np.asarray(batch.kind) == Kind.LEAVE]
            assert Via.UNWIND not in exits, "a frame left by unwind"
    return {"builds": 1}


def check_against_tools(program):
    """Lackey agrees on the stores, and gdb on the stack's bytes and on the open frames.

    A replay of the writes also rebuilds the emulator's stack.
    """
    with final_memory() as memories:
        run = Run(program.path, max_steps=_MOST_STEPS)
    if run.trace.outcome.reason == "limit":
        return skipped("too long")
    stops, compared = compare_stack(run)
    return {
        "builds": 1,
        "writes replayed": compare_replay(run.events, *memories),
        "stores equal to Lackey's": compare_stores(run),
        "calls and returns with equal stacks": stops,
        "written bytes compared": compared,
        "stops with equal frames": compare_frames(run, 12),
    }
