"""`tracer export` and `tracer.export`, as a user calls them."""

import pyarrow.parquet as pq
import pytest

import tracer
from tests.support.programs import SAMPLES, run_cli
from tracer.render.export.formats import FORMATS

SOURCE = SAMPLES / "sum_printf.c"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "run.parquet"
    tracer.run(SOURCE, detail="steps", output=path)
    return path


@pytest.mark.parametrize("format", FORMATS)
def test_a_stored_trace_gives_what_the_source_does(format, stored, tmp_path):
    detail = {"detail": "steps"} if FORMATS[format].is_native else {}
    tracer.export(SOURCE, to=format, output=tmp_path / "live", **detail)
    result = run_cli("export", stored, "--to", format, "-o", tmp_path / "stored")
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    if format == "parquet":
        assert pq.read_table(tmp_path / "stored") == pq.read_table(tmp_path / "live")
    else:
        assert (tmp_path / "stored").read_bytes() == (tmp_path / "live").read_bytes()


def test_jsonl_and_parquet_hold_the_same_run(stored, tmp_path):
    tracer.export(stored, output=tmp_path / "run.jsonl")
    tracer.export(tmp_path / "run.jsonl", output=tmp_path / "again.parquet")
    assert pq.read_table(tmp_path / "again.parquet") == pq.read_table(stored)


def test_the_programs_output_and_status_stay_in_the_trace(tmp_path):
    crashing = SAMPLES / "huge_array.c"
    result = run_cli("export", crashing, "-o", tmp_path / "run.jsonl")
    assert (result.returncode, result.stdout) == (0, b"")
    assert tracer.load(tmp_path / "run.jsonl").status == 139


def test_too_little_detail_is_refused(tmp_path):
    trace = tracer.run(SOURCE, output=tmp_path / "run.parquet")
    result = run_cli("export", tmp_path / "run.parquet", "--to", "tenet", "-o", tmp_path / "out")
    assert result.returncode == 125
    assert b"--detail steps" in result.stderr
    with pytest.raises(tracer.TracerError, match="--detail steps"):
        tracer.export(trace, to="tenet", output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_step_limit_gives_a_whole_file_and_124(tmp_path):
    result = run_cli("export", SOURCE, "--max-steps", 1000, "-o", tmp_path / "run.jsonl")
    assert result.returncode == 124
    assert tracer.load(tmp_path / "run.jsonl").outcome.reason == "limit"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (("--to", "speedscope", "--max-size", "1K"), 124, b"raise --max-size"),
        (("--to", "svg"), 2, b"perfetto"),
        (("--to", "speedscope", "--detail", "frames"), 2, b"does not apply"),
        ((), 2, b"Give --to"),
    ],
)
def test_a_failure_leaves_the_old_file(words, status, said, tmp_path):
    old = '{"$schema": "https://www.speedscope.app/'
    (tmp_path / "out").write_text(old)
    result = run_cli("export", SOURCE, *words, "-o", tmp_path / "out")
    assert (result.returncode, (tmp_path / "out").read_text()) == (status, old)
    assert said in result.stderr
