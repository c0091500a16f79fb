import shutil
from dataclasses import replace

import pytest

import tracer
from tests.support.programs import SAMPLES, run_cli
from tracer.trace.processes import Processes
from tracer.trace.program import Program
from tracer.trace.to_arrow import Tables


@pytest.mark.parametrize(
    ("sample", "flags", "output"),
    [("sum_printf.c", ["-m32"], "t.jsonl"), ("threads.c", ["-O1", "-pthread"], "t.parquet")],
)
def test_directory_and_environment_leave_no_mark(tmp_path, sample, flags, output):
    near, far = tmp_path / "near", tmp_path / "far away" / "deeper"
    far.mkdir(parents=True)
    near.mkdir()
    shutil.copy(SAMPLES / sample, near)
    strange = {"TZ": "Asia/Tokyo", "LC_ALL": "C", "TMPDIR": str(far), "PYTHONHASHSEED": "7"}
    first = run_cli("run", sample, *flags, "-o", output, cwd=near)
    second = run_cli("run", SAMPLES / sample, *flags, "-o", output, cwd=far, env=strange)
    assert (first.returncode, second.returncode) == (0, 0)
    assert (near / output).read_bytes() == (far / output).read_bytes()


def test_a_batch_is_stored_alike_however_far_the_recorder_is_ahead():
    trace = tracer.run(SAMPLES / "add.c")
    batch, functions = next(iter(trace.batches())), trace.program.functions
    later = replace(functions[0], name="not entered yet")
    programs = (
        Program(trace.program.header, replace(trace.program.catalog, functions=known), {})
        for known in (functions, [*functions, later])
    )
    one, other = (Tables(Processes.single(program)).of([batch]) for program in programs)
    assert one["function"].chunk(0).dictionary == other["function"].chunk(0).dictionary
